// An index of the time ranges that the recording did not cover, by CPU. Read-only once built.
#pragma once

#include "formats/coverage.h"

// Sorted by time, and disjoint.
typedef ARRAY(struct coverage_gap) gap_list;

// A zeroed one has no gaps.
struct gap_index {
    gap_list any_cpu, all_cpus;
    ARRAY(gap_list) by_cpu;
    uint64_t last_end_time;
};

// From the start of the first gap in a range to the end of the last, clamped to the range.
struct gap_extent {
    uint64_t start_time, end_time;
    bool exists;
};

void gap_index_build(struct gap_index *index, const struct recording_coverage *coverage);
// A negative `cpu` matches the gaps of every CPU.
struct gap_extent gap_index_find(const struct gap_index *index, int32_t cpu, uint64_t start_time, uint64_t end_time);
void gap_index_release(struct gap_index *index);
