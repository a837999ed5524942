// Finds the runs whose total, or one of whose rows, is an outlier among the runs of their side.
#pragma once

#include "reporter/diff/comparability.h"
#include "reporter/diff/profile_diff.h"

// `diff` must be finished. `grouping` is the grouping of its rows.
void find_outliers(const run_list *runs, const struct profile_diff *diff, const struct grouping_list *grouping,
                   struct diff_findings *findings);
