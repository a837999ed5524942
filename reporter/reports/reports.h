// Functions shared between reports. A report turns a context with selected value types into a document that points into
// it.
#pragma once

#include "reporter/reports/report_list.h"
#include "reporter/reports/table_builder.h"

// flat.c. Adds all rows in the default order. A row's `item` is its node.
void rank_flat_rows(const struct report_context *context, const struct aggregate *rows, struct table *table);
// Applies the threshold, the sort options and the limit to such a table.
[[nodiscard]] struct error *sort_and_limit_flat_rows(const struct report_context *context, const struct aggregate *rows,
                                                     struct table *table);
// Equivalent to rank_flat_rows followed by sort_and_limit_flat_rows, but with memory bounded by -limit.
[[nodiscard]] struct error *fill_flat_table(const struct report_context *context, const struct aggregate *rows,
                                            bool is_per_event, struct table *table);
// Like fill_flat_table, with the columns of `add_metric_columns` instead of the default metrics.
typedef void metric_column_callback(struct table_builder *builder);
[[nodiscard]] struct error *fill_flat_table_with_columns(const struct report_context *context,
                                                         const struct aggregate *rows,
                                                         metric_column_callback *add_metric_columns,
                                                         struct table *table);
// Like fill_flat_table_with_columns, and passes `user_data` to the column callbacks.
[[nodiscard]] struct error *fill_flat_table_with_data(const struct report_context *context,
                                                      const struct aggregate *rows,
                                                      metric_column_callback *add_metric_columns, const void *user_data,
                                                      struct table *table);
// bottom_up.c. `limits_functions` makes -limit count the hot functions, and not the rows.
[[nodiscard]] struct error *fill_bottom_up_table(const struct report_context *context, bool limits_functions,
                                                 struct table *table);
// waits/concurrency.c. Computes the time at each count of threads in `states`. `subset` must select thread states.
[[nodiscard]] struct error *compute_concurrency_times(const struct subset *subset, enum diff_side side,
                                                      state_set states, concurrency_histogram *times);
// source.c
[[nodiscard]] struct error *build_source_report(struct report_context *context, bool is_per_event,
                                                struct document *document);
// disassembly.c. `rows` are grouped by address and line.
void fill_disassembly_table(const struct aggregate *rows, struct table_builder *builder, bool is_per_event);

// timeline.c
struct timeline_bins {
    uint64_t from_ns, to_ns, count;
    struct sample_sum *sums; // Indexed by aggregate row, bin and profile.
};

[[nodiscard]] struct error *compute_timeline_bins(const struct aggregate *rows, uint64_t bin_count,
                                                  struct timeline_bins *bins);
uint64_t timeline_get_bin_edge(const struct timeline_bins *bins, uint64_t index);

static inline void timeline_bins_release(struct timeline_bins *bins)
{
    free(bins->sums);
}
