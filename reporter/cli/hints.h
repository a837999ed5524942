// Warnings for a report that is correct, but probably not the one that the user intended.
#pragma once

#include "reporter/reports/report_context.h"

// For each pattern of -filter, -hide and -root that matches nothing, lists similar values.
void warn_about_unmatched_patterns(const struct report_context *context);
// Warns if at least TRUNCATED_PERCENT_THRESHOLD percent of the stacks are truncated. Requires the code tables.
void warn_about_truncated_stacks(const struct report_context *context, enum diff_side side);
