// The comparison of two sets of runs. Two results are the case of one run per side:
//
//     for each run: run_compute_identity, run_inspect_selection, profile_diff_add_run
//     comparison_finish: statistics, comparability, outliers, the gate
//
// It prints nothing. A zeroed comparison is empty.
#pragma once

#include "reporter/diff/gate.h"

struct comparison {
    run_list runs;
    struct profile_diff diff;
    struct diff_findings findings;
    struct gate gate;
    struct string_pool strings; // Owns the strings of `runs`.
};

// Sets only the runs and the findings, for output that has no diff summary.
void comparison_check_results(struct comparison *comparison, const struct diff_input *input);
// Compares the two profiles of `input`, whose flat aggregate is `rows`. `gate_percent` is negative if there is no gate.
[[nodiscard]] struct error *comparison_compare_results(struct comparison *comparison, const struct diff_input *input,
                                                       const struct aggregate *rows, double gate_percent);
// Call after all runs are added. If only one side has runs, it produces findings but does not evaluate the gate.
void comparison_finish(struct comparison *comparison, const struct grouping_list *grouping, double gate_percent);
void comparison_release(struct comparison *comparison);
