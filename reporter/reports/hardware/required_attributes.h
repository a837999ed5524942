// Checks that the profiles have the attribute that a hardware report requires, and hides empty columns.
#pragma once

#include "reporter/reports/table_builder.h"

// Fails unless each side has an input with `attribute`, and warns about inputs without it. `data_description` names
// such samples in messages, and `options` are the perf record options that record them.
[[nodiscard]] struct error *require_attribute(const struct report_context *context, const char *attribute,
                                              const char *data_description, const char *options);
// Returns COLUMN_HIDDEN for human-readable formats, and 0 for machine-readable ones, whose columns must be stable.
unsigned get_text_hidden_flag(const struct table_builder *builder);
// Returns the flags that hide a column in human-readable formats if `create_value_type` has no samples.
unsigned get_empty_column_flags(const struct table_builder *builder, uint32_t value_type);
bool has_value_type_samples(const struct table_builder *builder, uint32_t value_type);
// In a comparison, marks the per-side metric columns added so far as optional, so that a narrow terminal retains the
// differences.
void prioritize_difference_columns(struct table_builder *builder);
