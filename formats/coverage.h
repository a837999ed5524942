// Which times and threads a recording's scheduler events cover. A reader reports every cause of missing records (lost
// records, corruption, truncation, overwritten buffers, late starts) as gaps, and the importer applies one rule to all.
#pragma once

#include "base/array.h"
#include "base/id_table.h"

constexpr int32_t GAP_ALL_CPUS = -1;
constexpr int32_t GAP_UNLISTED_CPU = INT32_MAX; // A CPU that has no records in the recording.

// Records of `cpu` with timestamps in (start_time, end_time) may be missing.
struct coverage_gap {
    uint64_t start_time, end_time;
    int32_t cpu;
};

struct recording_coverage {
    ARRAY(struct coverage_gap) gaps; // In any order. They may overlap.
    ID_SET(int32_t) target_tids;     // The threads that the recorder attached to; empty if it does not list them.
    uint64_t detach_time;            // 0 if the recording ends with its last record.
    bool has_undated_gaps;     // Events are missing at unknown times, so an interval needs both of its end events.
    bool includes_all_threads; // The recording is system-wide.
    bool excludes_new_threads; // Threads that the targets create are not traced.
    bool includes_all_wakeups; // The wakeup tracepoint is system-wide.
};

static inline void coverage_add_gap(struct recording_coverage *coverage, uint64_t start_time, uint64_t end_time,
                                    int32_t cpu)
{
    if (start_time < end_time)
        ARRAY_PUSH(&coverage->gaps, (struct coverage_gap){start_time, end_time, cpu});
}
