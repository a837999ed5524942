#include "reporter/diff/outliers.h"

#include <math.h>

constexpr int MINIMUM_OUTLIER_RUN_COUNT = 3;

// A run is an outlier if it differs from the others by this fraction of their total plus this many standard deviations.
constexpr double OUTLIER_FRACTION = 0.1;
constexpr int OUTLIER_DEVIATIONS = 3;
// The ratio of the standard deviation to the median absolute deviation (MAD) in a normal distribution.
constexpr double MAD_SCALE_FACTOR = 1.4826;

struct outlier_search {
    const run_list *runs;
    const struct profile_diff *diff;
    struct diff_findings *findings;
};

static int compare_reals(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

typedef ARRAY(double) real_list;

static double compute_median(real_list *values)
{
    ARRAY_SORT(values, compare_reals);
    return (values->items[(values->count - 1) / 2] + values->items[values->count / 2]) / 2;
}

// Uses the median and the MAD, so that two outliers do not mask each other. Sets `is_outlier` for each outlying run.
static void find_outlying_totals(const struct outlier_search *search, enum diff_side side, bool *is_outlier)
{
    const struct profile_diff *diff = search->diff;
    const struct moments *moments = &search->diff->series.total[side];
    SCOPED(array) real_list values = {};
    RUNS_EACH_INCLUDED(run, search->runs)
    if (run->side == side)
        ARRAY_PUSH(&values, run->total.value);
    if (values.count < MINIMUM_OUTLIER_RUN_COUNT || profile_diff_is_normalized(diff))
        return;
    double median = compute_median(&values);
    ARRAY_EACH(value, &values)
        *value = fabs(*value - median);
    double deviation =
        fmax(MAD_SCALE_FACTOR * compute_median(&values), sqrt(moments->sampling_variance / (double)moments->count));
    RUNS_EACH_INCLUDED(run, search->runs)
    {
        if (run->side != side ||
            fabs(run->total.value - median) <= OUTLIER_FRACTION * median + OUTLIER_DEVIATIONS * deviation)
            continue;
        is_outlier[run - search->runs->items] = true;
        diff_findings_add(search->findings, FINDING_OUTLIER, false,
                          "%s lies far from the other runs of its side: its %s is %s, and their median is %s",
                          run->name, diff->metric,
                          format_metric_value(&search->findings->arena, diff->total_unit, run->total.value),
                          format_metric_value(&search->findings->arena, diff->total_unit, median));
    }
}

// A run can have a typical total and still be an outlier in one row.
static void find_outlying_rows(const struct outlier_search *search, enum diff_side side, bool *is_outlier)
{
    const struct profile_diff *diff = search->diff;
    const struct series *series = &search->diff->series;
    double total_weight = profile_diff_is_normalized(diff) ? 100 : series->total[side].mean;
    double run_count = (double)series->total[side].count;
    for (uint32_t id = 0; id < series->rows.count && run_count >= MINIMUM_OUTLIER_RUN_COUNT; id++) {
        const struct moments *moments = &series->rows.items[id].sides[side];
        uint32_t run = series->rows.items[id].highest_run[side];
        double others_mean = (moments->mean * run_count - moments->maximum) / (run_count - 1),
               excess = moments->maximum - others_mean;
        double others_variance =
            (moments->sum_of_squares - excess * (moments->maximum - moments->mean)) / (run_count - 2);
        if (is_outlier[run] ||
            excess <= OUTLIER_FRACTION * total_weight +
                          OUTLIER_DEVIATIONS * sqrt(fmax(others_variance, moments->sampling_variance / run_count)))
            continue;
        is_outlier[run] = true;
        diff_findings_add(search->findings, FINDING_OUTLIER, false,
                          "%s lies far from the other runs of its side: %s has %s in it, and %s in them",
                          search->runs->items[run].name,
                          profile_diff_format_row_name(diff, &diff->rows.rows[id], &search->findings->arena),
                          format_metric_value(&search->findings->arena, diff->unit, moments->maximum),
                          format_metric_value(&search->findings->arena, diff->unit, fmax(others_mean, 0)));
    }
}

void find_outliers(const run_list *runs, const struct profile_diff *diff, const struct grouping_list *grouping,
                   struct diff_findings *findings)
{
    struct outlier_search search = {runs, diff, findings};
    SCOPED(memory) bool *is_outlier = NEW_ARRAY(bool, runs->count);
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        find_outlying_totals(&search, side, is_outlier);
        // Rows that are not code, such as CPUs, normally differ between runs.
        if (!grouping_list_filter(grouping, false).count)
            find_outlying_rows(&search, side, is_outlier);
    }
}
