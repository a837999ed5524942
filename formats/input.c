#include "formats/input.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/directory_scan.h"
#include "formats/registry.h"

struct error *input_list_add_path(struct input_list *input_list, const char *path)
{
    struct stat file_status = {};
    if (!string_equals(path, "-") && stat(path, &file_status))
        return error_new_errno("cannot open %s", path);
    if (S_ISDIR(file_status.st_mode))
        return scan_directory(input_list, path);
    if (!S_ISREG(file_status.st_mode)) {
        input_list_append_input(input_list, INPUT_STREAM, path);
        return nullptr;
    }
    enum input_kind kind;
    SCOPED_STRBUF(file_prefix);
    TRY(raw_file_read_prefix(path, INPUT_PEEK_SIZE, &file_prefix));
    if (registry_detect_marker(&file_prefix, &kind)) {
        SCOPED(memory) char *directory = path_get_directory(path);
        input_list_append_input(input_list, kind, directory);
    } else if (registry_detect_file(path, &file_prefix, &kind)) {
        registry_add_input(input_list, kind, path, &file_prefix);
    } else {
        input_list_append_input(input_list, FALLBACK_INPUT_KIND, path);
    }
    return nullptr;
}

// As after `finalize perf.data/*`: a data file that is also listed as its own input would be counted twice.
static void remove_duplicate_data_files(struct input_list *input_list)
{
    SCOPED_VALUE(string_pool) struct string_pool paths = {};
    SCOPED(id_table) ID_SET(const char *) data_files = {};
    ARRAY_EACH(input, &input_list->inputs)
        for (size_t i = 1; i < input->files.count; i++)
            ID_INTERN(&data_files, &(const char *){string_pool_add(&paths, input->files.items[i])});
    size_t retained_count = 0;
    ARRAY_EACH(input, &input_list->inputs) {
        const struct raw_input *previous_input =
            retained_count ? &input_list->inputs.items[retained_count - 1] : nullptr;
        if (ID_FIND(&data_files, &(const char *){string_pool_add(&paths, input->name)}) != NO_ID ||
            (previous_input && !input_is_self_contained(previous_input) &&
             registry_is_file_of_input(previous_input, input->name)))
            free(input->files.items);
        else
            input_list->inputs.items[retained_count++] = *input;
    }
    input_list->inputs.count = retained_count;
}

void input_list_merge_inputs(struct input_list *input_list, const char *temp_dir)
{
    remove_duplicate_data_files(input_list);
    registry_merge_inputs(input_list, temp_dir);
}

[[nodiscard]] static struct error *open_path(const char *path, const char *temp_dir, struct recording **out)
{
    SCOPED_VALUE(input_list) struct input_list input_list = {};
    TRY(input_list_add_path(&input_list, path));
    if (!input_list.inputs.count)
        return error_new("%s contains no recording", path);
    return input_open(&input_list.inputs.items[0], &(struct read_options){.temp_dir = temp_dir}, out);
}

static struct read_options add_registry_callbacks(const struct read_options *options)
{
    struct read_options completed_options = *options;
    completed_options.list_raw_files = scan_directory_for_raw_files;
    completed_options.open_path = open_path;
    return completed_options;
}

struct error *input_open(const struct raw_input *input, const struct read_options *options, struct recording **out)
{
    const struct input_format *format = registry_get_format(input->kind);
    if (!format->open)
        return error_new("%s is a result, not a recording", input->name);
    struct read_options completed_options = add_registry_callbacks(options);
    SCOPED(recording)
    struct recording *recording = recording_create(string_equals(input->name, "-") ? "standard input" : input->name);
    TRY(format->open(input, &completed_options, recording));
    *out = TAKE(recording);
    return nullptr;
}

struct error *input_open_next(const struct recording *previous_recording, const struct read_options *options,
                              struct recording **out)
{
    struct read_options completed_options = add_registry_callbacks(options);
    *out = nullptr;
    return previous_recording->open_next
               ? previous_recording->open_next(previous_recording->reader, &completed_options, out)
               : nullptr;
}

bool input_is_directory(const struct raw_input *input)
{
    return registry_get_format(input->kind)->is_directory;
}

bool input_is_self_contained(const struct raw_input *input)
{
    return registry_get_format(input->kind)->is_self_contained;
}

bool input_reads_file(const struct raw_input *input, const char *path)
{
    ARRAY_EACH(file, &input->files)
        if (file_is_same(*file, path))
            return true;
    const struct input_format *format = registry_get_format(input->kind);
    return format->reads_file && format->reads_file(input, path);
}

void input_list_data_files(const struct raw_input *input, struct arena *arena, string_list *paths)
{
    const struct input_format *format = registry_get_format(input->kind);
    if (format->list_data_files)
        format->list_data_files(input, arena, paths);
    else
        ARRAY_EACH(path, &input->files)
            ARRAY_PUSH(paths, *path);
}

struct error *input_list_archived_files(const struct raw_input *input, struct arena *arena, archived_file_list *files)
{
    const struct input_format *format = registry_get_format(input->kind);
    if (format->list_archived_files)
        return format->list_archived_files(input, arena, files);
    if (format->is_self_contained)
        ARRAY_EACH(file, &input->files)
            ARRAY_PUSH(files, (struct archived_file){*file, path_get_basename(*file)});
    return nullptr;
}

bool input_compute_fingerprint(const struct raw_input *input, const char *temp_dir, struct hash128 *fingerprint)
{
    const struct input_format *format = registry_get_format(input->kind);
    if (!format->has_file_fingerprint || !format->has_file_fingerprint(input))
        return false;
    SCOPED(recording) struct recording *recording = recording_create(input->name);
    ARRAY_EACH(path, &input->files) {
        SCOPED(raw_file) struct raw_file *raw_file = nullptr;
        error_destroy(raw_file_open(*path, temp_dir, recording, &raw_file));
    }
    *fingerprint = recording->fingerprint;
    return true;
}
