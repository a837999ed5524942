// waits: where threads were blocked or preempted, how often, and for how long.
#include "reporter/reports/reports.h"

#include "reporter/query/samples/cursor.h"
#include "reporter/reports/waits/percentiles.h"

enum wait_value_type {
    VALUE_BLOCKED,
    VALUE_READY,
    VALUE_PREEMPTED,
    VALUE_SUMMED,
    VALUE_LONGEST,
    VALUE_MEDIAN,
    VALUE_PERCENTILE_99
};

// Summed waits have no count and no individual durations.
static struct cell compute_count_cell(const struct sample_sum *sums)
{
    return sums[VALUE_SUMMED].sample_count ? EMPTY_CELL : COUNT_CELL(CELL_COUNT, sums[VALUE_BLOCKED].sample_count);
}

// Each row stores a statistic as one sample. A merged row has several, and its cell is empty.
static struct cell make_statistic_cell(const void *, size_t value_type, const struct sample_sum *sums)
{
    bool is_known = !sums[VALUE_SUMMED].sample_count && sums[value_type].sample_count <= 1;
    bool is_defined = value_type == VALUE_LONGEST || sums[value_type].sample_count;
    return is_known && is_defined ? COUNT_CELL(CELL_SECONDS, sums[value_type].value) : EMPTY_CELL;
}

static struct metric_column make_statistic_metric_column(enum wait_value_type value_type)
{
    return (struct metric_column){METRIC_COLUMN_DERIVED, .derive_variant = make_statistic_cell,
                                  .variant_index = value_type, .unit = CELL_SECONDS};
}

static void add_metric_columns(struct table_builder *builder)
{
    struct metric_column blocked_column = table_builder_get_primary_metric(builder), ready_column = blocked_column;
    ready_column.value_type = VALUE_READY;
    table_builder_add_metric_column(builder, "Wait Time", nullptr, 0, blocked_column);
    table_builder_add_percent_column(builder, "%", blocked_column);
    table_builder_add_metric_column(
        builder, "Wait Count", "Count", COLUMN_OPTIONAL,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_count_cell, .unit = CELL_COUNT});
    table_builder_add_metric_column(builder, "Longest Wait", "Longest", COLUMN_OPTIONAL,
                                    make_statistic_metric_column(VALUE_LONGEST));
    table_builder_add_metric_column(builder, "Median Wait", "Median", COLUMN_HIDDEN,
                                    make_statistic_metric_column(VALUE_MEDIAN));
    table_builder_add_metric_column(builder, "99th Percentile Wait", "99th Percentile", COLUMN_HIDDEN,
                                    make_statistic_metric_column(VALUE_PERCENTILE_99));
    table_builder_add_metric_column(builder, "Preemption Wait Time", "Preempted", COLUMN_OPTIONAL, ready_column);
    table_builder_add_metric_column(builder, "Preemption Wait Count", "Preemptions", COLUMN_OPTIONAL,
                                    (struct metric_column){METRIC_COLUMN_SAMPLES, VALUE_PREEMPTED});
}

[[nodiscard]] static struct error *find_longest_waits(struct aggregate *rows, enum diff_side side)
{
    SCOPED(sample_cursor) struct sample_cursor *cursor = nullptr;
    TRY(sample_cursor_open(rows->subset, side, CURSOR_AS_STORED, &cursor));
    for (struct selected_sample sample; sample_cursor_read_sample(cursor, &sample);) {
        uint32_t row = rows->node_by_group[side][sample.sample_group];
        if (row == NO_ID ||
            sample_group_get_event(&rows->subset->sides[side], sample.sample_group)->role != ROLE_BLOCKED)
            continue;
        struct sample_sum *max_value =
            &rows->self_sums.items[row * rows->width + side * rows->value_types->list.count + VALUE_LONGEST];
        *max_value = (struct sample_sum){1, MAX(max_value->value, sample.period)};
    }
    return sample_cursor_take_error(cursor);
}

[[nodiscard]] static struct error *build_waits_report(struct report_context *context, struct document *document)
{
    const struct profile_set *profile_set = &context->profile_set;
    value_types_add_states(&context->value_types, profile_set, "Preemption Wait Time", READY_STATES, false);
    value_types_add_states(&context->value_types, profile_set, "", STATE_BIT(STATE_PREEMPTED), false);
    value_types_add_states(&context->value_types, profile_set, "", STATE_BIT(STATE_BLOCKED_IN_SUM), false);
    for (int value_type = VALUE_LONGEST; value_type <= VALUE_PERCENTILE_99; value_type++)
        value_types_add_states(&context->value_types, profile_set, "", 0, false);
    context->visible_value_type_count = VALUE_READY + 1;
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(report_context_query_rows(context, context->grouping, &rows));
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        TRY(find_longest_waits(&rows, side));
        if (context->options->table.columns.count ||
            table_options_has_sort_keys(&context->options->table)) // Only these reach hidden columns.
            TRY(compute_wait_percentiles(&rows, side, VALUE_MEDIAN));
    }
    return fill_flat_table_with_columns(context, &rows, add_metric_columns, &document->table);
}

const struct report_type waits_report = {
    .name = "waits",
    .description = "where threads waited, and for how long",
    .build = build_waits_report,
    .capabilities = TABLE_CAPABILITIES | CAN_COMPARE | CAN_GROUP | CAN_HIDE_FRAMES | CAN_SHOW_PERCENT |
                    CAN_APPLY_THRESHOLD | CAN_APPLY_MIN_PERCENT,
    .measure = MEASURE_OFF_CPU,
    .shows_only_groups = true,
    .menu = {.key = 'W', .label = "waits"},
};
