#include "finalize/cli/single.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/cli/warnings.h"
#include "finalize/import/result/archive.h"
#include "finalize/import/result/bug_report.h"
#include "schema/model/loops.h"
#include "schema/store/result_name.h"

#include <inttypes.h>
#include <unistd.h>

// -r may name a file in the result: result.db, or VTune's marker.
static char *find_existing_result_dir(const struct settings *settings)
{
    SCOPED(memory)
    char *name = result_name_resolve_path(settings->user_data_dir,
                                          settings->result_dir ? settings->result_dir : DEFAULT_RESULT_PATTERN);
    char *latest_path =
        strstr(name, "@@@") ? result_name_find_latest(name, !settings->result_dir, file_is_directory) : nullptr;
    if (latest_path || !settings->result_dir)
        return latest_path;
    return file_exists(name) && !file_is_directory(name) ? path_get_directory(name) : TAKE(name);
}

[[nodiscard]] static struct error *check_destination(const struct settings *settings, const char *directory)
{
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    if (file_exists(directory) && !file_is_directory(directory))
        return error_new("cannot put a result in %s: it is a file, not a directory", directory);
    if (!settings->force && file_exists(path))
        return error_new("%s already holds a result; add -force to replace it", directory);
    return nullptr;
}

// Sets `*directory` to the output directory, which may still contain the @@@ counter, or to nullptr.
[[nodiscard]] static struct error *populate_input_set(struct input_set *input_set, char **directory)
{
    const struct settings *settings = input_set->settings;
    if (settings->inputs.count) {
        *directory = result_name_resolve_path(settings->user_data_dir,
                                              settings->result_dir ? settings->result_dir : DEFAULT_RESULT_PATTERN);
        TRY(check_destination(settings, *directory));
        input_set_add_archive(input_set, *directory);
        ARRAY_EACH(path, &settings->inputs)
            input_set_add_path(input_set, *path, settings->from_raw);
    } else if ((*directory = find_existing_result_dir(settings))) {
        SCOPED(memory)
        char *specified_path =
            result_name_resolve_path(settings->user_data_dir, settings->result_dir ? settings->result_dir : "");
        struct stat status;
        if (stat(specified_path, &status) == 0 && S_ISREG(status.st_mode) && !result_name_is_marker(specified_path) &&
            !string_equals(path_get_basename(specified_path), RESULT_FILE_NAME))
            return error_new_usage("-r names the directory for a result, but %s is a file; to import it, leave out -r",
                                   specified_path);
        if (settings->from_raw)
            TRY(check_destination(settings, *directory));
        input_set_add_path(input_set, *directory, settings->force || settings->from_raw);
    }
    input_set_finish(input_set);
    SCOPED(memory) char *result = path_join(*directory ? *directory : "", RESULT_FILE_NAME);
    ARRAY_EACH(input, &input_set->list.inputs)
        ARRAY_EACH(file, &input->files)
            if (input->kind != INPUT_RESULT && file_is_same(*file, result))
                return error_new_usage("the output would overwrite the input %s", *file);
    return input_set_check_outputs(input_set);
}

static bool is_resymbolization(const struct input_set *input_set)
{
    return !input_set->settings->inputs.count && input_set->list.inputs.count &&
           input_set->list.inputs.items->kind == INPUT_RESULT;
}

// If an input fails after it was partly added, the builder restarts without that input.
[[nodiscard]] static struct error *add_inputs(struct result_builder *builder, struct input_set *input_set)
{
    SCOPED(memory) bool *has_failed = NEW_ARRAY(bool, input_set->list.inputs.count);
    size_t added_count = 0;
    do {
        result_builder_release(builder);
        TRY(result_builder_init(builder, input_set, input_set->settings->job_count));
        added_count = 0;
        for (size_t i = 0; i < input_set->list.inputs.count && !builder->has_partial_input; i++) {
            const struct raw_input *input = &input_set->list.inputs.items[i];
            if (input_set->list.inputs.count > 1)
                console_show_progress(input_set->console, "reading inputs", i, input_set->list.inputs.count);
            struct error *err = has_failed[i] ? nullptr : result_builder_add_input(builder, input);
            if (err)
                input_set_record_unreadable_input(input_set, input->name, err);
            has_failed[i] |= err != nullptr;
            added_count += !has_failed[i];
        }
    } while (builder->has_partial_input);
    builder->has_partial_input = !added_count;
    ARRAY_EACH(input, &input_set->unreadable_inputs)
        result_builder_record_unreadable_input(builder, input);
    return nullptr;
}

// -force without inputs replaces only those inputs of the result in `directory` that were imported again.
[[nodiscard]] static struct error *retain_previous_inputs(struct result_builder *builder, const char *directory)
{
    struct input_set *input_set = builder->input_set;
    if (!input_set->settings->force || input_set->settings->inputs.count || builder->has_partial_input ||
        is_resymbolization(input_set))
        return nullptr;
    SCOPED(memory) char *path = result_locate(directory);
    if (!path)
        return nullptr;
    input_set_add_archive(input_set, directory);
    SCOPED(error) struct error *err = result_builder_add_previous_result(builder, path);
    if (!err || builder->has_partial_input)
        return TAKE(err);
    // The result may be the only copy of some inputs, and its intact pages can still be queried.
    SCOPED(memory) char *backup_path = string_format("%s.unreadable", path);
    struct file_access access = {};
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return TAKE(err);
    file_access_restrict(&access, path);
    TRY(file_replace(backup_path, fd, path, access));
    console_log(input_set->console, MESSAGE_WARNING,
                "%s. It is saved as %s, and the new result has only the raw files in %s", err->message, backup_path,
                directory);
    return nullptr;
}

[[nodiscard]] static struct error *publish_result(struct result_builder *builder, char **directory)
{
    bool is_new = !file_exists(*directory);
    if (is_new && strstr(*directory, "@@@")) {
        SCOPED(memory) char *pattern = TAKE(*directory);
        TRY(result_name_create_next(pattern, directory));
    }
    TRY(directory_create(*directory));
    bool may_replace = builder->input_set->settings->force || is_resymbolization(builder->input_set);
    struct error *err = result_builder_publish(builder, *directory, may_replace ? REPLACE_ANY : REPLACE_NOTHING);
    if (err && is_new)
        rmdir(*directory);
    return err;
}

static enum exit_status report_outcome(const struct result_builder *builder, const char *directory)
{
    const struct settings *settings = builder->input_set->settings;
    struct console *console = builder->input_set->console;
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    struct result_stats stats =
        log_profile_warnings(&builder->profile, console, !settings_is_symbolization_deferred(settings));
    if (settings_is_symbolization_deferred(settings) && !settings->no_summary)
        console_log(console, MESSAGE_INFO, "wrote %s: %" PRIu64 " sample%s; finalize -r %s will resolve their symbols",
                    path, stats.sample_count, get_plural_suffix(stats.sample_count), directory);
    else if (!settings->no_summary)
        console_log(console, MESSAGE_INFO, "wrote %s: %" PRIu64 " sample%s, %.1f%% with a function name", path,
                    stats.sample_count, get_plural_suffix(stats.sample_count),
                    compute_percent(stats.named_sample_count, stats.sample_count));
    bool has_failed_gate = report_failed_gates(settings, stats, directory, console);
    return builder->input_set->unreadable_inputs.count ? EXIT_FAILED : has_failed_gate ? EXIT_GATE : EXIT_OK;
}

enum exit_status finalize_single_result(const struct settings *settings, struct console *console)
{
    SCOPED_VALUE(input_set) struct input_set input_set;
    SCOPED_VALUE(result_builder) struct result_builder builder = {};
    SCOPED(memory) char *directory = nullptr;
    input_set_init(&input_set, settings, console);
    struct error *err = populate_input_set(&input_set, &directory);
    if (err || (err = add_inputs(&builder, &input_set)))
        return console_report_error(console, err);
    ARRAY_EACH(input, &input_set.list.inputs)
        if (input->kind == INPUT_RESULT && !builder.has_partial_input && file_is_directory(input->name))
            input_set_warn_about_new_recordings(&input_set, input->name, &builder.profile);
    if ((err = retain_previous_inputs(&builder, directory)) || (err = result_builder_remove_duplicates(&builder)))
        return console_report_error(console, err);
    if (settings_is_loop_search_enabled(settings)) // If they are deferred, resolving again will then find them.
        profile_set_loops_searched(&builder.profile);
    if (!settings_is_symbolization_deferred(settings)) {
        if (settings->force && !settings->inputs.count)
            symbolizer_clear_unverified_names(&input_set.symbolizer, &builder.profile);
        result_builder_symbolize(&builder);
    } else if (settings->archive) {
        archive_locate_files(&builder.profile, &input_set.symbolizer);
    }
    if (settings->bug_report) {
        err = bug_report_write(&builder, settings->inputs.count ? nullptr : directory);
        if (err || !(settings->inputs.count && settings->result_dir))
            return console_report_error(console, err);
    }
    if (builder.has_partial_input || !directory)
        return EXIT_FAILED;
    err = publish_result(&builder, &directory);
    return err ? console_report_error(console, err) : report_outcome(&builder, directory);
}
