#include "formats/raw_input.h"

#include "base/os/file.h"
#include "base/os/path.h"

static const char *const compression_suffixes[] = {".gz", ".xz", ".zst"};

char *strip_compression_suffix(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(compression_suffixes); i++)
        length -= string_ends_with(path, compression_suffixes[i]) ? strlen(compression_suffixes[i]) : 0;
    return string_format("%.*s", (int)length, path);
}

char *find_file_or_compressed_variant(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(compression_suffixes) && !file_exists(path); i++) {
        SCOPED(memory) char *compressed_path = string_format("%s%s", path, compression_suffixes[i]);
        if (file_exists(compressed_path))
            return TAKE(compressed_path);
    }
    return string_copy(path);
}

bool input_parse_data_file_index(const struct raw_input *input, const char *path, uint32_t *data_file_index)
{
    SCOPED(memory) char *uncompressed_path = input->data_file_prefix ? strip_compression_suffix(path) : nullptr;
    return uncompressed_path && path_parse_number_suffix(uncompressed_path, input->data_file_prefix, data_file_index);
}

struct raw_input *input_list_append_input(struct input_list *input_list, enum input_kind kind, const char *path)
{
    struct raw_input input = {.kind = kind, .name = arena_copy_string(&input_list->arena, path)};
    ARRAY_PUSH(&input.files, input.name);
    ARRAY_PUSH(&input_list->inputs, input);
    return &ARRAY_LAST(&input_list->inputs);
}

void input_list_add_skipped_input(struct input_list *input_list, const char *path, const char *reason)
{
    ARRAY_PUSH(&input_list->skipped_inputs,
               (struct skipped_input){arena_copy_string(&input_list->arena, path), reason});
}

void input_list_release(struct input_list *input_list)
{
    ARRAY_EACH(input, &input_list->inputs)
        free(input->files.items);
    array_cleanup(&input_list->inputs);
    array_cleanup(&input_list->skipped_inputs);
    array_cleanup(&input_list->duplicate_inputs);
    arena_release(&input_list->arena);
}
