// The intervals that hold a thread's summed waits. `perf record --off-cpu` gives those waits no timestamps, so the
// import subtracts their total from the thread's earliest unknown time, and stores no sample for that time. A time
// filter excludes the summed waits, so it needs these intervals back as unknown time.
#pragma once

#include "reporter/query/events/measure.h"

struct state_sample {
    uint64_t time_ns, length_ns;
    uint32_t total;
    uint32_t chunk_index, position; // Of the stored sample that it is, or that it precedes.
};

typedef ARRAY(struct state_sample) state_samples;

bool profile_has_summed_waits(const struct profile *profile);
// `samples` are all timed waits and unknown intervals of the profile, and are reordered. Returns the missing intervals,
// sorted by chunk_index. Each has the total and the position of its thread's first unknown interval.
state_samples summed_waits_find_intervals(const struct profile *profile, state_samples *samples);
