// The table of repeated runs: the grouping, then several columns for each metric, then the descriptive ones.
#include "reporter/reports/run_statistics.h"

#include <math.h>

// Smaller percentages are printed as 0.0%.
constexpr double MIN_VISIBLE_PERCENT = 0.05;

// One metric in one row.
struct metric_entry {
    const struct moments *side_moments;
    const struct estimate *estimate;
    enum cell_kind unit;
};

static double get_mean(const struct moments *moments)
{
    return moments->count ? moments->mean : NAN;
}

static struct cell make_optional_cell(bool has_value, struct metric_entry entry, double value)
{
    return has_value ? cell_from_real(entry.unit, value) : EMPTY_CELL;
}

// clang-format off
#define CELL(name, value) static struct cell name(struct metric_entry entry) { return value; }
CELL(get_target_mean, cell_from_real(entry.unit, get_mean(&entry.side_moments[DIFF_TARGET])))
CELL(get_baseline_mean, cell_from_real(entry.unit, get_mean(&entry.side_moments[DIFF_BASELINE])))
CELL(get_difference, cell_from_real(entry.unit, get_mean(&entry.side_moments[DIFF_TARGET]) - get_mean(&entry.side_moments[DIFF_BASELINE])))
CELL(get_difference_low, make_optional_cell(entry.estimate->is_tested, entry, entry.estimate->low))
CELL(get_difference_high, make_optional_cell(entry.estimate->is_tested, entry, entry.estimate->high))
CELL(get_significance, TEXT_CELL(entry.estimate->is_significant ? "yes" : "no"))
CELL(get_standard_deviation, make_optional_cell(entry.side_moments->count > 1, entry, sqrt(moments_get_variance(entry.side_moments))))
CELL(get_variation_percent, entry.side_moments->count > 1 ? cell_from_real(CELL_PERCENT, 100 * sqrt(moments_get_variance(entry.side_moments)) / fabs(entry.side_moments->mean)) : EMPTY_CELL)
CELL(get_minimum, make_optional_cell(entry.side_moments->count, entry, entry.side_moments->minimum))
CELL(get_maximum, make_optional_cell(entry.side_moments->count, entry, entry.side_moments->maximum))
// clang-format on

struct statistic {
    const char *title, *short_title;
    struct cell (*get_cell)(struct metric_entry entry);
    unsigned flags;
    bool has_standalone_title; // Its title omits the name of the first metric.
};

// Each list ends with an empty row.
static const struct statistic diff_statistics[] = {
    {"Result 1", "New", get_target_mean},
    {"Result 2", "Old", get_baseline_mean},
    {"Difference", "Difference", get_difference},
    {"Difference Low", "Low", get_difference_low},
    {"Difference High", "High", get_difference_high},
    {"Significant", "Signif.", get_significance, .has_standalone_title = true},
    {}};
static const struct statistic single_side_statistics[] = {
    {"Mean", "Mean", get_target_mean},
    {"Standard Deviation", "Std. Dev.", get_standard_deviation},
    {"% of Mean", "% of Mean", get_variation_percent, COLUMN_TEXT_ONLY, true},
    {"Minimum", "Minimum", get_minimum},
    {"Maximum", "Maximum", get_maximum},
    {}};

struct layout {
    const struct run_statistics *run_statistics;
    const struct statistic *statistics;
    struct table *table;
    size_t group_count;
};

// A mean of counts is not an integer.
static enum cell_kind get_metric_unit(const struct run_metric *metric)
{
    return metric->column.unit == CELL_COUNT ? CELL_NUMBER : metric->column.unit;
}

static void add_metric_columns(const struct layout *layout, const struct run_metric *metric)
{
    struct table *table = layout->table;
    const struct column *metric_column = &metric->column;
    bool is_first = metric == layout->run_statistics->metrics.items;
    for (const struct statistic *statistic = layout->statistics; statistic->title; statistic++) {
        struct column column = {statistic->title, COLUMN_METRIC, statistic->flags, statistic->short_title,
                                get_metric_unit(metric)};
        if (statistic == layout->statistics)
            column.flags |= metric_column->flags & COLUMN_PRIMARY_SORT_KEY;
        column.flags |= metric_column->flags & (COLUMN_USER_DEFINED | COLUMN_HIDDEN);
        if (!is_first || !statistic->has_standalone_title)
            column.title = arena_format(&table->arena, "%s:%s", statistic->title, metric_column->title);
        if (!is_first && statistic == layout->statistics)
            column.short_title =
                arena_format(&table->arena, "%s:%s", statistic->short_title, metric_column->short_title);
        ARRAY_PUSH(&table->columns, column);
    }
}

static void add_columns(struct layout *layout)
{
    const struct table *labels = &layout->run_statistics->labels;
    ARRAY_EACH(column, &labels->columns)
        if (column->role == COLUMN_GROUP)
            ARRAY_PUSH(&layout->table->columns, *column);
    layout->group_count = layout->table->columns.count;
    ARRAY_EACH(metric, &layout->run_statistics->metrics)
        add_metric_columns(layout, metric);
    for (size_t i = layout->group_count; i < labels->columns.count; i++)
        ARRAY_PUSH(&layout->table->columns, labels->columns.items[i]);
}

static void add_row(const struct layout *layout, uint32_t id)
{
    const struct table *labels = &layout->run_statistics->labels;
    const struct cell *label = table_get_cells(labels, &labels->rows.items[id]);
    struct cell *cell = table_add_row(layout->table, 0, id);
    for (size_t i = 0; i < layout->group_count; i++)
        *cell++ = label[i];
    ARRAY_EACH(metric, &layout->run_statistics->metrics) {
        struct metric_entry entry = {metric->series.rows.items[id].sides, &metric->series.estimates[id],
                                     get_metric_unit(metric)};
        for (const struct statistic *statistic = layout->statistics; statistic->title; statistic++)
            *cell++ = statistic->get_cell(entry);
    }
    for (size_t i = layout->group_count; i < labels->columns.count; i++)
        *cell++ = label[i];
}

// The [Others] row has only means: they are additive, but the variance of a sum is unknown without the covariances.
static void add_others_row(const struct layout *layout, const id_list *ids)
{
    struct cell *cells = table_add_row(layout->table, 0, NO_ID), *cell = cells + layout->group_count;
    cells[0] = TEXT_CELL("[Others]");
    ARRAY_EACH(metric, &layout->run_statistics->metrics) {
        struct moments sums[DIFF_SIDE_COUNT] = {{.count = 1}, {.count = 1}};
        ARRAY_EACH(id, ids)
            for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
                sums[side].mean += metric->series.rows.items[*id].sides[side].mean;
        struct metric_entry entry = {sums, nullptr, get_metric_unit(metric)};
        for (const struct statistic *statistic = layout->statistics; statistic->title; statistic++, cell++)
            if (metric->is_additive &&
                (statistic->get_cell == get_target_mean || statistic->get_cell == get_baseline_mean ||
                 statistic->get_cell == get_difference))
                *cell = statistic->get_cell(entry);
    }
}

// Whether row `id` is at least `percent` of the total on either side, in any metric that has a total.
static bool is_above_threshold(const struct run_statistics *run_statistics, uint32_t id, double percent)
{
    ARRAY_EACH(metric, &run_statistics->metrics) {
        const struct series *series = &metric->series;
        for (enum diff_side side = 0; side < DIFF_SIDE_COUNT && series->total[side].count; side++) {
            double mean = series->rows.items[id].sides[side].mean;
            if (mean > 0 && mean * 100 >= percent * series->total[side].mean)
                return true;
        }
    }
    return percent <= 0;
}

// The rows are in the default order.
static void apply_cumulative_threshold(const struct profile_diff *diff, double percent, struct table *table)
{
    double grand_total = profile_diff_is_normalized(diff) ? 100 : diff->total.target_value, sum = 0;
    size_t retained_count = 0;
    for (; retained_count < table->rows.count && (!retained_count || sum * 100 < percent * grand_total);
         retained_count++)
        sum += diff->rows.rows[table->rows.items[retained_count].item].target_value;
    table->rows.count = retained_count;
}

struct error *run_statistics_fill(const struct run_statistics *run_statistics, const struct report_options *options,
                                  struct table *table)
{
    struct layout layout = {run_statistics, options->diff.has_baseline_runs ? diff_statistics : single_side_statistics,
                            table};
    bool has_row_selection =
        table_options_has_sort_keys(&options->table) || options->table.limit || options->table.threshold_percent >= 0;
    double min_percent = report_options_get_min_percent(options, has_row_selection ? 0 : MIN_VISIBLE_PERCENT);
    SCOPED(array) id_list other_row_ids = {};
    add_columns(&layout);
    for (uint32_t id = 0; id < run_statistics->diff->rows.count; id++) {
        if (is_above_threshold(run_statistics, id, min_percent))
            add_row(&layout, id);
        else
            ARRAY_PUSH(&other_row_ids, id);
    }
    table_sort_by_default(table);
    if (options->table.threshold_percent >= 0 && options->table.threshold_percent < 100)
        apply_cumulative_threshold(run_statistics->diff, options->table.threshold_percent, table);
    TRY(table_sort_and_limit(table, &options->table));
    if (other_row_ids.count && table->rows.count < table_options_get_row_limit(&options->table))
        add_others_row(&layout, &other_row_ids);
    return nullptr;
}
