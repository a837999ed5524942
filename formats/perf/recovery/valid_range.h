// The fast path of pass 1. Most of a file is consecutive sample and switch records. A valid range is a sequence of such
// records in which each size matches the content, the values are within the sample bounds, and another such record
// follows. These need no further validation, and only pass 2 decodes them.
#pragma once

#include "formats/duplicate_ranges.h"
#include "formats/perf/records/framing.h"
#include "formats/perf/records/sample.h"
#include "formats/perf/recovery/sample_bounds.h"

constexpr int VALID_RANGE_SIZE = 128 << 10;
constexpr uint64_t PERIOD_LIMIT = UINT64_C(1) << 56;

struct switch_counts {
    uint64_t total_count, cpu_wide_count, preemption_count;
};

typedef ARRAY(struct sample_fingerprint) sample_fingerprints;

struct valid_range {
    uint64_t start, end;         // [start, end). The record at `end` was validated as lookahead, and is not included.
    uint64_t first_record_time;  // Of its first record.
    struct sample_bounds bounds; // The initial bounds, extended by the range's records.
    uint64_t sample_count;
    struct switch_counts switches;
    size_t
        first_fingerprint; // Index of the first of `sample_count` fingerprints, whose offsets are relative to `start`.
};

// `bytes` starts at file offset `offset`. The range ends no later than the first record at or after `limit`, and may be
// empty.
struct valid_range scan_valid_range(struct perf_layout *layout, const struct sample_bounds *bounds, struct cursor bytes,
                                    uint64_t offset, uint64_t limit, sample_fingerprints *fingerprints);

// Returns the timestamp of the valid sample or switch at the start of `bytes`, or 0.
uint64_t get_valid_record_time(struct perf_layout *layout, struct cursor bytes);

static inline bool perf_record_is_switch(uint32_t type)
{
    return type == RECORD_SWITCH || type == RECORD_SWITCH_CPU_WIDE;
}

static inline void switch_counts_add(struct switch_counts *counts, const struct perf_record *record)
{
    counts->total_count++;
    counts->cpu_wide_count += record->type == RECORD_SWITCH_CPU_WIDE;
    counts->preemption_count += (record->misc & MISC_SWITCH_PREEMPTED) != 0;
}

HOT_INLINE bool are_sample_values_valid(int32_t pid, int32_t tid, int32_t cpu, uint64_t period)
{
    return perf_task_id_is_valid(pid) && perf_task_id_is_valid(tid) && period <= PERIOD_LIMIT && cpu >= -1 &&
           cpu < CPU_LIMIT;
}

// Both an event id and a CPU identify one ring buffer.
HOT_INLINE uint64_t make_buffer_key(uint64_t id, int32_t cpu)
{
    return id ^ (uint64_t)(uint32_t)(cpu + 1) << 40;
}

// Also returns DECODE_FAILED if a value is out of range.
HOT_INLINE enum sample_decode_status decode_validated_sample(const struct perf_layout *layout, uint32_t event,
                                                             struct cursor body, struct perf_sample *sample,
                                                             struct record_values *values)
{
    enum sample_decode_status decode_status = perf_sample_decode(&layout->events.items[event], body, sample);
    if (decode_status == DECODE_FAILED ||
        !are_sample_values_valid(sample->pid, sample->tid, sample->cpu, sample->period))
        return DECODE_FAILED;
    *values = (struct record_values){sample->time, sample->period, make_buffer_key(sample->id, sample->cpu), event};
    return decode_status;
}
