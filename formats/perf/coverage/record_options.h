// The options of `perf record` that decide which time a recording covers, parsed from its stored command line. No
// other part of a perf.data file has them.
#pragma once

#include "base/array.h"

struct time_range {
    uint64_t start_ns, end_ns;
};

struct perf_record_options {
    bool is_attached;                        // -p, -t or -u
    bool has_control;                        // --control
    ARRAY(struct time_range) enabled_ranges; // -D 10-20,30-40, relative to the start of the workload.
    uint64_t buffer_size;                    // -m, in bytes; 0 if absent.
    uint64_t sleep_ns;                       // The duration of a workload `sleep N`; otherwise 0.
};

// `command_line` may be nullptr.
struct perf_record_options perf_record_options_parse(const char *command_line);
void perf_record_options_release(struct perf_record_options *options);
