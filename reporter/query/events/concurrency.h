// Counts how many time intervals overlap at each point in time.
#pragma once

#include "base/array.h"

// A zeroed struct is empty.
struct concurrency {
    ARRAY(uint64_t) starts, ends;
};

// The duration in nanoseconds, indexed by the number of overlapping intervals.
typedef ARRAY(uint64_t) concurrency_histogram;

void concurrency_add_interval(struct concurrency *concurrency, uint64_t start_ns, uint64_t length_ns);
// Call after the last interval is added, and before the functions below.
void concurrency_sort_intervals(struct concurrency *concurrency);
size_t concurrency_get_level(const struct concurrency *concurrency, uint64_t time_ns);
// Adds the time from `from_ns` to the later of `to_ns` and the last interval's end. No interval may start before
// `from_ns`.
void concurrency_accumulate_histogram(const struct concurrency *concurrency, uint64_t from_ns, uint64_t to_ns,
                                      concurrency_histogram *histogram);
void concurrency_release(struct concurrency *concurrency);
