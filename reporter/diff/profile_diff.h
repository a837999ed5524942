// The rows of a comparison, reduced to its first metric: each side's value, and whether the difference is significant.
// Single pairs and repeated runs both produce this structure, so they share one summary. A zeroed diff is empty.
#pragma once

#include "reporter/diff/moves.h"
#include "reporter/diff/run.h"
#include "reporter/diff/series.h"

// Values are nanoseconds, counts or percentages, according to the diff's `unit`. For repeated runs they are means.
struct diff_row {
    uint64_t key;       // The grouping key.
    const char *name;   // The grouping's cells, joined. It may not be printable.
    const char *module; // "" unless the row is code of one module that `name` does not include.
    double target_value, baseline_value;
    struct estimate estimate;
    const char *note; // The source or destination of moved time, or nullptr.
};

typedef ARRAY(struct diff_row) diff_row_list;

struct profile_diff {
    // Appends `name`, printable and at most `width` columns wide. The owner sets it before profile_diff_finish.
    void (*append_short_name)(struct strbuf *out, const char *name, size_t width);
    const char *value_type_title;    // The title of the compared value type.
    const char *metric;              // That title, or "Samples".
    enum cell_kind total_unit, unit; // They differ under -normalize, where only the rows are shares.
    size_t run_counts[DIFF_SIDE_COUNT];
    double
        lost_values[DIFF_SIDE_COUNT]; // The estimated weight of lost samples in `unit`, as a mean over a side's runs.
    struct series series;             // The first metric's weights under -show-as. Its rows have the ids of `rows`.
    struct diff_row total;
    ID_TABLE(struct diff_row, name) rows;
    struct moves moves;
    struct string_pool strings;
};

const char *diff_input_get_metric_title(const struct diff_input *input);
// Finds the diff's row for a node of the aggregate, or adds one without values.
struct diff_row *profile_diff_intern_row(struct profile_diff *diff, const struct aggregate *rows, uint32_t node);
// Adds profile `profile_index` of `input`, whose flat aggregate is `rows`, as the inspected `run`. `run_index` is its
// index in the run list. Returns the factor that was applied to the weights, for moves_collect_links.
double profile_diff_add_run(struct profile_diff *diff, const struct diff_input *input, const struct aggregate *rows,
                            size_t profile_index, struct run *run, uint32_t run_index);
// Call after all runs and their moves are added. Tests the differences, and annotates the rows whose time moved.
void profile_diff_finish(struct profile_diff *diff);
// Lists the rows that grew significantly or, with `sign` -1, fell significantly. The largest change is first.
void profile_diff_list_significant(const struct profile_diff *diff, int sign, diff_row_list *significant_rows);
void profile_diff_release(struct profile_diff *diff);

struct interval {
    double low, high;
};

// Returns the 95% confidence interval in percent of the baseline value, which must be positive. The lower bound is
// clamped to -100%.
struct interval diff_row_get_percent_interval(const struct diff_row *row);
// Returns the row's name, shortened for use in a message.
const char *profile_diff_format_row_name(const struct profile_diff *diff, const struct diff_row *row,
                                         struct arena *arena);
// Formats `value` as in a text report.
const char *format_metric_value(struct arena *arena, enum cell_kind unit, double value);

static inline double diff_row_get_difference(const struct diff_row *row)
{
    return row->target_value - row->baseline_value;
}

static inline bool profile_diff_is_normalized(const struct profile_diff *diff)
{
    return diff->unit == CELL_PERCENT;
}

// Returns the sum of the baseline's rows, in the diff's `unit`.
static inline double profile_diff_get_baseline_total(const struct profile_diff *diff)
{
    return profile_diff_is_normalized(diff) ? 100 : diff->total.baseline_value;
}
