// Converts the loss counters of pass 1 into diagnostics.
#include "formats/perf/reader.h"

#include <inttypes.h>

constexpr int LISTED_FILES_LIMIT = 1 << 16;

// Data files are numbered consecutively from 0. By default there is one for each CPU that events were opened on.
static void find_missing_files(struct perf_reader *reader, const struct raw_input *input)
{
    struct recording *recording = reader->recording;
    SCOPED(id_table) ID_SET(uint32_t) present_indexes = {};
    uint32_t expected_count = reader->has_thread_per_cpu ? reader->cpus.count : 0, file_index;
    ARRAY_EACH(path, &input->files) {
        if (input_parse_data_file_index(input, *path, &file_index) && file_index < LISTED_FILES_LIMIT) {
            ID_INTERN(&present_indexes, &file_index);
            expected_count = MAX(expected_count, file_index + 1);
        }
    }
    if (!expected_count && reader->is_directory)
        expected_count = 1;
    for (file_index = 0; file_index < expected_count; file_index++) {
        SCOPED(memory) char *path = string_format("%s%" PRIu32, input->data_file_prefix, file_index);
        if (ID_FIND(&present_indexes, &file_index) == NO_ID)
            diagnostics_add(&recording->diagnostics, DIAGNOSTIC_MISSING_FILE, path, 1,
                            "This file of the recording is missing, and its samples with it");
    }
}

static const char *get_no_samples_reason(const struct perf_reader *reader)
{
    if (reader->has_counts_only)
        return "it only counts events, as `perf stat record` does. Use `perf record` to take samples";
    if (reader->scheduler.switches.total_count)
        return "it has only switches, which the reports waits, threads and concurrency show";
    if (reader->scheduler.has_context_switch_flag && !reader->recording->last_time && !reader->is_unfinished)
        return "no thread ran or switched, so they were all blocked throughout, for a time that was not recorded";
    if (reader->has_hardware_trace)
        return "it is a hardware trace, which afterprof does not decode";
    if (!reader->layout.events.count)
        return "it ends before any event is described";
    if (reader->filtered_sample_count)
        return "the recorder's --filter rejected them all";
    if (reader->is_unfinished)
        return "the recorder was probably killed before its first flush. A smaller buffer (-m) flushes sooner";
    ARRAY_EACH(entry, &reader->recording->diagnostics.entries)
        if (entry->kind->severity == SEVERITY_LOSS)
            return "none is in the part that could be read";
    return "the program probably ended before the first one was due, or the event never occurred";
}

static bool has_diagnostic(const struct recording *recording, enum diagnostic_id id)
{
    ARRAY_EACH(entry, &recording->diagnostics.entries)
        if (entry->kind == &diagnostic_kinds[id])
            return true;
    return false;
}

static void compute_coverage(struct perf_reader *reader)
{
    struct recording *recording = reader->recording;
    bool is_truncated = reader->is_unfinished || has_diagnostic(recording, DIAGNOSTIC_TRUNCATED) ||
                        has_diagnostic(recording, DIAGNOSTIC_COMPRESSED_STREAM_BROKEN);
    perf_coverage_compute(reader, is_truncated, has_diagnostic(recording, DIAGNOSTIC_MISSING_FILE));
}

void perf_add_diagnostics(struct perf_reader *reader, const struct raw_input *input)
{
    struct diagnostics *diagnostics = &reader->recording->diagnostics;
    const char *name = reader->recording->name;
    if (input->data_file_prefix)
        find_missing_files(reader, input);
    compute_coverage(reader);
    ARRAY_EACH(raw_file, &reader->raw_files)
        raw_file_add_duplicate_diagnostics(*raw_file, reader->recording);
    // If most samples are malformed, the cause is an unknown sample field, not corruption.
    if (reader->malformed_sample_count && reader->malformed_sample_count * 2 < reader->sample_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, name, reader->malformed_sample_count,
                        "%" PRIu64 " sample%s garbled after the first fields, and may have a wrong stack",
                        reader->malformed_sample_count, reader->malformed_sample_count == 1 ? " is" : "s are");
    if (reader->filtered_sample_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_FILTERED_SAMPLES, name, reader->filtered_sample_count,
                        "The recorder's --filter rejected %" PRIu64 " sample%s", reader->filtered_sample_count,
                        get_plural_suffix(reader->filtered_sample_count));
    // LOST and LOST_SAMPLES records can count the same samples.
    uint64_t lost_count = MAX(reader->lost_record_count, reader->lost_sample_count);
    if (lost_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_LOST_SAMPLES, name, lost_count,
                        "The kernel dropped %" PRIu64 " sample%s (%.1f%%) during the recording", lost_count,
                        get_plural_suffix(lost_count),
                        100.0 * (double)lost_count / ((double)lost_count + (double)reader->sample_count));
    if (reader->throttle_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_THROTTLED, name, reader->throttle_count,
                        "The kernel paused sampling %" PRIu64 " time%s because it took too long",
                        reader->throttle_count, get_plural_suffix(reader->throttle_count));
    if (reader->layout.dropped_event_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_UNKNOWN_EVENT, name, reader->layout.dropped_event_count,
                        "%" PRIu64 " events past the limit of %d were left out", reader->layout.dropped_event_count,
                        PERF_EVENT_LIMIT);
    if (reader->unknown_id_sample_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_UNKNOWN_EVENT, name, reader->unknown_id_sample_count,
                        "%" PRIu64 " sample%s could not be read, since no described event has their id",
                        reader->unknown_id_sample_count, get_plural_suffix(reader->unknown_id_sample_count));
    if (reader->unknown_record_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_UNKNOWN_RECORDS, name, reader->unknown_record_count,
                        "Skipped %" PRIu64 " record%s of unknown type, the first of type %" PRIu32,
                        reader->unknown_record_count, get_plural_suffix(reader->unknown_record_count),
                        reader->first_unknown_type);
    if (reader->map_timeout_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_MAPPINGS_INCOMPLETE, name, reader->map_timeout_count,
                        "The recorder gave up listing the mappings of a process, so samples may lack a module");
    if (reader->recording->sample_order == ORDER_UNKNOWN)
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_TIMES, name, reader->sample_count,
                        "The samples have no times, so each counts under the last name of its process, and addresses "
                        "that held different code in turn stay unnamed");
    if (!reader->sample_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_NO_SAMPLES, name, 0, "The recording has no samples: %s",
                        get_no_samples_reason(reader));
    if (reader->has_hardware_trace)
        diagnostics_add(diagnostics, DIAGNOSTIC_HARDWARE_TRACE, name, 1,
                        "The hardware trace in this recording is not decoded");
}
