#include "formats/directory_scan.h"

#include "base/os/directory_walk.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/registry.h"

#include <errno.h>

constexpr int SUBDIRECTORY_FILE_LIMIT = 2000;

static bool is_part_of_listed_input(const struct input_list *input_list, size_t first_input_index, const char *path)
{
    for (size_t i = input_list->inputs.count; i-- > first_input_index;)
        if (registry_is_file_of_input(&input_list->inputs.items[i], path))
            return true;
    return false;
}

static bool is_raw_file(const char *path, const struct strbuf *file_prefix)
{
    enum input_kind kind;
    return registry_detect_file(path, file_prefix, &kind) && !registry_get_format(kind)->is_derived;
}

struct subdirectory_search {
    size_t remaining_file_count;
    char *recording_path;
};

static bool check_file_for_recording(void *context, const char *path)
{
    struct subdirectory_search *search = context;
    SCOPED_STRBUF(file_prefix);
    error_destroy(raw_file_read_prefix(path, INPUT_PEEK_SIZE, &file_prefix));
    enum input_kind kind;
    if (is_raw_file(path, &file_prefix) || registry_detect_marker(&file_prefix, &kind) || registry_matches_name(path))
        search->recording_path = string_copy(path);
    return !search->recording_path && --search->remaining_file_count;
}

// Reports a recording found under a subdirectory as skipped. The raw files in a result's archive are copies.
static void scan_subdirectory(struct input_list *input_list, const char *directory)
{
    struct subdirectory_search search = {.remaining_file_count = SUBDIRECTORY_FILE_LIMIT};
    SCOPED(memory) char *result_path = path_join(directory, "result.db");
    if (!string_equals(path_get_basename(directory), "archive") &&
        !string_equals(path_get_basename(directory), "kcore_dir"))
        directory_walk(&(string_list){.items = &directory, .count = 1}, check_file_for_recording, &search);
    if (search.recording_path &&
        !(file_exists(result_path) && strstr(search.recording_path + strlen(directory), "/archive/")))
        input_list_add_skipped_input(input_list, search.recording_path, "subdirectories are not searched");
    free(search.recording_path);
}

static bool is_previous_recording(const char *path)
{
    SCOPED(memory) char *uncompressed_path = strip_compression_suffix(path);
    if (!string_ends_with(uncompressed_path, ".old"))
        return false;
    uncompressed_path[strlen(uncompressed_path) - strlen(".old")] = '\0';
    SCOPED(memory) char *current_path = find_file_or_compressed_variant(uncompressed_path);
    return file_exists(current_path);
}

static void add_directory_entry(struct input_list *input_list, const char *path)
{
    enum input_kind kind;
    SCOPED_STRBUF(file_prefix);
    SCOPED(error) struct error *err = raw_file_read_prefix(path, INPUT_PEEK_SIZE, &file_prefix);
    if (err && err->cause == EISDIR) {
        if (!registry_add_directory(input_list, path))
            scan_subdirectory(input_list, path);
    } else if (err) {
        if (err->cause != EMEDIUMTYPE && (err->cause != ENOENT || registry_matches_name(path)))
            input_list_append_input(input_list, FALLBACK_INPUT_KIND,
                                    path); // It may be a recording, so opening must report the error.
    } else if (registry_detect_file(path, &file_prefix, &kind)) {
        if (!registry_get_format(kind)->is_derived)
            registry_add_input(input_list, kind, path, &file_prefix);
    } else if (!string_starts_with(strbuf_get_string(&file_prefix), "SQLite") &&
               registry_detect_damaged_file(path, &kind)) {
        input_list_append_input(input_list, kind, path);
    }
}

// Inputs from index `first_input_index` on may already include some of the directory's files.
[[nodiscard]] static struct error *add_directory_entries(struct input_list *input_list, const char *directory,
                                                         size_t first_input_index)
{
    SCOPED(array) string_list names = {};
    TRY(directory_list(directory, &input_list->arena, &names));
    ARRAY_EACH(name, &names) {
        SCOPED(memory) char *path = path_join(directory, *name);
        size_t previous_input_count = input_list->inputs.count;
        if (**name == '.' || is_part_of_listed_input(input_list, first_input_index, path))
            continue;
        add_directory_entry(input_list, path);
        if (input_list->inputs.count > previous_input_count && is_previous_recording(path)) {
            free(input_list->inputs.items[--input_list->inputs.count].files.items);
            input_list_add_skipped_input(input_list, path, "it is the previous recording, which perf keeps");
        }
    }
    return nullptr;
}

struct error *scan_directory_for_raw_files(struct input_list *input_list, const char *directory)
{
    return add_directory_entries(input_list, directory, input_list->inputs.count);
}

struct error *scan_directory(struct input_list *input_list, const char *directory)
{
    size_t previous_input_count = input_list->inputs.count, previous_skipped_count = input_list->skipped_inputs.count;
    enum input_kind kind;
    if (registry_detect_directory(directory, &kind)) {
        input_list_append_input(input_list, kind, directory);
        return nullptr;
    }
    registry_add_directory(input_list, directory);
    TRY(add_directory_entries(input_list, directory, previous_input_count));
    if (input_list->inputs.count > previous_input_count)
        return nullptr;
    if (input_list->skipped_inputs.count == previous_skipped_count)
        return error_new("%s contains no recording and no result", directory);
    input_list->skipped_inputs.count = previous_skipped_count;
    return error_new(
        "%s contains no recording and no result, and subdirectories are not searched; pass the recordings in "
        "them, such as %s",
        directory, input_list->skipped_inputs.items[previous_skipped_count].path);
}
