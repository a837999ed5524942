// Selects the input in a result directory: the database if it is usable, otherwise the raw files of each run.
#include "formats/vtune/vtune.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "formats/perf/perf.h"
#include "formats/vtune/event_map.h"
#include "formats/vtune/internal.h"
#include "formats/vtune/tb/tb.h"
#include "formats/vtune/trace/trace.h"

#define DATABASE_PATH "sqlite-db/dicer.db"
#define NO_TRACE_SAMPLES_MESSAGE \
    "The traces hold no samples. If none of them is lost, the program probably ended before the first one was due"
#define NO_SAMPLING_ANALYSIS_MESSAGE \
    "This analysis type takes no CPU samples. Collect with a sampling analysis, such as hotspots"

static bool contains_file(const char *directory, const char *name)
{
    SCOPED(memory) char *path = path_join(directory, name);
    return file_exists(path);
}

bool vtune_is_result_directory(const char *directory)
{
    SCOPED(memory) char *first_run = path_join(directory, "data.0/.");
    return vtune_has_marker(directory) || contains_file(directory, DATABASE_PATH) ||
           contains_file(directory, "config/collection.cfg") || file_exists(first_run) ||
           contains_file(directory, "data.1/.");
}

bool vtune_is_file_of_input(const struct raw_input *input, const char *path)
{
    return vtune_is_same_file_set(input->name, path);
}

// Returns the path of map.events in the directory of `path`, if it or a file that VTune writes with it exists.
static char *find_sibling_event_map(const char *path)
{
    SCOPED(memory) char *directory = path_get_directory(path);
    bool expects_event_map = contains_file(directory, "map.events") || contains_file(directory, "sep.events") ||
                             contains_file(directory, "perfcmd");
    return expects_event_map ? path_join(directory, "map.events") : nullptr;
}

// Returns the result directory that is or contains `input`, or nullptr.
static char *find_result_directory(const struct raw_input *input)
{
    if (input->kind == INPUT_VTUNE_DIRECTORY)
        return string_copy(input->name);
    SCOPED(memory) char *run_directory = path_get_directory(input->name);
    SCOPED(memory) char *result_directory = path_join(run_directory, "..");
    return vtune_is_result_directory(result_directory) ? TAKE(result_directory) : nullptr;
}

bool vtune_contains_file(const struct raw_input *input, const char *path)
{
    static const char *const vtune_subdirectories[] = {"/data.", "/sqlite-db/", "/config/", "/archive/"};
    SCOPED(memory) char *real_path = realpath(path, nullptr);
    SCOPED(memory) char *real_input = realpath(input->name, nullptr);
    if (!real_path || !real_input)
        return false;
    SCOPED(memory) char *event_map = find_sibling_event_map(real_input);
    if (vtune_is_same_file_set(real_input, real_path) || (event_map && string_equals(event_map, real_path)))
        return true;
    SCOPED(memory) char *directory = find_result_directory(input);
    SCOPED(memory) char *real_directory = directory ? realpath(directory, nullptr) : nullptr;
    if (!real_directory || !string_starts_with(real_path, real_directory))
        return false;
    const char *relative_path = real_path + strlen(real_directory);
    for (size_t i = 0; i < COUNT_OF(vtune_subdirectories); i++)
        if (string_starts_with(relative_path, vtune_subdirectories[i]) && strchr(relative_path + 1, '/'))
            return true;
    return *relative_path == '/' &&
           (string_ends_with(relative_path, ".vtune") || string_ends_with(relative_path, ".amplxe"));
}

bool vtune_is_driverless(const struct raw_input *input)
{
    SCOPED(memory) char *event_map = find_sibling_event_map(input->name);
    return event_map;
}

[[nodiscard]] static struct error *add_raw_file(const struct raw_input *input, const char *directory,
                                                uint32_t run_index, const struct read_options *options,
                                                struct recording *merged_recording)
{
    SCOPED(memory)
    char *name = input->kind == INPUT_VTUNE_TRACES ? path_get_directory(input->name) : string_copy(input->name);
    SCOPED(recording) struct recording *run = recording_create(name);
    SCOPED(array) configured_events event_configs = {};
    SCOPED(memory) char *event_map = nullptr;
    if (input->kind == INPUT_PERF) {
        event_map = find_sibling_event_map(input->name);
        TRY(perf_open(input, options, run));
        if (!event_map && run->command_line && strstr(run->command_line, "amplxe-perf")) {
            SCOPED(memory) char *parent_directory = path_get_directory(input->name);
            event_map = path_join(parent_directory, "map.events");
        }
    } else if (input->kind == INPUT_VTUNE_TRACES) {
        TRY(trace_open(input->name, options->temp_dir, !directory || vtune_is_sampling_configured(directory, run_index),
                       run));
    } else {
        run->reference_frequency_hz = merged_recording->reference_frequency_hz;
        if (directory)
            vtune_read_configured_events(directory, run_index, &run->strings, &event_configs);
        TRY(vtune_open_samples(input->name, &event_configs, options->temp_dir, run));
    }
    vtune_add_run(merged_recording, TAKE(run), event_map);
    return nullptr;
}

struct result_contents {
    bool has_traces, has_counts;
    bool is_database_intact;
    bool has_database_counts; // From the database.
};

static void add_run(const char *directory, const char *name, uint32_t run_index, const struct read_options *options,
                    struct recording *merged_recording, struct result_contents *contents)
{
    SCOPED_VALUE(input_list) struct input_list raw_inputs = {};
    SCOPED(array) string_list files = {};
    SCOPED(memory) char *run_directory = path_join(directory, name);
    SCOPED(error) struct error *err = options->list_raw_files(&raw_inputs, run_directory);
    if (err)
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_READ_ERROR, run_directory, 1, "%s", err->message);
    ARRAY_EACH(input, &raw_inputs.inputs) {
        SCOPED(error) struct error *file_error = add_raw_file(input, directory, run_index, options, merged_recording);
        if (file_error)
            diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_READ_ERROR, input->name, 1, "%s",
                            file_error->message);
    }
    error_destroy(directory_list(run_directory, &raw_inputs.arena, &files));
    ARRAY_EACH(file, &files) {
        contents->has_traces |= string_ends_with(*file, ".trace") && !string_starts_with(*file, "userapi");
        if (!string_ends_with(*file, ".stat.perf"))
            continue;
        SCOPED_VALUE(event_map)
        struct event_map map = event_map_read(arena_format(&raw_inputs.arena, "%s/map.events", run_directory));
        if (!contents->has_database_counts)
            event_map_add_counts(&map, arena_format(&raw_inputs.arena, "%s/%s", run_directory, *file),
                                 merged_recording);
        contents->has_counts = true;
    }
}

static void add_no_samples_diagnostic(const char *directory, struct result_contents contents,
                                      struct recording *merged_recording)
{
    struct diagnostics *diagnostics = &merged_recording->diagnostics;
    contents.has_counts |= contents.has_database_counts;
    if (contains_file(directory, ".bad") || (!merged_recording->reader && !contents.has_traces && !contents.has_counts))
        diagnostics_add(diagnostics, DIAGNOSTIC_COLLECTION_FAILED, merged_recording->name, 1,
                        "The collection failed before it wrote any samples, or they were not copied with the result");
    else if (contents.has_counts && !contents.has_traces)
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_SAMPLES, merged_recording->name, 1,
                        "This collection only counted events; it took no samples. Collect with a sampling analysis, "
                        "such as hotspots");
    else if (contents.has_traces && !vtune_is_sampling_configured(directory, 0))
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_SAMPLES, merged_recording->name, 1, NO_SAMPLING_ANALYSIS_MESSAGE);
    else if (contents.has_traces && contents.is_database_intact)
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_SAMPLES, merged_recording->name, 1,
                        "VTune's database has no samples. The program probably ended before the first one was due");
    else if (contents.has_traces)
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_SAMPLES, merged_recording->name, 1, NO_TRACE_SAMPLES_MESSAGE);
}

[[nodiscard]] static struct error *add_runs(const char *directory, const struct read_options *options,
                                            struct recording *merged_recording, struct result_contents *contents)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list names = {};
    uint32_t run_index;
    TRY(directory_list(directory, &arena, &names));
    ARRAY_EACH(name, &names)
        if (path_parse_number_suffix(*name, "data.", &run_index))
            add_run(directory, *name, run_index, options, merged_recording, contents);
    return nullptr;
}

static void finish_raw_import(const char *directory, struct result_contents contents,
                              struct recording *merged_recording)
{
    if (!merged_recording->range_count)
        add_no_samples_diagnostic(directory, contents, merged_recording);
    else if (contains_file(directory, ".bad"))
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_COLLECTION_FAILED, merged_recording->name, 1,
                        "The collection failed before it finished; the samples that it left were read");
    if (!merged_recording->format) {
        SCOPED(memory)
        char *fingerprint_input = string_format("%s %lld", merged_recording->host ? merged_recording->host : directory,
                                                (long long)merged_recording->start_unix_ns);
        merged_recording->format = "vtune";
        merged_recording->fingerprint = hash128_compute(fingerprint_input, strlen(fingerprint_input));
    }
}

// VTune cannot load the intermediate files of a crashed collector, so its database omits those runs.
static void find_unfinalized_runs(const char *directory, struct recording *merged_recording)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list runs = {};
    uint32_t run_index;
    error_destroy(directory_list(directory, &arena, &runs));
    ARRAY_EACH(run, &runs) {
        SCOPED(array) string_list names = {};
        const char *path = arena_format(&arena, "%s/%s", directory, *run);
        bool has_intermediate_files = false, has_consolidated_file = false;
        if (path_parse_number_suffix(*run, "data.", &run_index))
            error_destroy(directory_list(path, &arena, &names));
        ARRAY_EACH(name, &names) {
            size_t stem_length = tb_get_stem_length(*name);
            has_intermediate_files |= stem_length && (*name)[stem_length];
            has_consolidated_file |= stem_length && !(*name)[stem_length];
        }
        if (has_intermediate_files && !has_consolidated_file)
            diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_DATABASE_UNUSABLE, path, 1,
                            "This run has intermediate files, whose samples are not in VTune's database. Add -from-raw "
                            "to read every run");
    }
}

[[nodiscard]] static struct error *open_directory(const char *directory, const struct read_options *options,
                                                  struct recording *merged_recording)
{
    SCOPED(memory) char *database = path_join(directory, DATABASE_PATH);
    bool uses_database = !options->ignores_database && file_exists(database);
    SCOPED(error) struct error *err = uses_database ? vtune_open_database(database, false, merged_recording) : nullptr;
    if (merged_recording->range_count) {
        find_unfinalized_runs(directory, merged_recording);
        return nullptr;
    }
    struct result_contents contents = {.is_database_intact = uses_database && !err,
                                       .has_database_counts = vtune_has_event_counts(merged_recording)};
    TRY(add_runs(directory, options, merged_recording, &contents));
    if (err && !merged_recording->range_count && contents.has_traces)
        vtune_discard_runs(merged_recording);
    if (err && !merged_recording->reader) {
        error_destroy(vtune_open_database(database, true, merged_recording));
        if (merged_recording->range_count)
            return nullptr;
    }
    vtune_add_checksums(database, merged_recording);
    finish_raw_import(directory, contents, merged_recording);
    if (err)
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_DATABASE_UNUSABLE, database, 1,
                        "VTune's database is damaged (%s), so the raw files were read instead", err->message);
    else if (uses_database && merged_recording->range_count)
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_DATABASE_EMPTY, database, 1,
                        "VTune's database has no samples, so the raw files were read instead");
    return nullptr;
}

// Opens trace files that were passed directly. `directory` is the enclosing result directory, or nullptr.
[[nodiscard]] static struct error *open_traces(const struct raw_input *input, const char *directory,
                                               const struct read_options *options, struct recording *merged_recording)
{
    TRY(add_raw_file(input, directory, 0, options, merged_recording));
    SCOPED(memory) char *database = directory ? path_join(directory, DATABASE_PATH) : nullptr;
    if (database)
        vtune_add_checksums(database, merged_recording);
    if (!merged_recording->range_count)
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_NO_SAMPLES, merged_recording->name, 1, "%s",
                        directory && !vtune_is_sampling_configured(directory, 0) ? NO_SAMPLING_ANALYSIS_MESSAGE
                                                                                 : NO_TRACE_SAMPLES_MESSAGE);
    return nullptr;
}

struct error *vtune_open(const struct raw_input *input, const struct read_options *options, struct recording *recording)
{
    SCOPED(memory) char *directory = find_result_directory(input);
    if (directory)
        vtune_read_metadata(directory, recording);
    if (input->kind == INPUT_VTUNE_DIRECTORY)
        return open_directory(input->name, options, recording);
    if (input->kind == INPUT_VTUNE_TRACES)
        return open_traces(input, directory, options, recording);
    if (input->kind != INPUT_VTUNE_DATABASE)
        return add_raw_file(input, directory, 0, options, recording);
    TRY(vtune_open_database(input->name, true, recording));
    if (!recording->range_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_NO_SAMPLES, recording->name, 1,
                        "The database has no samples");
    return nullptr;
}
