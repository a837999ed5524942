// One metric over all runs: its moments in each row and in the total, for each side. Runs are accumulated and not
// stored, so memory use depends only on the row count. A zeroed series is empty, and counts an absent row as zero.
#pragma once

#include "base/array.h"
#include "reporter/diff/statistics.h"
#include "reporter/query/profile_set.h"

struct series_row {
    struct moments sides[DIFF_SIDE_COUNT];
    uint32_t run_counts[DIFF_SIDE_COUNT];  // The runs that have the row, even if the metric has no value in it.
    uint32_t highest_run[DIFF_SIDE_COUNT]; // The index of the run with the maximum value.
};

struct series {
    ARRAY(struct series_row) rows;
    struct moments total[DIFF_SIDE_COUNT];
    double default_value; // The value in a run that lacks the row. NaN for none, as with a ratio.

    bool is_single_pair; // Two results: only sampling noise is known, and each row is tested on its own.

    // Set by series_finish.
    struct estimate *estimates; // For each row.
    struct estimate total_estimate;
};

void series_add_measurement(struct series *series, enum diff_side side, uint32_t run, uint32_t row,
                            struct measurement measurement);
void series_add_total(struct series *series, enum diff_side side, struct measurement measurement);
// Whether any row of a single pair differs significantly. Call before series_finish.
bool series_has_significant_pair(const struct series *series);
// Adds `default_value` for each run that did not have a row, and tests each difference.
void series_finish(struct series *series, size_t row_count, const size_t run_counts[DIFF_SIDE_COUNT]);
void series_release(struct series *series);
