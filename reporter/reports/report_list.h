// Every report, in the order of -help.
#pragma once

#include "reporter/reports/report_type.h"

// clang-format off
#define REPORT_LIST(X) \
    X(hotspots_report) \
    X(summary_report) \
    X(top_down_report) \
    X(bottom_up_report) \
    X(callstacks_report) \
    X(gprof_report) \
    X(loops_report) \
    X(timeline_report) \
    X(samples_report) \
    X(waits_report) \
    X(threads_report) \
    X(concurrency_report) \
    X(hw_events_report) \
    X(microarchitecture_report) \
    X(branches_report) \
    X(memory_report) \
    X(modules_report) \
    X(diagnostics_report)
// clang-format on

#define DECLARE_REPORT_TYPE(descriptor) extern const struct report_type descriptor;
REPORT_LIST(DECLARE_REPORT_TYPE)

extern const struct report_type *const report_types[];
extern const size_t report_type_count;
