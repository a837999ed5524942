// The state of one report: its options, and the profiles, subset and value types derived from them. The query layer
// prints nothing, so its warnings are logged here.
#pragma once

#include "base/cli/console.h"
#include "reporter/diff/diff_input.h"
#include "reporter/reports/formulas.h"
#include "reporter/reports/report_options.h"

enum value_type_choice {
    VALUE_TYPES_PRIMARY,  // CPU time, or the fallback event.
    VALUE_TYPES_WITH_CPI, // Also instructions and CPI, if both events were sampled.
    VALUE_TYPES_PER_EVENT,
    VALUE_TYPES_CUSTOM, // The report adds its own value types.
};

struct report_context {
    const struct report_options *options;
    struct console *console;
    enum measure measure;
    struct grouping_list grouping;
    const struct grouping_registry *registry;
    conditions conditions, hide_conditions, root_conditions;
    conditions row_filters; // With -inclusive, code filters select rows, since a row includes its callees' samples.
    formula_columns user_formulas;
    string_list summed_attributes; // Per-sample attributes that the formulas or the report sum.
    struct arena arena;
    bool classifies_time, has_unlimited_attribute_keys;

    struct profile_set profile_set; // In a comparison the target profile is first.
    struct subset subset;
    struct value_types value_types;
    size_t visible_value_type_count; // Leading value types with a column. The others are formula operands.
    formula_columns builtin_formulas;
    bool shows_user_formulas;
    uint32_t first_class_value_type; // The first of the three time class value types, or 0.
};

// Parses -filter, -hide, -root and -metric.
[[nodiscard]] struct error *report_context_parse_conditions(struct report_context *context);
// Returns the sample selection for the options and the conditions.
struct selection report_context_get_selection(const struct report_context *context);
// Recomputes `subset` from the options and the conditions.
[[nodiscard]] struct error *report_context_select_samples(struct report_context *context);
// data_checks.c. Fails if a profile does not have the required data, and warns if the selection is empty.
[[nodiscard]] struct error *report_context_validate_data(const struct report_context *context);
[[nodiscard]] struct error *report_context_choose_value_types(struct report_context *context,
                                                              enum value_type_choice choice);
// Adds the value types that -metric needs, and enables its columns in flat tables.
[[nodiscard]] struct error *report_context_add_user_formulas(struct report_context *context);
[[nodiscard]] struct error *report_context_query_rows(const struct report_context *context,
                                                      struct grouping_list grouping, struct aggregate *rows);
// Like report_context_query_rows with the context's grouping, but with inclusive sums under -inclusive.
[[nodiscard]] struct error *report_context_query_visible_rows(const struct report_context *context,
                                                              struct aggregate *rows);
[[nodiscard]] struct error *report_context_query_stacks(const struct report_context *context,
                                                        struct grouping_list grouping, struct aggregate *tree);

// The result points into `analysis`.
struct diff_input report_context_get_diff_input(const struct report_context *context);
void report_context_release(struct report_context *context);

// The selection of a base context under another measure, with its primary value type. All else is borrowed.
struct derived_context {
    struct report_context context;
    struct report_options options; // `show_as` is SHOW_VALUES.
};

// The caller must release `derived` even on failure, and must not move it.
[[nodiscard]] struct error *derived_context_create(const struct report_context *base_context, enum measure measure,
                                                   struct derived_context *derived);
void derived_context_release(struct derived_context *derived);

static inline bool report_context_is_diff(const struct report_context *context)
{
    return context->profile_set.profile_count == DIFF_SIDE_COUNT;
}

// Whether `context` has two profiles and a metric to compare them by.
static inline bool report_context_has_comparison(const struct report_context *context)
{
    return report_context_is_diff(context) && context->visible_value_type_count;
}

static inline bool report_context_is_time_metric(const struct report_context *context)
{
    return context->value_types.list.items[0].is_time;
}

// Returns the sample count under -show-as samples, and otherwise the value.
static inline uint64_t report_context_get_weight(const struct report_context *context, struct sample_sum sample_sum)
{
    return sample_sum_get_weight(sample_sum, context->options->show_as == SHOW_SAMPLES);
}
