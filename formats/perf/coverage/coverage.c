// Fills in a recording's coverage from its events' attributes, its command line and its ring buffers.
#include "formats/perf/coverage/record_options.h"
#include "formats/perf/reader.h"

constexpr uint64_t DEFAULT_BUFFER_SIZE = 512 << 10;
// How late perf may act on the timers of -D.
constexpr uint64_t TIMER_MARGIN_NS = 20000000;

#define ADD_INEXACT_NOTE(recording, ...) \
    diagnostics_add(&(recording)->diagnostics, DIAGNOSTIC_WAITS_INEXACT, (recording)->name, 1, __VA_ARGS__)

static uint32_t find_event(const struct perf_reader *reader, enum scheduler_role role)
{
    for (uint32_t i = 0; i < reader->layout.events.count; i++)
        if (reader->scheduler.events[i].role == role)
            return i;
    return NO_ID;
}

static bool is_system_wide(struct perf_reader *reader, uint32_t event)
{
    for (uint32_t i = 0; i < reader->cpu_wide_ids.count; i++)
        if (perf_layout_get_event_by_id(&reader->layout, reader->cpu_wide_ids.rows[i]) == event)
            return true;
    return false;
}

// The kernel ignores a tracepoint's fixed period if its samples have SAMPLE_PERIOD.
static bool is_subsampled(const struct perf_event *event)
{
    return perf_event_has_flag(event, ATTR_FREQUENCY) || (event->period > 1 && !(event->sample_type & SAMPLE_PERIOD));
}

static void describe_scope(struct perf_reader *reader, uint32_t switch_event)
{
    struct recording *recording = reader->recording;
    struct recording_coverage *coverage = &recording->coverage;
    uint32_t wakeup_event = find_event(reader, SCHED_ROLE_WAKING);
    coverage->includes_all_wakeups = wakeup_event != NO_ID && is_system_wide(reader, wakeup_event) &&
                                     !is_subsampled(&reader->layout.events.items[wakeup_event]);
    coverage->includes_all_threads =
        switch_event == NO_ID ? reader->scheduler.switches.cpu_wide_count > 0 : is_system_wide(reader, switch_event);
    coverage->excludes_new_threads = coverage->target_tids.count > 0;
    ARRAY_EACH(event, &reader->layout.events)
        coverage->excludes_new_threads &= !perf_event_has_flag(event, ATTR_INHERIT);
    if (switch_event == NO_ID)
        return;
    // Per task, sched_switch shows a switch-in only if the previous thread is traced too.
    coverage->has_undated_gaps =
        !coverage->includes_all_threads && (reader->stream_log.has_indexed_events || coverage->target_tids.count);
    if (is_subsampled(&reader->layout.events.items[switch_event])) {
        coverage_add_gap(coverage, 0, UINT64_MAX, GAP_ALL_CPUS);
        ADD_INEXACT_NOTE(recording, "sched:sched_switch was sampled at the rate of -F or -c, so switches are missing; "
                                    "record it as sched:sched_switch/period=1/");
    }
}

// The ranges of -D count from the start of the workload, which lies between the first record and the first sample.
static void add_disabled_ranges(struct recording *recording, const struct perf_record_options *options,
                                uint64_t first_sample_time)
{
    const struct time_range *ranges = options->enabled_ranges.items;
    size_t count = options->enabled_ranges.count;
    uint64_t latest_origin = first_sample_time - MIN(first_sample_time, ranges[0].start_ns);
    uint64_t earliest_origin = MIN(recording->first_time, latest_origin);
    earliest_origin -= MIN(earliest_origin, TIMER_MARGIN_NS);
    for (size_t i = 0; i < count; i++)
        coverage_add_gap(&recording->coverage, earliest_origin + ranges[i].end_ns,
                         i + 1 < count ? latest_origin + ranges[i + 1].start_ns + TIMER_MARGIN_NS : UINT64_MAX,
                         GAP_ALL_CPUS);
}

static void add_buffer_gaps(struct perf_reader *reader, const struct perf_record_options *options,
                            uint32_t switch_event, bool is_truncated)
{
    struct recording *recording = reader->recording;
    struct ring_buffer_scan_options scan_options = {options->buffer_size, NO_ID, is_truncated};
    if (!options->buffer_size && recording->command_line && recording->collector)
        scan_options.buffer_size = DEFAULT_BUFFER_SIZE;
    // Switch records start with the task records, but a tracepoint is enabled later unless an exec enables it.
    if (switch_event != NO_ID && !perf_event_has_flag(&reader->layout.events.items[switch_event], ATTR_ENABLE_ON_EXEC))
        scan_options.late_event = switch_event;
    uint64_t first_switch_time = ring_buffers_add_gaps(reader, scan_options);
    if (scan_options.late_event == NO_ID)
        return;
    coverage_add_gap(&recording->coverage, 0, first_switch_time ? first_switch_time : UINT64_MAX, GAP_ALL_CPUS);
    if (options->enabled_ranges.count)
        add_disabled_ranges(recording, options, first_switch_time);
}

// Whether a traced thread is still alive at the last record. If not, perf ended with the last exit.
static bool has_surviving_target(struct perf_reader *reader)
{
    struct recording_coverage *coverage = &reader->recording->coverage;
    for (uint32_t i = 0; i < coverage->target_tids.count; i++)
        if (ID_FIND(&reader->exited_tids, &coverage->target_tids.rows[i]) == NO_ID)
            return true;
    return !coverage->target_tids.count && !reader->exited_tids.count;
}

// Returns the latest possible time of the detach according to the dates of an original file, or 0 for a copy.
static uint64_t estimate_detach_from_file(const struct perf_reader *reader)
{
    constexpr uint64_t MIN_RECORDING_NS = 500000000; // A file that was written faster is taken to be a copy.
    constexpr uint64_t MAX_STARTUP_NS = 5000000000;  // From creating the file to taking the reference time.
    const struct recording *recording = reader->recording;
    uint64_t created_ns = (uint64_t)recording->file_created_ns, modified_ns = (uint64_t)recording->file_modified_ns;
    uint64_t start_ns =
        reader->reference_time ? recording->first_time + (uint64_t)recording->clock_offset_ns : created_ns;
    bool is_original = created_ns && created_ns <= start_ns && start_ns < modified_ns && !reader->has_switch_output;
    is_original &=
        reader->reference_time ? start_ns - created_ns <= MAX_STARTUP_NS : modified_ns - created_ns >= MIN_RECORDING_NS;
    return is_original ? recording->first_time + (modified_ns - start_ns) : 0;
}

// An idle process writes no records, so under -p the recording can be much longer than its records show.
static void extend_to_attach_and_detach(struct perf_reader *reader, const struct perf_record_options *options)
{
    constexpr uint64_t NEGLIGIBLE_DIVISOR = 100;
    struct recording *recording = reader->recording;
    uint64_t recorded_ns = recording->last_time - recording->first_time, end_time = recording->last_time;
    uint64_t attach_time = reader->reference_time && !reader->has_switch_output
                               ? MIN(reader->reference_time, recording->first_time)
                               : recording->first_time;
    bool ends_with_detach = has_surviving_target(reader) && !reader->has_switch_output;
    bool has_duration = ends_with_detach && options->sleep_ns;
    uint64_t duration_ns = options->sleep_ns;
    if (has_duration) {
        // perf also ends on a signal, before the workload does.
        uint64_t latest_time = estimate_detach_from_file(reader);
        if (latest_time > recording->last_time)
            duration_ns = MIN(duration_ns, latest_time - attach_time);
        end_time = MAX(end_time, attach_time + duration_ns);
        attach_time = MIN(recording->first_time, end_time - duration_ns);
    }
    recording->first_time = attach_time;
    // Without the reference time, a file that was copied over an older one would pass for a long recording.
    if (ends_with_detach && !has_duration && reader->reference_time) {
        end_time = MAX(end_time, estimate_detach_from_file(reader));
        coverage_add_gap(&recording->coverage, recording->last_time, end_time, GAP_ALL_CPUS);
    }
    recording->coverage.detach_time = end_time;
    recording->elapsed_ns = end_time - attach_time;
    if (!has_duration && (ends_with_detach || !reader->reference_time))
        ADD_INEXACT_NOTE(
            recording,
            "perf does not record when it attached and detached, so waits before the first record and "
            "after the last record may be missing; -k mono and the command `sleep SECONDS` give the duration");
    else if (!reader->reference_time &&
             recording->elapsed_ns - recorded_ns > recording->elapsed_ns / NEGLIGIBLE_DIVISOR)
        ADD_INEXACT_NOTE(recording,
                         "%.3f s of the duration lie before the first record or after the last record, and are "
                         "counted after it; -k mono records when perf attached",
                         (double)(recording->elapsed_ns - recorded_ns) / NANOSECONDS_PER_SECOND);
}

void perf_coverage_set_idle_time(struct perf_reader *reader)
{
    SCOPED_VALUE(perf_record_options)
    struct perf_record_options options = perf_record_options_parse(reader->recording->command_line);
    bool has_switch_event = false;
    ARRAY_EACH(event, &reader->layout.events)
        has_switch_event |= perf_event_has_flag(event, ATTR_CONTEXT_SWITCH);
    if (has_switch_event && options.is_attached && options.sleep_ns && !reader->recording->last_time &&
        !reader->sample_count && !reader->scheduler.switches.total_count)
        recording_extend_time_range(reader->recording, MAX(reader->reference_time, 1));
}

void perf_coverage_compute(struct perf_reader *reader, bool is_truncated, bool has_missing_file)
{
    struct recording *recording = reader->recording;
    if (recording->state_source <= STATES_FROM_WAITS)
        return;
    SCOPED_VALUE(perf_record_options)
    struct perf_record_options options = perf_record_options_parse(recording->command_line);
    uint32_t switch_event = find_event(reader, SCHED_ROLE_SWITCH);
    describe_scope(reader, switch_event);
    add_buffer_gaps(reader, &options, switch_event, is_truncated);
    if (has_missing_file || (reader->cpus.count && reader->cpus.count < recording->cpu_count)) {
        coverage_add_gap(&recording->coverage, 0, UINT64_MAX, GAP_UNLISTED_CPU);
        ADD_INEXACT_NOTE(recording,
                         "The records of some CPUs are absent, and a thread may have run on those, so its time off "
                         "the recorded CPUs is unknown");
    }
    if (options.has_control) {
        recording->coverage.has_undated_gaps = true;
        ADD_INEXACT_NOTE(recording,
                         "perf does not record when --control disabled the events, so a pause can count as the state "
                         "that a thread had before it");
    } else if (options.is_attached && !is_truncated && recording->state_source == STATES_FROM_ALL_SWITCHES &&
               !reader->is_android) {
        extend_to_attach_and_detach(reader, &options);
    }
}
