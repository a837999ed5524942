// hotspots and hw-events: one row for each group.
#include "reporter/reports/reports.h"

constexpr int EXTRA_CELL_CAPACITY = 1 << 18;
// Smaller percentages are printed as 0.0%.
constexpr double MIN_VISIBLE_PERCENT = 0.05;

static void add_primary_metrics(struct table_builder *builder)
{
    table_builder_add_metrics(builder, false);
}

static void add_per_event_metrics(struct table_builder *builder)
{
    table_builder_add_metrics(builder, true);
}

static void add_columns(struct table_builder *builder, const struct aggregate *rows,
                        metric_column_callback *add_metric_columns)
{
    table_builder_add_group_columns(builder, &rows->frame_keys);
    add_metric_columns(builder);
    table_builder_add_detail_columns(builder, &rows->frame_keys);
}

static const struct sample_sum *get_inclusive_total(const struct aggregate *rows, uint32_t row)
{
    return rows->is_inclusive ? aggregate_get_total(rows, row) : nullptr;
}

// Adds the first `limit` rows in the table's order. Rows below `min_percent` are merged into a final [Others] row.
static void add_rows(struct table_builder *builder, const struct aggregate *rows, uint64_t limit, double min_percent)
{
    struct table *table = builder->table;
    size_t retained_count = MIN(limit, rows->nodes.count),
           compaction_threshold = 2 * retained_count + EXTRA_CELL_CAPACITY / table->columns.count;
    SCOPED(memory) struct sample_sum *other_sums = NEW_ARRAY(struct sample_sum, rows->width);
    bool has_others = false;
    AGGREGATE_EACH_CHILD(row, rows, AGGREGATE_ROOT) {
        const struct sample_sum *self = aggregate_get_self(rows, row), *total = get_inclusive_total(rows, row);
        if (!table_builder_is_above_threshold(builder, total ? total : self, min_percent)) {
            sample_sums_add(other_sums, self, rows->width);
            has_others = true;
            continue;
        }
        table_builder_add_row(builder, &rows->nodes.rows[row].sample_ref, self, total, 0, row);
        if (table->rows.count > compaction_threshold)
            table_sort_and_truncate(table, retained_count);
    }
    table_sort_and_truncate(table, retained_count);
    if (has_others && table->rows.count < limit)
        table_builder_add_others_row(builder, other_sums, nullptr, 0);
}

void rank_flat_rows(const struct report_context *context, const struct aggregate *rows, struct table *table)
{
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, rows, table);
    add_columns(&builder, rows, add_primary_metrics);
    error_destroy(table_set_sort_order(table, nullptr));
    add_rows(&builder, rows, UINT64_MAX, 0);
}

static bool has_cumulative_threshold(const struct report_options *options)
{
    return options->table.threshold_percent >= 0 && options->table.threshold_percent < 100;
}

struct error *sort_and_limit_flat_rows(const struct report_context *context, const struct aggregate *rows,
                                       struct table *table)
{
    const struct report_options *options = context->options;
    if (has_cumulative_threshold(options) && table->rows.count) {
        double threshold_weight =
            options->table.threshold_percent / 100 *
            (double)report_context_get_weight(context, *aggregate_get_total(rows, AGGREGATE_ROOT));
        size_t retained_count = 0;
        for (uint64_t sum = 0;
             retained_count < table->rows.count && (!retained_count || (double)sum < threshold_weight);
             retained_count++)
            sum +=
                report_context_get_weight(context, *aggregate_get_self(rows, table->rows.items[retained_count].item));
        table->rows.count = retained_count;
    }
    return table_sort_and_limit(table, &options->table);
}

struct error *fill_flat_table_with_data(const struct report_context *context, const struct aggregate *rows,
                                        metric_column_callback *add_metric_columns, const void *user_data,
                                        struct table *table)
{
    const struct report_options *options = context->options;
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, rows, table);
    builder.user_data = user_data;
    add_columns(&builder, rows, add_metric_columns);
    TRY(table_check_titles(table));
    // The threshold selects the hottest rows, regardless of the display order.
    TRY(table_set_sort_order(table, has_cumulative_threshold(options) ? nullptr : &options->table));
    bool has_row_selection =
        table_options_has_sort_keys(&options->table) || options->table.limit || options->table.threshold_percent >= 0;
    double min_percent = report_options_get_min_percent(options, has_row_selection ? 0 : MIN_VISIBLE_PERCENT);
    add_rows(&builder, rows,
             has_cumulative_threshold(options) ? UINT64_MAX : table_options_get_row_limit(&options->table),
             min_percent);
    return has_cumulative_threshold(options) ? sort_and_limit_flat_rows(context, rows, table) : nullptr;
}

struct error *fill_flat_table_with_columns(const struct report_context *context, const struct aggregate *rows,
                                           metric_column_callback *add_metric_columns, struct table *table)
{
    return fill_flat_table_with_data(context, rows, add_metric_columns, nullptr, table);
}

struct error *fill_flat_table(const struct report_context *context, const struct aggregate *rows, bool is_per_event,
                              struct table *table)
{
    return fill_flat_table_with_columns(context, rows, is_per_event ? add_per_event_metrics : add_primary_metrics,
                                        table);
}

[[nodiscard]] static struct error *build_flat_report(struct report_context *context, bool is_per_event,
                                                     struct document *document)
{
    TRY(report_context_add_user_formulas(context));
    if (context->options->table.source_objects.count)
        return build_source_report(context, is_per_event, document);
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(report_context_query_visible_rows(context, &rows));
    return fill_flat_table(context, &rows, is_per_event, &document->table);
}

[[nodiscard]] static struct error *build_hotspots_report(struct report_context *context, struct document *document)
{
    return build_flat_report(context, false, document);
}

[[nodiscard]] static struct error *build_hw_events_report(struct report_context *context, struct document *document)
{
    return build_flat_report(context, true, document);
}

const struct report_type hotspots_report = {
    .name = "hotspots",
    .description = "the functions that used the most CPU time",
    .build = build_hotspots_report,
    .capabilities = FLAT_TABLE_CAPABILITIES,
    .value_type_choice = VALUE_TYPES_WITH_CPI,
    .time_classes = TIME_CLASSES_IF_NAMED,
    .shows_only_groups = true,
    .layout = LAYOUT_FLAT,
    .menu = {.key = 'o', .label = "hotspots", .follows_cursor = true},
};

const struct report_type hw_events_report = {
    .name = "hw-events",
    .description = "a column for each sampled event",
    .build = build_hw_events_report,
    .capabilities = FLAT_TABLE_CAPABILITIES,
    .value_type_choice = VALUE_TYPES_PER_EVENT,
    .shows_only_groups = true,
    .rejects_measure = true,
    .layout = LAYOUT_FLAT,
};
