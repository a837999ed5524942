// Builds a table from sums: creates the columns for a grouping and the value types, and records each column's cell
// source.
#pragma once

#include "reporter/diff/sampling_noise.h"
#include "reporter/reports/report_context.h"
#include "reporter/reports/table/table.h"

enum metric_column_kind {
    METRIC_COLUMN_NONE,
    METRIC_COLUMN_VALUE,
    METRIC_COLUMN_SAMPLES,
    METRIC_COLUMN_PERCENT,
    METRIC_COLUMN_FORMULA,
    METRIC_COLUMN_DERIVED
};

struct metric_column {
    enum metric_column_kind kind;
    uint32_t value_type;
    bool is_inclusive;
    const struct formula_column *formula;
    struct cell (*derive)(
        const struct sample_sum *sums); // Takes one side's sums; returns a `unit` cell or an empty one.
    enum cell_kind unit;
    // Alternative to `derive` for a family of columns. Receives the builder's `user_data` and `variant_index`.
    struct cell (*derive_variant)(const void *user_data, size_t variant_index, const struct sample_sum *sums);
    size_t variant_index;
};

// The source of a column's cells: a grouping, a callback or a metric. If none is set, the report writes the cells.
struct column_source {
    const struct grouping *grouping;
    cell_getter *get_cell;
    struct cell (*describe)(const void *user_data, const struct sample_ref *sample_ref); // Gets the builder's data.
    struct metric_column metric_column;
    size_t side; // Or DIFF_SIDE_COUNT for the difference of the two.
};

struct table_builder {
    const struct report_context *context;
    const struct sample_sum *grand_total; // The denominator of percentages.
    struct sampling_noise noise;
    struct table *table;
    ARRAY(struct column_source) sources;
    const void *user_data; // Passed to the column callbacks.
    bool has_inclusive;    // The rows have totals, so each metric gets a second column.
};

struct table_builder table_builder_create(const struct report_context *context, const struct aggregate *aggregate,
                                          struct table *table);
// With `get_cell` nullptr, the report fills the cells itself.
size_t table_builder_add_column(struct table_builder *builder, const char *title, enum column_role role, unsigned flags,
                                cell_getter *get_cell);
void table_builder_add_group_columns(struct table_builder *builder, const struct grouping_list *grouping);
// Returns the metric column of the first value type under -show-as.
struct metric_column table_builder_get_primary_metric(const struct table_builder *builder);
// Returns the inclusive metric of a tree: a percentage or, in a comparison, the primary metric, whose difference is
// independent of sibling nodes.
struct metric_column table_builder_get_tree_total_metric(const struct table_builder *builder);
// Adds a column of the first value type, with its name between `prefix` and `suffix`. A comparison gets three columns.
void table_builder_add_primary_column(struct table_builder *builder, const char *prefix, const char *suffix,
                                      struct metric_column metric_column);
// Adds the "% ...:Total" column of a call graph. In a comparison, human-readable output gets the tree's total instead.
void table_builder_add_call_graph_total(struct table_builder *builder);
// Adds any other metric column. `short_title` is used on a terminal, and may be nullptr.
void table_builder_add_metric_column(struct table_builder *builder, const char *title, const char *short_title,
                                     unsigned flags, struct metric_column metric_column);
// Adds the text-only percentage beside a metric, unless the metric is a percentage or the report is a comparison.
void table_builder_add_percent_column(struct table_builder *builder, const char *title,
                                      struct metric_column metric_column);
// Adds a column for every visible value type and formula, as in the flat reports.
void table_builder_add_metrics(struct table_builder *builder, bool is_per_event);
void table_builder_add_detail_columns(struct table_builder *builder, const struct grouping_list *grouping);
// `sample_ref` is nullptr for a row without code, and `self` is nullptr for a row without metrics.
struct cell *table_builder_add_row(struct table_builder *builder, const struct sample_ref *sample_ref,
                                   const struct sample_sum *self, const struct sample_sum *total, uint32_t depth,
                                   uint32_t item);
// Adds the [Others] row for the sums below a threshold. If `total` is nullptr, its inclusive cells are empty.
struct cell *table_builder_add_others_row(struct table_builder *builder, const struct sample_sum *self,
                                          const struct sample_sum *total, uint32_t depth);
// Whether `sums` is at least `percent` of the grand total, in any visible value type of any side.
bool table_builder_is_above_threshold(const struct table_builder *builder, const struct sample_sum *sums,
                                      double percent);
// The text is valid for the lifetime of the profile set.
struct cell get_node_label_cell(const struct aggregate *aggregate, uint32_t node);
void table_builder_release(struct table_builder *builder);
