// Statistics over repeated runs. Each run's flat report is built as for a single result and its cells are added to
// series, so all groupings and metrics of flat reports are supported. No pointer into a run is retained.
#pragma once

#include "reporter/diff/profile_diff.h"
#include "reporter/diff/run.h"
#include "reporter/reports/report_context.h"
#include "reporter/reports/table/table.h"

struct run_metric {
    struct column column; // As a single result has it.
    struct series series;
    bool is_additive; // Rows can be summed; false for ratios and inclusive metrics.
    // An event without samples has no column in a run. The metric therefore counts in every run with the same `events`
    // as the first run that had it, and in other runs only if they have its column.
    const char *events;
    size_t other_run_counts[DIFF_SIDE_COUNT];
};

struct run_statistics {
    struct profile_diff *diff; // Borrowed. It defines the row ids.
    ARRAY(struct run_metric) metrics;
    struct table labels; // The columns that are no metrics.
};

// `context` contains only this run, with its value types selected. Sets the run's total or, if its metric differs from
// that of earlier runs, its `failure`. `index` is the run's index in its list.
[[nodiscard]] struct error *run_statistics_add(struct run_statistics *run_statistics,
                                               const struct report_context *context, bool is_per_event, struct run *run,
                                               uint32_t index);
// Call it after all runs are added.
void run_statistics_close(struct run_statistics *run_statistics, const run_list *runs);
// run_table.c. The table points into the run_statistics.
[[nodiscard]] struct error *run_statistics_fill(const struct run_statistics *run_statistics,
                                                const struct report_options *options, struct table *table);
void run_statistics_release(struct run_statistics *run_statistics);
