#include "reporter/reports/run_statistics.h"

#include "reporter/diff/sampling_noise.h"
#include "reporter/reports/table_builder.h"

#include <math.h>

// A run's flat report, one row at a time.
struct run_report {
    struct aggregate rows;
    struct table table;
    struct table_builder builder;
    id_list metric_of_column; // NO_ID for a column that is no metric.
    struct run *run;
    uint32_t index;
};

static void run_report_release(struct run_report *report)
{
    array_cleanup(&report->metric_of_column);
    table_builder_release(&report->builder);
    table_release(&report->table);
    aggregate_release(&report->rows);
}

// The cells are valid until the next call.
static const struct cell *build_row(struct run_report *report, const struct sample_ref *sample_ref,
                                    const struct sample_sum *self, const struct sample_sum *total)
{
    report->table.rows.count = report->table.cells.count = 0;
    return table_builder_add_row(&report->builder, sample_ref, self, total, 0, 0);
}

// Returns the value in the units of cell_from_real, or NaN for a non-numeric cell.
static double get_cell_value(const struct cell *cell)
{
    if (cell_traits[cell->kind].is_real)
        return cell->real;
    return cell_traits[cell->kind].is_number ? (cell->is_negative ? -1 : 1) * (double)cell->count : NAN;
}

static struct column intern_column_titles(struct run_statistics *statistics, struct column column)
{
    column.title = string_pool_add(&statistics->diff->strings, column.title);
    if (column.short_title)
        column.short_title = string_pool_add(&statistics->diff->strings, column.short_title);
    return column;
}

static uint32_t find_metric(struct run_statistics *statistics, const struct run_report *report,
                            const struct column *column, const struct cell *default_cell)
{
    uint32_t id = 0;
    while (id < statistics->metrics.count && !string_equals(statistics->metrics.items[id].column.title, column->title))
        id++;
    if (id == statistics->metrics.count)
        ARRAY_PUSH(&statistics->metrics, (struct run_metric){.column = intern_column_titles(statistics, *column),
                                                             .series = {.default_value = get_cell_value(default_cell)},
                                                             .events = report->run->events});
    statistics->metrics.items[id].other_run_counts[report->run->side] +=
        statistics->metrics.items[id].events != report->run->events;
    return id;
}

static void assign_columns(struct run_statistics *statistics, struct run_report *report)
{
    SCOPED(memory) struct sample_sum *zero_sums = NEW_ARRAY(struct sample_sum, report->rows.width);
    const struct cell *default_cell = build_row(report, nullptr, zero_sums, zero_sums);
    bool is_first = !statistics->labels.columns.count;
    for (size_t i = 0; i < report->table.columns.count; i++) {
        const struct column *column = &report->table.columns.items[i];
        bool is_metric = column->role == COLUMN_METRIC && !(column->flags & COLUMN_TEXT_ONLY);
        ARRAY_PUSH(&report->metric_of_column,
                   is_metric ? find_metric(statistics, report, column, &default_cell[i]) : NO_ID);
        if (is_first && column->role != COLUMN_METRIC)
            ARRAY_PUSH(&statistics->labels.columns, intern_column_titles(statistics, *column));
    }
}

// Only -min-percent uses the totals, so their variance is not computed.
static void add_totals(struct run_statistics *statistics, struct run_report *report)
{
    const struct sample_sum *grand_total = aggregate_get_total(&report->rows, AGGREGATE_ROOT);
    const struct cell *cells = build_row(report, nullptr, grand_total, grand_total);
    for (size_t i = 0; i < report->metric_of_column.count; i++) {
        struct metric_column metric_column = report->builder.sources.items[i].metric_column;
        if (report->metric_of_column.items[i] == NO_ID || metric_column.formula)
            continue;
        struct run_metric *metric = &statistics->metrics.items[report->metric_of_column.items[i]];
        metric->is_additive = !metric_column.is_inclusive;
        series_add_total(&metric->series, report->run->side, (struct measurement){.value = get_cell_value(&cells[i])});
    }
}

static void store_row_labels(struct run_statistics *statistics, const struct table *table, const struct cell *cells)
{
    struct cell *label_cell = table_add_row(&statistics->labels, 0, 0);
    for (size_t i = 0; i < table->columns.count; i++) {
        if (table->columns.items[i].role == COLUMN_METRIC)
            continue;
        *label_cell = cells[i];
        if (label_cell->kind == CELL_TEXT)
            label_cell->text = string_pool_add(&statistics->diff->strings, label_cell->text);
        label_cell++;
    }
}

// Returns a metric's sampling variance divided by its square. The relative variances of a formula's operands are
// summed, which is correct for products and ratios, and an overestimate for sums.
static double compute_relative_variance(const struct sampling_noise *noise, struct metric_column metric_column,
                                        const struct sample_sum *sums)
{
    const uint32_t *value_types =
        metric_column.formula ? metric_column.formula->value_types.items : &metric_column.value_type;
    double sum = 0;
    for (size_t i = 0; i < (metric_column.formula ? metric_column.formula->value_types.count : 1); i++) {
        struct measurement operand = sampling_noise_measure_sum(noise, 0, value_types[i], sums[value_types[i]], 1);
        sum += operand.value > 0 ? operand.sampling_variance / (operand.value * operand.value) : 0;
    }
    return sum;
}

static void add_row(struct run_statistics *statistics, struct run_report *report, uint32_t node)
{
    const struct sample_sum *self = aggregate_get_self(&report->rows, node);
    const struct sample_sum *total = report->rows.is_inclusive ? aggregate_get_total(&report->rows, node) : self;
    const struct cell *cells = build_row(report, &report->rows.nodes.rows[node].sample_ref, self, total);
    const struct diff_row *diff_row = profile_diff_intern_row(statistics->diff, &report->rows, node);
    uint32_t row = (uint32_t)(diff_row - statistics->diff->rows.rows);
    if (row == statistics->labels.rows.count)
        store_row_labels(statistics, &report->table, cells);

    for (size_t i = 0; i < report->metric_of_column.count; i++) {
        if (report->metric_of_column.items[i] == NO_ID)
            continue;
        struct metric_column metric_column = report->builder.sources.items[i].metric_column;
        double value = get_cell_value(&cells[i]);
        double noise =
            value * value *
            compute_relative_variance(&report->builder.noise, metric_column, metric_column.is_inclusive ? total : self);
        series_add_measurement(&statistics->metrics.items[report->metric_of_column.items[i]].series, report->run->side,
                               report->index, row, (struct measurement){value, noise});
    }
}

// Rejects a run with a different metric, which would otherwise appear to have zero cost in every row.
[[nodiscard]] static struct error *check_metric(struct run_statistics *statistics, const struct diff_input *input,
                                                const struct run *run)
{
    const char *metric_title = diff_input_get_metric_title(input);
    if (!statistics->diff->metric || string_equals(metric_title, statistics->diff->value_type_title))
        return nullptr;
    return error_new("%s measures %s, and the other runs measure %s; choose what to compare with -event", run->name,
                     metric_title, statistics->diff->value_type_title);
}

struct error *run_statistics_add(struct run_statistics *statistics, const struct report_context *context,
                                 bool is_per_event, struct run *run, uint32_t index)
{
    struct diff_input diff_input = report_context_get_diff_input(context);
    if ((run->exclusion_error = check_metric(statistics, &diff_input, run)))
        return nullptr;
    SCOPED_VALUE(run_report) struct run_report report = {.run = run, .index = index};
    TRY(report_context_query_visible_rows(context, &report.rows));
    report.builder = table_builder_create(context, &report.rows, &report.table);
    table_builder_add_group_columns(&report.builder, &report.rows.frame_keys);
    table_builder_add_metrics(&report.builder, is_per_event);
    table_builder_add_detail_columns(&report.builder, &report.rows.frame_keys);
    TRY(table_check_titles(&report.table));
    assign_columns(statistics, &report);
    add_totals(statistics, &report);

    double scale = profile_diff_add_run(statistics->diff, &diff_input, &report.rows, 0, run, index);
    AGGREGATE_EACH_CHILD(node, &report.rows, AGGREGATE_ROOT)
        add_row(statistics, &report, node);
    return context->options->diff.has_baseline_runs
               ? moves_collect_links(&statistics->diff->moves, &diff_input, run->side, &scale)
               : nullptr;
}

void run_statistics_close(struct run_statistics *statistics, const run_list *runs)
{
    size_t row_count = statistics->diff->rows.count;
    ARRAY_EACH(metric, &statistics->metrics) {
        size_t run_counts[DIFF_SIDE_COUNT] = {metric->other_run_counts[DIFF_TARGET],
                                              metric->other_run_counts[DIFF_BASELINE]};
        RUNS_EACH_INCLUDED(run, runs)
        run_counts[run->side] += run->events == metric->events;
        series_finish(&metric->series, row_count, run_counts);
    }
}

void run_statistics_release(struct run_statistics *statistics)
{
    ARRAY_EACH(metric, &statistics->metrics)
        series_release(&metric->series);
    array_cleanup(&statistics->metrics);

    table_release(&statistics->labels);
}
