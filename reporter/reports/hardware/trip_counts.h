// Loop trip counts, from the fall-through ranges between consecutive branch stack (LBR) entries. A range that covers a
// loop header is an iteration, and also an entry if control came from outside the loop.
#pragma once

#include "reporter/reports/table_builder.h"

// Adds the value types and returns the first index, or 0 if no profile has ranges or rows are grouped by line or
// address.
uint32_t add_trip_count_value_types(struct report_context *context);
// Stores the counts in the self sums of `rows`, which must be grouped by function.
[[nodiscard]] struct error *compute_trip_counts(const struct report_context *context, uint32_t first_value_type,
                                                struct aggregate *rows);
void add_trip_count_columns(struct table_builder *builder, uint32_t first_value_type);
