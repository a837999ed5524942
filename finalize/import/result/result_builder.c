#include "finalize/import/result/result_builder.h"

#include "base/os/atomic_file.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/import/import.h"
#include "finalize/import/module_table.h"
#include "finalize/import/result/archive.h"
#include "finalize/import/result/permissions.h"
#include "finalize/import/result/reimport.h"
#include "schema/model/jit_identity.h"
#include "schema/store/duplicates.h"

#include <errno.h>

struct error *result_builder_init(struct result_builder *builder, struct input_set *input_set, size_t job_count)
{
    *builder = (struct result_builder){
        .input_set = input_set, .job_count = job_count, .must_archive = input_set->settings->archive};
    if (input_set->settings->reference_recording)
        file_access_restrict(&builder->access, input_set->settings->reference_recording);
    return result_writer_create(input_set->settings->temp_dir, &builder->writer);
}

void result_builder_record_pending_files(struct result_builder *builder, const struct input *row,
                                         const struct raw_input *input)
{
    struct string_pool *strings = &builder->profile.strings;
    SCOPED(array) archived_file_list files = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(error) struct error *err = row->pending_stacks ? input_list_archived_files(input, &arena, &files) : nullptr;
    // An incompletely archived input would lose samples when it is reimported.
    if (err) {
        console_log(builder->input_set->console, MESSAGE_WARNING, "%s cannot be archived: %s", input->name,
                    err->message);
        return;
    }
    ARRAY_EACH(file, &files)
        ARRAY_PUSH(&builder->pending_files,
                   (struct pending_raw_file){row->fingerprint, string_pool_add(strings, file->path),
                                             string_pool_add(strings, file->name)});
}

static void import_single_recording(struct result_builder *builder, const struct raw_input *input,
                                    struct recording *recording, const struct input *previous_input)
{
    const struct settings *settings = builder->input_set->settings;
    struct importer importer = {.profile = &builder->profile,
                                .writer = builder->writer,
                                .symbolizer = &builder->input_set->symbolizer,
                                .console = builder->input_set->console,
                                .job_count = builder->job_count,
                                .defers_unwinding = settings_is_symbolization_deferred(settings),
                                .is_archiving = builder->must_archive};
    uint32_t id = import_recording(&importer, recording, previous_input);
    result_builder_record_pending_files(builder, &builder->profile.inputs.rows[id], input);
    if (settings->bug_report)
        strbuf_append(&builder->headers, strbuf_get_string(&recording->headers));
}

// Imports each recording in the input's file or, if `previous_input` is set, only the one that matches that row of
// `previous_profile`.
[[nodiscard]] static struct error *import_input(struct result_builder *builder, const struct raw_input *input,
                                                const struct input *previous_input,
                                                const struct profile *previous_profile)
{
    const struct settings *settings = builder->input_set->settings;
    struct read_options options = {.temp_dir = settings->temp_dir,
                                   .layout_source_path = settings->reference_recording,
                                   .ignores_database = settings->from_raw,
                                   .thread_count = builder->job_count};
    SCOPED(recording) struct recording *recording = nullptr;
    TRY(input_open(input, &options, &recording));
    while (recording) {
        SCOPED(recording) struct recording *current_recording = TAKE(recording);
        SCOPED(error) struct error *err = input_open_next(current_recording, &options, &recording);
        if (err)
            diagnostics_add(&current_recording->diagnostics, DIAGNOSTIC_READ_ERROR, current_recording->name, 1, "%s",
                            err->message);
        if (previous_input && recording && !input_has_fingerprint(previous_input, current_recording->fingerprint))
            continue;
        if (previous_input)
            module_table_restore_checksums(current_recording, previous_input, previous_profile);
        import_single_recording(builder, input, current_recording, previous_input);
        if (previous_input)
            break;
    }
    return nullptr;
}

// Reimports an input from the result's archive if it has incompletely unwound stacks. Returns whether it did.
static bool reimport_from_archive(struct result_builder *builder, const char *archive,
                                  const struct input *previous_input, const struct profile *previous_profile)
{
    SCOPED_VALUE(input_list) struct input_list list = {};
    SCOPED(memory) char *directory = archive_get_entry_directory(archive, previous_input->fingerprint);
    SCOPED(error) struct error *err = previous_input->pending_stacks ? input_list_add_path(&list, directory) : nullptr;
    input_list_merge_inputs(&list, builder->input_set->settings->temp_dir);
    if (list.inputs.count != 1)
        return false;
    restrict_access_to_input(&builder->access, list.inputs.items);
    if (settings_is_symbolization_deferred(builder->input_set->settings)) {
        struct input row = *previous_input;
        row.fingerprint = string_pool_add(&builder->profile.strings, row.fingerprint);
        result_builder_record_pending_files(builder, &row, list.inputs.items);
        return false;
    }
    // Archive the binaries that are found now, or the next reimport could produce shorter stacks.
    builder->must_archive = builder->input_set->symbolizer.resymbolizes_all = true;
    if (input_is_self_contained(list.inputs.items)) // Other inputs find their files by this name.
        list.inputs.items->name = previous_input->path;
    err = import_input(builder, list.inputs.items, previous_input, previous_profile);
    return !err;
}

// `source_profile` is the profile of `result`, and `is_skipped` has an element for each of its inputs. `path` is that
// of its result.db, or nullptr if it has no archive.
[[nodiscard]] static struct error *merge_loaded_result(struct result_builder *builder, struct result *result,
                                                       const struct profile *source_profile, const char *path,
                                                       bool *is_skipped)
{
    SCOPED_VALUE(merge_map) struct merge_map map = {};
    SCOPED(memory) char *directory = path ? path_get_directory(path) : nullptr;
    SCOPED(memory) char *archive = path ? path_join(directory, ARCHIVE_DIRECTORY_NAME) : nullptr;
    for (uint32_t id = 0; archive && id < source_profile->inputs.count; id++)
        is_skipped[id] =
            is_skipped[id] || reimport_from_archive(builder, archive, &source_profile->inputs.rows[id], source_profile);
    profile_merge(&builder->profile, source_profile, is_skipped, &map);
    struct error *err = result_copy_samples(result, source_profile, &map, builder->writer);
    builder->has_partial_input |= err != nullptr;
    return err;
}

[[nodiscard]] static struct error *merge_result(struct result_builder *builder, struct result *result, const char *path)
{
    SCOPED_VALUE(profile) struct profile source_profile = {};
    TRY(result_load(result, &source_profile));
    SCOPED(memory) bool *is_skipped = NEW_ARRAY(bool, source_profile.inputs.count);
    return merge_loaded_result(builder, result, &source_profile, path, is_skipped);
}

struct error *result_builder_add_result(struct result_builder *builder, struct result *result)
{
    return merge_result(builder, result, nullptr);
}

struct error *result_builder_add_input(struct result_builder *builder, const struct raw_input *input)
{
    SCOPED(result) struct result *result = nullptr;
    if (input->kind == INPUT_RESULT) {
        TRY(result_open(input->files.items[0], &result));
        TRY(merge_result(builder, result, input->files.items[0]));
    } else {
        TRY(import_input(builder, input, nullptr, nullptr));
    }
    restrict_access_to_input(&builder->access, input);
    return nullptr;
}

// The chunks that a builder has written, reopened for reading. Its writer is finished while they are open.
struct written_chunks {
    struct result_builder *builder;
    struct result *result; // nullptr until they are needed.
    struct chunk_directory directory;
};

static void written_chunks_release(struct written_chunks *chunks)
{
    chunk_directory_release(&chunks->directory);
    result_destroy(chunks->result);
}

[[nodiscard]] static struct error *open_written_chunks(struct written_chunks *chunks)
{
    const struct profile *profile = &chunks->builder->profile;
    if (chunks->result)
        return nullptr;
    TRY(result_writer_finish(chunks->builder->writer, &(struct profile){}));
    TRY(result_open_scratch(result_writer_get_fd(chunks->builder->writer), &chunks->result));
    return result_list_chunks(chunks->result, profile->inputs.rows, profile->inputs.count, profile->totals.count,
                              &chunks->directory);
}

[[nodiscard]] static struct error *locate_written_chunks(void *context, uint32_t, struct result **result,
                                                         const struct chunk_directory **directory)
{
    struct written_chunks *chunks = context;
    TRY(open_written_chunks(chunks));
    *result = chunks->result;
    *directory = &chunks->directory;
    return nullptr;
}

static bool has_fingerprint(const struct profile *profile, const char *fingerprint)
{
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        if (profile->inputs.rows[id].fingerprint == fingerprint)
            return true;
    return false;
}

// Replaces the builder's profile and writer with copies that omit the inputs for which `is_removed` is true.
[[nodiscard]] static struct error *remove_inputs(struct written_chunks *chunks, const bool *is_removed)
{
    struct result_builder *builder = chunks->builder;
    SCOPED_VALUE(merge_map) struct merge_map map = {};
    TRY(open_written_chunks(chunks));
    SCOPED_VALUE(profile) struct profile previous_profile = builder->profile;
    struct string_pool *strings = &builder->profile.strings;
    builder->profile = (struct profile){};
    profile_copy_without_inputs(&builder->profile, &previous_profile, is_removed, &map);
    size_t pending_count = 0;
    ARRAY_EACH(raw_file, &builder->pending_files) {
        struct pending_raw_file copy = {string_pool_add(strings, raw_file->fingerprint),
                                        string_pool_add(strings, raw_file->path),
                                        string_pool_add(strings, raw_file->name)};
        if (has_fingerprint(&builder->profile, copy.fingerprint))
            builder->pending_files.items[pending_count++] = copy;
    }
    builder->pending_files.count = pending_count;
    result_writer_destroy(TAKE(builder->writer));
    TRY(result_writer_create(builder->input_set->settings->temp_dir, &builder->writer));
    return result_copy_samples(chunks->result, &previous_profile, &map, builder->writer);
}

struct error *result_builder_remove_duplicates(struct result_builder *builder)
{
    SCOPED_VALUE(written_chunks) struct written_chunks chunks = {.builder = builder};
    SCOPED(memory) uint32_t *original_ids = nullptr;
    TRY(duplicates_find(&builder->profile, locate_written_chunks, &chunks, &original_ids));
    if (!chunks.result)
        return nullptr;
    SCOPED(memory)
    bool *is_removed = original_ids
                           ? duplicates_log_warnings(&builder->profile, original_ids, builder->input_set->console)
                           : NEW_ARRAY(bool, builder->profile.inputs.count);
    return remove_inputs(&chunks, is_removed);
}

struct error *result_builder_add_previous_result(struct result_builder *builder, const char *path)
{
    SCOPED(result) struct result *result = nullptr;
    SCOPED_VALUE(profile) struct profile previous_profile = {};
    TRY(result_open(path, &result));
    TRY(result_load(result, &previous_profile));
    SCOPED(memory) bool *drops_current = NEW_ARRAY(bool, builder->profile.inputs.count);
    SCOPED(memory) bool *drops_previous = NEW_ARRAY(bool, previous_profile.inputs.count);
    match_reimported_inputs(&builder->profile, &previous_profile, drops_current, drops_previous);
    if (!memchr(drops_previous, false, previous_profile.inputs.count))
        return nullptr;
    TRY(result_verify(result, &previous_profile));
    if (memchr(drops_current, true, builder->profile.inputs.count)) {
        SCOPED_VALUE(written_chunks) struct written_chunks chunks = {.builder = builder};
        struct error *err = remove_inputs(&chunks, drops_current);
        builder->has_partial_input |= err != nullptr;
        TRY(err);
    }
    for (uint32_t id = 0; id < previous_profile.inputs.count; id++)
        if (!drops_previous[id])
            console_log(builder->input_set->console, MESSAGE_WARNING,
                        "the samples of %s are retained from %s, since no raw file there has them all; to leave them "
                        "out, name the inputs after -force",
                        previous_profile.inputs.rows[id].path, path);
    file_access_restrict(&builder->access, path);
    return merge_loaded_result(builder, result, &previous_profile, path, drops_previous);
}

void result_builder_record_unreadable_input(struct result_builder *builder, const struct unreadable_input *input)
{
    SCOPED_VALUE(diagnostics) struct diagnostics list = {};
    diagnostics_add(&list, DIAGNOSTIC_INPUT_UNREADABLE, input->path, 1, "%s", input->cause);
    profile_add_diagnostics(&builder->profile, NO_ID, &list);
}

static bool write_tables_early(void *context)
{
    struct result_builder *builder = context;
    return result_writer_write_ahead(builder->writer, &builder->profile);
}

void result_builder_symbolize(struct result_builder *builder)
{
    struct symbolizer *symbolizer = &builder->input_set->symbolizer;
    symbolizer->limits.idle_callback = write_tables_early;
    symbolizer->limits.idle_context = builder;
    symbolizer_run(symbolizer, &builder->profile);
    symbolizer->limits.idle_callback = nullptr;
}

struct error *result_builder_publish(struct result_builder *builder, const char *directory, enum replace_mode mode)
{
    SCOPED(memory) char *path = path_join(directory, RESULT_FILE_NAME);
    SCOPED(memory) char *archive = path_join(directory, ARCHIVE_DIRECTORY_NAME);
    profile_parse_jit_names(&builder->profile);
    result_writer_add_views(builder->writer);
    TRY(result_writer_finish(builder->writer, &builder->profile));
    remove_stale_temp_files(directory);
    for (uint32_t id = 0; builder->must_archive && id < builder->profile.modules.count; id++)
        locator_find_files(builder->input_set->symbolizer.locator, &builder->profile.modules.rows[id]);
    restrict_access_to_symbol_files(&builder->access, &builder->profile, builder->input_set);
    if (builder->must_archive) {
        struct archive_target target = {archive, builder->access};
        TRY(archive_modules(&target, &builder->profile, &builder->input_set->symbolizer));
        ARRAY_EACH(raw_file, &builder->pending_files)
            TRY(archive_raw_file(&target, raw_file->fingerprint, raw_file->path, raw_file->name));
    }
    SCOPED(error) struct error *err = result_writer_publish(builder->writer, path, mode, builder->access);
    if (err && err->cause == EEXIST)
        return error_new("another run has concurrently written a result to %s; choose another directory, or add -force "
                         "to replace it",
                         directory);
    return TAKE(err);
}

void result_builder_release(struct result_builder *builder)
{
    profile_release(&builder->profile);
    result_writer_destroy(builder->writer);
    free(builder->pending_files.items);
    strbuf_release(&builder->headers);
    *builder = (struct result_builder){};
}
