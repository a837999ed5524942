// When a Windows thread was on a CPU, from the context switches in its .cs file.
#pragma once

#include "formats/vtune/trace/collection.h"

struct trace_run {
    uint64_t start_ticks, end_ticks;
    uint64_t preceding_run_ticks; // The sum of the lengths of all earlier runs.
    bool starts_block;            // A block boundary lies between the previous run and this one.
    bool follows_gap;             // Records are lost between the previous run and this one.
};

// Sorted and disjoint. Unless there is none, the last run is an empty sentinel at UINT64_MAX.
typedef ARRAY(struct trace_run) trace_runs;

void trace_runs_read(struct trace_collection *collection, struct trace_thread *thread, trace_runs *runs);
// The index of the first run that starts after `ticks`, or else of the sentinel.
size_t trace_runs_find_next(const trace_runs *runs, uint64_t ticks);
// The ticks for which the thread has run up to `ticks`.
uint64_t trace_runs_sum_ticks(const trace_runs *runs, uint64_t ticks);
