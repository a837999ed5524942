// Detects perf recordings, and groups the files of one recording.
#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/perf/perf.h"

constexpr int HEADERLESS_PEEK_SIZE = 1 << 20;
constexpr int FEATURE_BITS_OFFSET = 72;
constexpr int TAR_MAGIC_OFFSET = 257;

// Adds the regular files named `prefix` and a number.
static void add_data_files(struct input_list *list, struct raw_input *input, const char *prefix)
{
    SCOPED(memory) char *directory = path_get_directory(prefix);
    SCOPED(array) string_list names = {};
    SCOPED(id_table) ID_SET(uint32_t) file_indexes = {};
    const char *base = path_get_basename(prefix);
    input->data_file_prefix = arena_copy_string(&list->arena, prefix);
    error_destroy(directory_list(directory, &list->arena, &names));
    ARRAY_EACH(name, &names) {
        uint32_t file_index;
        struct stat status;
        if (!string_starts_with(*name, base))
            continue;
        const char *path = arena_format(&list->arena, "%s%s", prefix, *name + strlen(base));
        if (!input_parse_data_file_index(input, path, &file_index) ||
            (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
            continue;
        // `gzip -k` leaves both files, and the uncompressed one is listed first.
        if (ID_FIND(&file_indexes, &file_index) == NO_ID)
            ARRAY_PUSH(&input->files, path);
        ID_INTERN(&file_indexes, &file_index);
    }
}

// True if the header has FEATURE_DIRECTORY: the samples are in data.N files in the same directory.
static bool has_data_files(const struct strbuf *file_prefix)
{
    struct cursor header =
        cursor_create(file_prefix->bytes, file_prefix->length, (file_prefix->bytes[0] != 'P') != HOST_IS_BIG_ENDIAN);
    return cursor_read_u64_at(header, 8) > FEATURE_BITS_OFFSET &&
           cursor_read_u64_at(header, FEATURE_BITS_OFFSET) >> 24 & 1;
}

bool perf_is_recording(const char *, const struct strbuf *file_prefix)
{
    return perf_has_header(file_prefix);
}

void perf_add_data_files(struct input_list *list, struct raw_input *input, const struct strbuf *file_prefix)
{
    SCOPED(memory) char *uncompressed_path = strip_compression_suffix(input->name);
    if (has_data_files(file_prefix))
        add_data_files(list, input, arena_format(&list->arena, "%s.", uncompressed_path));
}

bool perf_is_file_of_input(const struct raw_input *input, const char *path)
{
    if (!input->data_file_prefix)
        return false;
    SCOPED(memory) char *uncompressed_path = strip_compression_suffix(path);
    SCOPED(memory) char *prefix_form = string_format("%s.", uncompressed_path);
    uint32_t file_index;
    return string_equals(input->data_file_prefix, prefix_form) || input_parse_data_file_index(input, path, &file_index);
}

// Accepts a directory written by --threads or --kcore, even if its header file is missing.
bool perf_add_directory(struct input_list *list, const char *directory)
{
    SCOPED(memory) char *stem = path_join(directory, "data");
    SCOPED(memory) char *header = find_file_or_compressed_variant(stem);
    SCOPED_STRBUF(file_prefix);
    SCOPED(error) struct error *err = raw_file_read_prefix(header, INPUT_PEEK_SIZE, &file_prefix);
    struct raw_input input = {.kind = INPUT_PERF, .name = arena_copy_string(&list->arena, directory)};
    if (!err)
        ARRAY_PUSH(&input.files, arena_copy_string(&list->arena, header));
    size_t header_count = input.files.count;
    add_data_files(list, &input, arena_format(&list->arena, "%s.", stem));
    if (input.files.count > header_count || perf_has_header(&file_prefix)) {
        ARRAY_PUSH(&list->inputs, input);
        return true;
    }
    free(input.files.items);
    return false;
}

// Matches the recorders' default file names. Series members and data files have a numeric suffix.
bool perf_has_recording_name(const char *path)
{
    SCOPED(memory) char *name = strip_compression_suffix(path_get_basename(path));
    char *last_dot = strrchr(name, '.');
    if (last_dot && strspn(last_dot, ".0123456789") == strlen(last_dot))
        *last_dot = '\0';
    return string_ends_with(name, "perf.data") ||
           (string_ends_with(name, ".perf") && !string_ends_with(name, ".stat.perf"));
}

// A recording with a corrupt header is empty, is zero-filled, or has records at a later offset.
bool perf_is_likely_corrupt_recording(const char *path)
{
    SCOPED_STRBUF(file_prefix);
    SCOPED(memory) char *uncompressed_path = strip_compression_suffix(path);
    error_destroy(raw_file_read_prefix(path, HEADERLESS_PEEK_SIZE, &file_prefix));
    struct cursor bytes = cursor_create(file_prefix.bytes, file_prefix.length, false);
    struct cursor tar_magic = cursor_seek(bytes, TAR_MAGIC_OFFSET);
    if (string_starts_with(strbuf_get_string(&file_prefix), "\177ELF") ||
        string_starts_with(cursor_read_string(&tar_magic), "ustar"))
        return false;
    return (string_ends_with(uncompressed_path, ".data") && cursor_is_all_zeros(bytes)) ||
           perf_has_recording_name(path) || perf_has_headerless_records(&file_prefix);
}
