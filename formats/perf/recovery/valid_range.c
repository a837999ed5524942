#include "formats/perf/recovery/valid_range.h"

#include "formats/perf/records/fast_path.h"

HOT_INLINE bool is_valid_sample(struct perf_layout *layout, struct cursor body, struct record_values *values,
                                uint64_t *ip)
{
    uint32_t event = perf_layout_get_sample_event(layout, body);
    struct perf_sample sample;
    if (event == NO_ID || decode_validated_sample(layout, event, body, &sample, values) != DECODE_EXACT)
        return false;
    *ip = sample.ip;
    return true;
}

// Returns 0 unless `record` is a valid switch.
HOT_INLINE uint64_t get_switch_time(struct perf_layout *layout, struct perf_record record)
{
    uint64_t time = perf_layout_split_sample_id(layout, &record.body).time;
    bool is_empty =
        record.type == RECORD_SWITCH && !cursor_get_remaining(&record.body) && !(record.misc & MISC_UNUSED_MASK);
    return is_empty || perf_record_has_valid_content(&(struct perf_record){record.type, record.misc, record.body})
               ? time
               : 0;
}

struct validated_record {
    struct record_values values;
    uint64_t ip;
    size_t size; // 0 if the record is invalid.
    uint32_t type;
    uint16_t misc;
};

HOT_INLINE struct validated_record validate_record(struct perf_layout *layout, struct cursor bytes)
{
    struct perf_record record;
    struct validated_record record_info = {.size = perf_record_peek(bytes, &record)};
    bool is_valid = record_info.size == cursor_get_remaining(&record.body) + RECORD_HEADER_SIZE;
    record_info.type = record.type;
    record_info.misc = record.misc;
    if (record.type == RECORD_SAMPLE)
        is_valid = is_valid && is_valid_sample(layout, record.body, &record_info.values, &record_info.ip);
    else
        is_valid = is_valid && perf_record_is_switch(record.type) &&
                   (record_info.values.time = get_switch_time(layout, record));
    record_info.size = is_valid ? record_info.size : 0;
    return record_info;
}

uint64_t get_valid_record_time(struct perf_layout *layout, struct cursor bytes)
{
    struct validated_record record_info = validate_record(layout, bytes);
    return record_info.size ? record_info.values.time : 0;
}

struct switch_stats {
    struct switch_counts counts;
    uint64_t min_time, max_time, last_time;
    size_t end;
};

// Switches count only if a sample follows them, so the statistics from before the last run of switches are retained
// too.
struct switch_scan {
    struct perf_layout *layout;
    const uint8_t *start, *end;
    size_t limit;
    struct time_bounds time_bounds;
    struct fast_switch_layout cached_layout;
    struct switch_stats stats_buffers[2];
    size_t run_count;
};

// Returns the offset after the fast-path switches at `offset`.
OUT_OF_LINE size_t scan_switches(struct switch_scan *scan, size_t offset)
{
    const struct switch_stats *previous_stats = &scan->stats_buffers[scan->run_count % 2];
    struct switch_stats stats = {{previous_stats->counts.total_count, previous_stats->counts.cpu_wide_count,
                                  previous_stats->counts.preemption_count},
                                 previous_stats->min_time,
                                 previous_stats->max_time,
                                 .end = offset};
    for (struct fast_switch record_info;
         stats.end < scan->limit &&
         fast_switch_decode(scan->layout, &scan->cached_layout, scan->start + stats.end, scan->end, &record_info);
         stats.end += record_info.size) {
        uint64_t time = record_info.sample_id.time;
        if (!time || time < scan->time_bounds.min_time || time > scan->time_bounds.max_time ||
            (record_info.misc & MISC_UNUSED_MASK))
            break;
        switch_counts_add(&stats.counts, &(struct perf_record){RECORD_SWITCH, record_info.misc});
        stats.min_time = MIN(stats.min_time, time);
        stats.max_time = MAX(stats.max_time, time);
        stats.last_time = time;
    }
    if (stats.end > offset)
        scan->stats_buffers[++scan->run_count % 2] = stats;
    return stats.end;
}

// Accepts the fast-path records that start within `limit` bytes, except for the last sample, which is only lookahead.
// Returns the number of accepted samples. The fingerprint after theirs has the offset at which the scan stopped.
static size_t scan_fast_samples(struct perf_layout *layout, struct valid_range *range, const struct cursor *bytes,
                                size_t limit, struct sample_fingerprint *restrict fingerprints)
{
    const uint8_t *start = bytes->next, *end = bytes->end;
    struct sample_bounds *bounds = &range->bounds;
    const struct time_bounds time_bounds = sample_bounds_get_time_bounds(bounds, TIME_TOLERANCE_NS);
    struct switch_scan switches = {layout, start, end, limit, time_bounds, .stats_buffers = {{.min_time = UINT64_MAX}}};
    struct fast_sample_layout cached_layout = NO_FAST_SAMPLE_LAYOUT;
    uint64_t last_buffer_key = 0, buffer_key = 0;
    size_t count = 0;
    for (size_t offset = 0; offset < limit;) {
        struct fast_sample record_info;
        if (!fast_sample_decode(layout, &cached_layout, start + offset, end, &record_info)) {
            size_t next_offset = scan_switches(&switches, offset);
            if (next_offset == offset)
                break;
            offset = next_offset;
            continue;
        }
        if (!are_sample_values_valid(record_info.pid, record_info.tid, record_info.cpu, record_info.period) ||
            !record_info.time || record_info.time < time_bounds.min_time || record_info.time > time_bounds.max_time ||
            !sample_bounds_contains_period(bounds, record_info.event, record_info.period))
            break;
        fingerprints[count++] =
            (struct sample_fingerprint){record_info.time, record_info.ip, (uint32_t)offset, (uint32_t)record_info.size};
        last_buffer_key = buffer_key;
        buffer_key = make_buffer_key(record_info.id, record_info.cpu);
        offset += record_info.size;
    }
    if (count < 2) {
        fingerprints->offset = 0;
        return 0;
    }
    size_t stop_offset = fingerprints[--count].offset;
    bool ends_in_switches = switches.stats_buffers[switches.run_count % 2].end > stop_offset;
    struct switch_stats stats = switches.stats_buffers[(switches.run_count - ends_in_switches) % 2];
    for (size_t i = 0; i < count; i++) {
        stats.min_time = MIN(stats.min_time, fingerprints[i].time);
        stats.max_time = MAX(stats.max_time, fingerprints[i].time);
    }
    sample_bounds_add_time(bounds, stats.min_time);
    sample_bounds_add_time(bounds, stats.max_time);
    bounds->recent_time = stats.end == stop_offset ? stats.last_time : fingerprints[count - 1].time;
    bounds->sample_count += count;
    bounds->last_buffer_key = last_buffer_key;
    range->switches = stats.counts;
    return count;
}

struct valid_range scan_valid_range(struct perf_layout *layout, const struct sample_bounds *initial_bounds,
                                    struct cursor bytes, uint64_t offset, uint64_t limit,
                                    sample_fingerprints *fingerprints)
{
    struct valid_range range = {.start = offset,
                                .first_record_time = get_valid_record_time(layout, bytes),
                                .first_fingerprint = fingerprints->count};
    range.bounds = *initial_bounds;
    ARRAY_RESERVE(fingerprints, fingerprints->count + (limit - offset) / RECORD_HEADER_SIZE + 1);
    struct sample_fingerprint *first_fingerprint = fingerprints->items + fingerprints->count,
                              *fingerprint = first_fingerprint;
    fingerprint += scan_fast_samples(layout, &range, &bytes, limit - offset, fingerprint);
    offset += fingerprint->offset;
    cursor_skip(&bytes, fingerprint->offset);
    struct sample_bounds bounds = range.bounds; // A copy can stay in registers.
    for (struct validated_record pending_record = {}; offset < limit;) {
        struct validated_record record_info = validate_record(layout, bytes);
        if (!record_info.size || !sample_bounds_contains_values(&bounds, record_info.values))
            break;
        if (pending_record.type == RECORD_SAMPLE) {
            sample_bounds_add_in_range_sample(&bounds, pending_record.values);
            *fingerprint++ =
                (struct sample_fingerprint){pending_record.values.time, pending_record.ip,
                                            (uint32_t)(offset - range.start), (uint32_t)pending_record.size};
        } else if (pending_record.size) {
            sample_bounds_add_time(&bounds, pending_record.values.time);
            switch_counts_add(&range.switches, &(struct perf_record){pending_record.type, pending_record.misc});
        }
        offset += pending_record.size;
        pending_record = record_info;
        cursor_skip(&bytes, record_info.size);
    }
    range.end = offset;
    range.bounds = bounds;
    range.sample_count = (uint64_t)(fingerprint - first_fingerprint);
    fingerprints->count += range.sample_count;
    return range;
}
