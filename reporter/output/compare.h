// Runs a comparison for a report. Its messages contain row names, which are shortened as in all other output.
#pragma once

#include "reporter/diff/comparison.h"
#include "reporter/diff/diff_summary.h"
#include "reporter/reports/report_context.h"

// Returns a comparison without runs.
struct comparison create_comparison(void);
// Compares the two profiles of `context`, and evaluates the gate of its options.
[[nodiscard]] struct error *compare_profiles(const struct report_context *context, struct comparison *comparison);
// Prints nothing. `summary` stays empty unless `context` has two profiles and a metric.
[[nodiscard]] struct error *summarize_diff(const struct report_context *context, struct diff_summary *summary);
