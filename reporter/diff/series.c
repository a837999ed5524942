#include "reporter/diff/series.h"

#include <math.h>

static void extend_rows(struct series *series, size_t row_count)
{
    while (series->rows.count < row_count)
        ARRAY_PUSH(&series->rows, (struct series_row){});
}

void series_add_measurement(struct series *series, enum diff_side side, uint32_t run, uint32_t row,
                            struct measurement measurement)
{
    extend_rows(series, (size_t)row + 1);
    struct series_row *series_row = &series->rows.items[row];
    series_row->run_counts[side]++;
    if (!isfinite(measurement.value))
        return;
    moments_add_value(&series_row->sides[side], measurement.value, measurement.sampling_variance, 1);
    if (measurement.value >= series_row->sides[side].maximum)
        series_row->highest_run[side] = run;
}

void series_add_total(struct series *series, enum diff_side side, struct measurement measurement)
{
    moments_add_value(&series->total[side], measurement.value, measurement.sampling_variance, 1);
}

bool series_has_significant_pair(const struct series *series)
{
    ARRAY_EACH(row, &series->rows)
        if (estimate_single_pair(&row->sides[DIFF_TARGET], &row->sides[DIFF_BASELINE]).is_significant)
            return true;
    return false;
}

static struct estimate estimate_difference(const struct series *series, const struct moments sides[DIFF_SIDE_COUNT])
{
    return series->is_single_pair ? estimate_single_pair(&sides[DIFF_TARGET], &sides[DIFF_BASELINE])
                                  : estimate_repeated_runs(&sides[DIFF_TARGET], &sides[DIFF_BASELINE]);
}

void series_finish(struct series *series, size_t row_count, const size_t run_counts[DIFF_SIDE_COUNT])
{
    extend_rows(series, row_count);
    series->estimates = NEW_ARRAY(struct estimate, row_count);
    for (size_t id = 0; id < row_count; id++) {
        struct series_row *row = &series->rows.items[id];
        for (enum diff_side side = 0; side < DIFF_SIDE_COUNT && isfinite(series->default_value); side++)
            moments_add_value(&row->sides[side], series->default_value, 0, run_counts[side] - row->run_counts[side]);
        series->estimates[id] = estimate_difference(series, row->sides);
    }
    series->total_estimate = estimate_difference(series, series->total);
    if (!series->is_single_pair)
        apply_holm_correction(series->estimates, row_count);
}

void series_release(struct series *series)
{
    array_cleanup(&series->rows);
    free(TAKE(series->estimates));
}
