// branches: the taken branches of the branch stacks, with how often they were mispredicted, and how long they took.
#include "reporter/reports/reports.h"

#include "reporter/query/groupings/hardware.h"
#include "reporter/reports/hardware/required_attributes.h"
#include "schema/model/hardware_labels.h"
#include "schema/model/symbol_coverage.h"

// A value type's index is also the bit index of its trait.
enum branch_value_type { VALUE_TAKEN, VALUE_WITH_PREDICTION, VALUE_MISPREDICTED, VALUE_TIMED, VALUE_TYPE_COUNT };

static uint32_t get_context_traits(const struct loaded_profile *loaded_profile, uint32_t context)
{
    const struct label *prediction = loaded_profile_find_label(loaded_profile, context, LABEL_PREDICTION);
    bool is_mispredicted = prediction && string_equals(prediction->text, PREDICTION_MISS);
    bool is_timed = loaded_profile_find_label(loaded_profile, context, LABEL_BRANCH_IS_TIMED);
    return 1U << VALUE_TAKEN | (unsigned)(prediction != nullptr) << VALUE_WITH_PREDICTION |
           (unsigned)is_mispredicted << VALUE_MISPREDICTED | (unsigned)is_timed << VALUE_TIMED;
}

static void add_value_types(struct value_types *value_types, const struct profile_set *profile_set)
{
    for (enum branch_value_type id = 0; id < VALUE_TYPE_COUNT; id++) {
        struct value_type value_type = {
            .event = "taken branches", .counts_samples = id != VALUE_TIMED, .traits = 1U << id};
        value_types_add_without_events(value_types, profile_set, value_type);
    }
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct loaded_profile *loaded_profile = profile_set->profiles[side];
        value_types->traits_by_context[side] = NEW_ARRAY(uint32_t, loaded_profile->profile.contexts.count);
        for (uint32_t id = 0; id < loaded_profile->profile.contexts.count; id++)
            value_types->traits_by_context[side][id] = get_context_traits(loaded_profile, id);
        for (uint32_t event = 0; event < loaded_profile->profile.events.count; event++)
            for (uint32_t id = 0;
                 loaded_profile->profile.events.rows[event].role == ROLE_BRANCH && id < VALUE_TYPE_COUNT; id++)
                value_types_bind_event(value_types, id, side, event);
    }
}

// The entries of one branch stack are not independent samples, so their difference is not tested for significance.
static struct cell compute_taken_cell(const struct sample_sum *sums)
{
    return COUNT_CELL(CELL_COUNT, sums[VALUE_TAKEN].sample_count);
}

// In a comparison, a branch that one side never took was never mispredicted there.
static struct cell compute_mispredicted_cell(const struct sample_sum *sums)
{
    bool is_known = sums[VALUE_WITH_PREDICTION].sample_count || !sums[VALUE_TAKEN].sample_count;
    return is_known ? COUNT_CELL(CELL_COUNT, sums[VALUE_MISPREDICTED].sample_count) : EMPTY_CELL;
}

static struct cell compute_rate_cell(const struct sample_sum *sums)
{
    uint64_t predicted_count = sums[VALUE_WITH_PREDICTION].sample_count;
    return predicted_count
               ? REAL_CELL(CELL_PERCENT, compute_percent(sums[VALUE_MISPREDICTED].sample_count, predicted_count))
               : EMPTY_CELL;
}

static struct cell compute_cycles_cell(const struct sample_sum *sums)
{
    return sums[VALUE_TIMED].sample_count ? COUNT_CELL(CELL_COUNT, sums[VALUE_TIMED].value) : EMPTY_CELL;
}

static struct cell compute_average_cell(const struct sample_sum *sums)
{
    struct sample_sum timed_sum = sums[VALUE_TIMED];
    return timed_sum.sample_count ? REAL_CELL(CELL_RATIO, (double)timed_sum.value / (double)timed_sum.sample_count)
                                  : EMPTY_CELL;
}

static bool is_grouped_by(const struct table_builder *builder, enum hardware_grouping_id id)
{
    return grouping_list_contains_name(&builder->context->grouping, hardware_groupings[id].name);
}

// Two function and two address columns do not fit a narrow terminal, so source lines take priority over addresses.
static void compact_grouping_columns(struct table_builder *builder, bool has_lines)
{
    for (size_t i = 0; i < builder->context->grouping.count; i++) {
        const struct grouping *grouping = builder->context->grouping.items[i];
        struct column *column = &builder->table->columns.items[i];
        if (grouping == &hardware_groupings[BY_TARGET_FUNCTION]) {
            column->flags |= COLUMN_TRUNCATE_END;
            column->short_title = "Target";
        }
        if (grouping == &hardware_groupings[BY_TARGET_ADDRESS] || (grouping == &groupings[BY_ADDRESS] && has_lines))
            column->flags |= COLUMN_OPTIONAL;
    }
}

static void add_location_columns(struct table_builder *builder)
{
    const struct report_context *context = builder->context;
    bool has_lines = context->profile_set.profiles[DIFF_TARGET]->profile.files.count;
    unsigned line_flags = has_lines ? 0 : get_text_hidden_flag(builder);
    if (!context->options->table.group_by.count)
        compact_grouping_columns(builder, has_lines);
    if (grouping_list_contains(&context->grouping, BY_ADDRESS) &&
        !grouping_list_contains(&context->grouping, BY_SOURCE_LINE))
        table_builder_add_column(builder, "Branch Line", COLUMN_DETAIL, line_flags, get_file_and_line_cell);
    if (is_grouped_by(builder, BY_TARGET_ADDRESS) && !is_grouped_by(builder, BY_TARGET_LINE))
        table_builder_add_column(builder, "Target Line", COLUMN_DETAIL, line_flags | COLUMN_OPTIONAL,
                                 hardware_groupings[BY_TARGET_LINE].get_cell);
    if ((is_grouped_by(builder, BY_TARGET_ADDRESS) || is_grouped_by(builder, BY_TARGET_FUNCTION)) &&
        !is_grouped_by(builder, BY_TARGET_MODULE))
        table_builder_add_column(builder, "Target Module", COLUMN_DETAIL, COLUMN_OPTIONAL | COLUMN_NO_TRUNCATION,
                                 hardware_groupings[BY_TARGET_MODULE].get_cell);
}

static void add_metric_columns(struct table_builder *builder)
{
    unsigned prediction_flags = get_empty_column_flags(builder, VALUE_WITH_PREDICTION),
             timing_flags = get_empty_column_flags(builder, VALUE_TIMED);
    table_builder_add_metric_column(
        builder, "Taken", nullptr, 0,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_taken_cell, .unit = CELL_COUNT});
    table_builder_add_percent_column(builder, "%", (struct metric_column){METRIC_COLUMN_VALUE, VALUE_TAKEN});
    table_builder_add_metric_column(
        builder, "Mispredicted", "Missed", prediction_flags,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_mispredicted_cell, .unit = CELL_COUNT});
    table_builder_add_metric_column(
        builder, "Mispredict Rate(%)", "Rate", prediction_flags,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_rate_cell, .unit = CELL_PERCENT});
    table_builder_add_metric_column(
        builder, "Total Cycles", nullptr, timing_flags | COLUMN_OPTIONAL | COLUMN_NO_TRUNCATION,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_cycles_cell, .unit = CELL_COUNT});
    table_builder_add_metric_column(
        builder, "Average Cycles", "Cycles", timing_flags | COLUMN_OPTIONAL,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_average_cell, .unit = CELL_RATIO});
    prioritize_difference_columns(builder);
    add_location_columns(builder);
}

[[nodiscard]] static struct error *prepare_branches(struct report_context *context)
{
    return require_attribute(context, LABEL_BRANCH_TARGET, "branch history",
                             RECORD_BRANCHES ", and without --call-graph lbr");
}

[[nodiscard]] static struct error *build_branches_report(struct report_context *context, struct document *document)
{
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    add_value_types(&context->value_types, &context->profile_set);
    context->visible_value_type_count = 1;
    TRY(report_context_query_rows(context, context->grouping, &rows));
    return fill_flat_table_with_columns(context, &rows, add_metric_columns, &document->table);
}

// A comparison groups by source line, since addresses differ between builds.
static struct grouping_list get_default_branch_grouping(bool is_comparison)
{
    const struct grouping *function = &groupings[BY_FUNCTION], *target = &hardware_groupings[BY_TARGET_FUNCTION];
    if (is_comparison)
        return (struct grouping_list){
            {function, &groupings[BY_SOURCE_LINE], target, &hardware_groupings[BY_TARGET_LINE]}, 4};
    return (struct grouping_list){{function, &groupings[BY_ADDRESS], target, &hardware_groupings[BY_TARGET_ADDRESS]},
                                  4};
}

const struct report_type branches_report = {
    .name = "branches",
    .description = "taken and mispredicted branches",
    .build = build_branches_report,
    .prepare = prepare_branches,
    .get_default_grouping = get_default_branch_grouping,
    .capabilities = HARDWARE_TABLE_CAPABILITIES,
    .value_type_choice = VALUE_TYPES_CUSTOM,
    .measure = MEASURE_BRANCHES,
    .shows_only_groups = true,
    .has_caption = true,
};
