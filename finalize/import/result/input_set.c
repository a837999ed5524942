#include "finalize/import/result/input_set.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "schema/store/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

void input_set_init(struct input_set *input_set, const struct settings *settings, struct console *console)
{
    *input_set = (struct input_set){.settings = settings, .console = console};
    input_set->search_options = (struct search_options){
        .sysroot = settings->sysroot, .kallsyms = settings->kallsyms, .temp_dir = settings->temp_dir};
    ARRAY_EACH(directory, &settings->search_dirs) {
        // Reports reopen these files, possibly from another working directory.
        SCOPED(memory) char *absolute_path = realpath(*directory, nullptr);
        if (absolute_path)
            ARRAY_PUSH(&input_set->search_options.search_dirs,
                       arena_copy_string(&input_set->list.arena, absolute_path));
        else
            console_log(console, MESSAGE_WARNING, "the search directory %s does not exist", *directory);
    }
    input_set->symbolizer = (struct symbolizer){.locator = debug_file_locator_create(&input_set->search_options),
                                                .limits = {settings->job_count, settings->symbol_timeout_seconds,
                                                           settings->symbol_memory_mib, .ramps_up = true},
                                                .console = console,
                                                .resymbolizes_all = settings->archive,
                                                .finds_loops = settings_is_loop_search_enabled(settings)};
}

void input_set_record_unreadable_input(struct input_set *input_set, const char *path, struct error *err)
{
    struct arena *arena = &input_set->list.arena;
    ARRAY_PUSH(&input_set->unreadable_inputs,
               (struct unreadable_input){arena_copy_string(arena, path), arena_copy_string(arena, err->message)});
    console_report_error(input_set->console, err);
}

static void add_existing_path(struct input_set *input_set, string_list *paths, const char *path, const char *suffix)
{
    const char *full_path = arena_format(&input_set->list.arena, "%s%s", path, suffix);
    if (file_exists(full_path))
        ARRAY_PUSH(paths, full_path);
}

void input_set_add_archive(struct input_set *input_set, const char *result_dir)
{
    SCOPED(memory) char *archive = path_join(result_dir, ARCHIVE_DIRECTORY_NAME);
    ARRAY_EACH(archive_path, &input_set->search_options.archives)
        if (string_equals(*archive_path, archive))
            return;
    add_existing_path(input_set, &input_set->search_options.archives, archive, "");
    add_existing_path(input_set, &input_set->search_options.search_dirs, archive, "/binaries"); // VTune's own copies.
}

// The archive may need the raw file after it was read, and a stream cannot be read twice.
[[nodiscard]] static struct error *spool_stream(struct input_set *input_set, struct raw_input *input)
{
    int spool_fd;
    SCOPED(descriptor)
    int stream = string_equals(input->name, "-") ? dup(STDIN_FILENO) : open(input->name, O_RDONLY | O_CLOEXEC);
    if (stream < 0)
        return error_new_errno("cannot open %s", input->name);
    TRY(temp_file_create(input_set->settings->temp_dir, &spool_fd));
    ARRAY_PUSH(&input_set->spool_fds, spool_fd);
    input->files.items[0] = arena_format(&input_set->list.arena, "/proc/self/fd/%d", spool_fd);
    return file_copy(stream, input->name, spool_fd, "a scratch file");
}

[[nodiscard]] static struct error *add_path(struct input_set *input_set, const char *path, bool prefers_raw)
{
    struct input_list *list = &input_set->list;
    size_t first_index = list->inputs.count;
    TRY(file_reject_network_name(path));
    SCOPED(memory) char *result = result_locate(path);
    SCOPED(error) struct error *err = result && !prefers_raw ? nullptr : input_list_add_path(list, path);
    if (result && (err || !prefers_raw)) {
        struct raw_input input = {.kind = INPUT_RESULT, .name = arena_copy_string(&list->arena, path)};
        ARRAY_PUSH(&input.files, arena_copy_string(&list->arena, result));
        ARRAY_PUSH(&list->inputs, input);
    } else if (err) {
        return TAKE(err);
    }
    for (struct raw_input *input = list->inputs.items + first_index; input < list->inputs.items + list->inputs.count;
         input++) {
        SCOPED(memory) char *directory = path_get_directory(input->files.items[0]);
        if (input->kind == INPUT_RESULT || input_is_directory(input))
            input_set_add_archive(input_set, input->kind == INPUT_RESULT ? directory : input->name);
        else if (input->kind != INPUT_STREAM)
            add_existing_path(input_set, &input_set->search_options.bundles, input->name, ".tar.bz2");
        else if (input_set->settings->archive)
            TRY(spool_stream(input_set, input));
    }
    return nullptr;
}

void input_set_add_path(struct input_set *input_set, const char *path, bool prefers_raw)
{
    struct error *err = add_path(input_set, path, prefers_raw);
    if (err)
        input_set_record_unreadable_input(input_set, path, err);
}

static const struct raw_input *find_containing_directory(const struct input_list *list, const struct raw_input *file)
{
    ARRAY_EACH(input, &list->inputs)
        if (!input_is_directory(file) && input_is_directory(input) && input_reads_file(input, file->files.items[0]))
            return input;
    return nullptr;
}

// Compares real paths, since some network file systems synthesize inode numbers.
static void remove_duplicate_paths(struct input_set *input_set)
{
    struct input_list *list = &input_set->list;
    SCOPED_VALUE(string_pool) struct string_pool seen_paths = {};
    SCOPED(memory) bool *is_duplicate = NEW_ARRAY(bool, list->inputs.count);
    for (size_t i = 0; i < list->inputs.count; i++) {
        const struct raw_input *input = &list->inputs.items[i], *directory = find_containing_directory(list, input);
        SCOPED(memory) char *real_path = realpath(input->files.items[0], nullptr);
        is_duplicate[i] = directory || !string_pool_add_new(&seen_paths, real_path ? real_path : input->files.items[0]);
        if (directory)
            console_log(input_set->console, MESSAGE_WARNING, "%s is part of %s; it counts once", input->name,
                        directory->name);
        else if (is_duplicate[i])
            console_log(input_set->console, MESSAGE_WARNING, "%s is given twice; it counts once", input->name);
    }
    size_t retained_count = 0;
    for (size_t i = 0; i < list->inputs.count; i++) {
        if (is_duplicate[i])
            free(list->inputs.items[i].files.items);
        else
            list->inputs.items[retained_count++] = list->inputs.items[i];
    }
    list->inputs.count = retained_count;
}

static bool is_explicit_input(const struct input_list *list, const char *path)
{
    ARRAY_EACH(input, &list->inputs)
        if (file_is_same(input->name, path) || input_reads_file(input, path))
            return true;
    return false;
}

void input_set_finish(struct input_set *input_set)
{
    struct input_list *list = &input_set->list;
    ARRAY_EACH(entry, &list->skipped_inputs)
        if (!is_explicit_input(list, entry->path))
            console_log(input_set->console, MESSAGE_WARNING, "%s is left out: %s. Name it to have it read", entry->path,
                        entry->reason);
    if (list->inputs.count < 2)
        return;
    remove_duplicate_paths(input_set);
    input_list_merge_inputs(list, input_set->settings->temp_dir);
    ARRAY_EACH(copy, &list->duplicate_inputs)
        console_log(input_set->console, MESSAGE_WARNING, "%s is a copy of %s, and is skipped", copy->path,
                    copy->original_path);
}

static bool is_input_file(const struct input_set *input_set, const char *path)
{
    const struct settings *settings = input_set->settings;
    const string_list *lists[] = {&settings->input_lists, &settings->arguments.option_files, &settings->search_dirs,
                                  &input_set->search_options.bundles};
    if (!file_exists(path))
        return false;
    bool is_read = (settings->kallsyms && file_is_same(settings->kallsyms, path)) ||
                   (settings->reference_recording && file_is_same(settings->reference_recording, path));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        ARRAY_EACH(file, lists[i])
            is_read |= file_is_same(*file, path);
    ARRAY_EACH(input, &input_set->list.inputs)
        is_read |= input_reads_file(input, path);
    ARRAY_EACH(copy, &input_set->list.duplicate_inputs)
        is_read |= file_is_same(copy->path, path);
    return is_read;
}

struct error *input_set_check_outputs(const struct input_set *input_set)
{
    const struct settings *settings = input_set->settings;
    const char *conflicting_path =
        settings->bug_report && is_input_file(input_set, settings->bug_report) ? settings->bug_report : nullptr;
    ARRAY_EACH(file, &settings->protected_paths)
        conflicting_path = is_input_file(input_set, *file) ? *file : conflicting_path;
    return conflicting_path ? error_new_usage("the output would overwrite the input %s", conflicting_path) : nullptr;
}

bool input_has_fingerprint(const struct input *row, struct hash128 fingerprint)
{
    SCOPED(memory) char *hex = string_format("%016" PRIx64 "%016" PRIx64, fingerprint.high, fingerprint.low);
    return string_equals(row->fingerprint, hex);
}

static bool has_input(const struct profile *profile, struct hash128 fingerprint)
{
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        if (input_has_fingerprint(&profile->inputs.rows[id], fingerprint))
            return true;
    return false;
}

// A VTune result has one fingerprint by its database, and another by its raw files.
static bool is_in_result(const struct raw_input *input, const struct profile *profile, const char *temp_dir)
{
    struct hash128 fingerprint;
    if (input_compute_fingerprint(input, temp_dir, &fingerprint))
        return has_input(profile, fingerprint);
    bool is_readable = false;
    for (int from_raw = 0; from_raw <= 1; from_raw++) {
        SCOPED(recording) struct recording *recording = nullptr;
        SCOPED(error)
        struct error *err = input_open(input, &(struct read_options){temp_dir, nullptr, from_raw}, &recording);
        if (!err && has_input(profile, recording->fingerprint))
            return true;
        is_readable |= !err;
    }
    return !is_readable;
}

void input_set_warn_about_new_recordings(const struct input_set *input_set, const char *directory,
                                         const struct profile *profile)
{
    SCOPED_VALUE(input_list) struct input_list raw_inputs = {};
    error_destroy(input_list_add_path(&raw_inputs, directory));
    input_list_merge_inputs(&raw_inputs, input_set->settings->temp_dir);
    ARRAY_EACH(input, &raw_inputs.inputs)
        if (!is_in_result(input, profile, input_set->settings->temp_dir))
            console_log(input_set->console, MESSAGE_WARNING,
                        "%s is new or has changed since the result in %s was made, and is not in it; finalize -force "
                        "-r %s adds it",
                        input->name, directory, directory);
}

void input_set_release(struct input_set *input_set)
{
    symbolizer_release(&input_set->symbolizer);
    input_list_release(&input_set->list);
    ARRAY_EACH(spool_fd, &input_set->spool_fds)
        close(*spool_fd);
    free(input_set->spool_fds.items);
    free(input_set->unreadable_inputs.items);
    free(input_set->search_options.archives.items);
    free(input_set->search_options.search_dirs.items);
    free(input_set->search_options.bundles.items);
}
