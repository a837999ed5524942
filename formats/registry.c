#include "formats/registry.h"

#include "formats/perf/perf.h"
#include "formats/vtune/trace/trace.h"
#include "formats/vtune/vtune.h"

constexpr int SQLITE_APPLICATION_ID_OFFSET = 68;

static bool is_database(const struct strbuf *file_prefix)
{
    return string_equals(strbuf_get_string(file_prefix), "SQLite format 3") &&
           file_prefix->length > SQLITE_APPLICATION_ID_OFFSET;
}

// VTune sets no application id.
static bool is_vtune_database(const char *, const struct strbuf *file_prefix)
{
    return is_database(file_prefix) && !file_prefix->bytes[SQLITE_APPLICATION_ID_OFFSET];
}

static bool is_result(const char *path, const struct strbuf *file_prefix)
{
    return is_database(file_prefix) && !is_vtune_database(path, file_prefix);
}

// Driverless VTune records through perf, and stores the event definitions next to the recording.
[[nodiscard]] static struct error *open_perf(const struct raw_input *input, const struct read_options *options,
                                             struct recording *recording)
{
    return (vtune_is_driverless(input) ? vtune_open : perf_open)(input, options, recording);
}

static bool is_standalone_perf(const struct raw_input *input)
{
    return !vtune_is_driverless(input);
}

static bool is_trace_or_result_file(const struct raw_input *input, const char *path)
{
    return trace_is_file_of_input(input, path) || vtune_contains_file(input, path);
}

// A stream can be read only once, so its format is detected from the spool.
[[nodiscard]] static struct error *open_stream(const struct raw_input *input, const struct read_options *options,
                                               struct recording *recording)
{
    SCOPED(raw_file) struct raw_file *spool = nullptr;
    SCOPED_STRBUF(file_prefix);
    enum input_kind kind;
    TRY(raw_file_open(input->files.items[0], options->temp_dir, recording, &spool));
    raw_file_load_range(spool, 0, INPUT_PEEK_SIZE, &file_prefix);
    const struct input_format *format =
        registry_get_format(registry_detect_file("", &file_prefix, &kind) ? kind : FALLBACK_INPUT_KIND);
    if (!format->open_stream)
        return error_new("%s is a %s, which cannot be read from a stream; pass its path instead", recording->name,
                         format->description);
    return format->open_stream(TAKE(spool), options, recording);
}

static const struct input_format formats[] = {
    [INPUT_PERF] = {.description = "perf recording",
                    .is_self_contained = true,
                    .matches_file = perf_is_recording,
                    .matches_name = perf_has_recording_name,
                    .matches_damaged_file = perf_is_likely_corrupt_recording,
                    .add_directory = perf_add_directory,
                    .add_files = perf_add_data_files,
                    .owns_file = perf_is_file_of_input,
                    .merge_inputs = perf_merge_series,
                    .open = open_perf,
                    .open_stream = perf_open_stream,
                    .reads_file = vtune_contains_file,
                    .has_file_fingerprint = is_standalone_perf},
    [INPUT_VTUNE_DIRECTORY] = {.description = "VTune result directory",
                               .is_directory = true,
                               .matches_directory = vtune_is_result_directory,
                               .matches_marker = vtune_is_marker,
                               .open = vtune_open,
                               .reads_file = vtune_contains_file,
                               .list_archived_files = vtune_list_files,
                               .list_data_files = vtune_list_data_files},
    [INPUT_VTUNE_SAMPLES] = {.description = "VTune sample file",
                             .matches_file = vtune_is_sample_file,
                             .owns_file = vtune_is_file_of_input,
                             .open = vtune_open,
                             .reads_file = vtune_contains_file},
    [INPUT_VTUNE_TRACES] = {.description = "VTune trace",
                            .matches_file = trace_is_collection_file,
                            .owns_file = trace_is_file_of_input,
                            .open = vtune_open,
                            .reads_file = is_trace_or_result_file,
                            .list_archived_files = trace_list_files},
    [INPUT_VTUNE_DATABASE] = {.description = "VTune database",
                              .is_derived = true,
                              .matches_file = is_vtune_database,
                              .open = vtune_open,
                              .reads_file = vtune_contains_file},
    [INPUT_RESULT] = {.description = "result", .is_derived = true, .matches_file = is_result},
    [INPUT_STREAM] = {.description = "stream", .is_self_contained = true, .open = open_stream},
};

const struct input_format *registry_get_format(enum input_kind kind)
{
    return &formats[kind];
}

bool registry_detect_file(const char *path, const struct strbuf *file_prefix, enum input_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(formats); ++*kind)
        if (formats[*kind].matches_file && formats[*kind].matches_file(path, file_prefix))
            return true;
    return false;
}

bool registry_detect_directory(const char *directory, enum input_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(formats); ++*kind)
        if (formats[*kind].matches_directory && formats[*kind].matches_directory(directory))
            return true;
    return false;
}

bool registry_detect_marker(const struct strbuf *file_prefix, enum input_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(formats); ++*kind)
        if (formats[*kind].matches_marker && formats[*kind].matches_marker(file_prefix))
            return true;
    return false;
}

bool registry_detect_damaged_file(const char *path, enum input_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(formats); ++*kind)
        if (formats[*kind].matches_damaged_file && formats[*kind].matches_damaged_file(path))
            return true;
    return false;
}

bool registry_matches_name(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].matches_name && formats[i].matches_name(path))
            return true;
    return false;
}

void registry_add_input(struct input_list *input_list, enum input_kind kind, const char *path,
                        const struct strbuf *file_prefix)
{
    struct raw_input *input = input_list_append_input(input_list, kind, path);
    if (formats[kind].add_files)
        formats[kind].add_files(input_list, input, file_prefix);
}

bool registry_add_directory(struct input_list *input_list, const char *directory)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].add_directory && formats[i].add_directory(input_list, directory))
            return true;
    return false;
}

bool registry_is_file_of_input(const struct raw_input *input, const char *path)
{
    return formats[input->kind].owns_file && formats[input->kind].owns_file(input, path);
}

void registry_merge_inputs(struct input_list *input_list, const char *temp_dir)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].merge_inputs)
            formats[i].merge_inputs(input_list, temp_dir);
}
