#include "reporter/diff/statistics.h"

#include <float.h>
#include <math.h>

constexpr int STEP_LIMIT = 300;
constexpr int MIN_USEFUL_RUN_COUNT = 3;
constexpr double PRECISION = 1e-10;
constexpr double INTERVAL_LEVEL = 0.05;
// The normal quantile for INTERVAL_LEVEL.
constexpr double INTERVAL_DEVIATIONS = 1.959964;
constexpr double SINGLE_PAIR_DEVIATIONS = 3;
// The normal quantile for a statistical power of 80%.
constexpr double POWER_DEVIATIONS = 0.8416;

void moments_add_value(struct moments *moments, double value, double sampling_variance, size_t repeat_count)
{
    if (!repeat_count)
        return;
    double delta = value - moments->mean, previous_count = (double)moments->count, added_count = (double)repeat_count;
    moments->minimum = moments->count ? fmin(moments->minimum, value) : value;
    moments->maximum = moments->count ? fmax(moments->maximum, value) : value;
    moments->count += repeat_count;
    moments->mean += delta * added_count / (previous_count + added_count);
    moments->sum_of_squares += delta * delta * previous_count * added_count / (previous_count + added_count);
    moments->sampling_variance += sampling_variance * added_count;
}

double moments_get_variance(const struct moments *moments)
{
    return moments->count > 1 ? moments->sum_of_squares / (double)(moments->count - 1) : 0;
}

static double clamp_to_nonzero(double value)
{
    return fabs(value) < DBL_MIN ? DBL_MIN : value;
}

// The regularized incomplete beta function by its continued fraction, which converges fast where x is below the mean.
static double compute_incomplete_beta(double x, double a, double b)
{
    double fraction = 1, lentz_c = 1, lentz_d = 0;
    for (int step = 1; step < STEP_LIMIT; step++) {
        double m = floor(step / 2.0), numerator = step % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        double term = numerator * x / ((a + step - 1) * (a + step));
        lentz_d = 1 / clamp_to_nonzero(1 + term * lentz_d);
        lentz_c = clamp_to_nonzero(1 + term / lentz_c);
        fraction *= lentz_c * lentz_d;
        if (fabs(lentz_c * lentz_d - 1) < PRECISION)
            break;
    }
    return exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / (a * fraction);
}

double compute_student_t_p_value(double t, double degrees)
{
    double x = degrees / (degrees + t * t), a = degrees / 2, b = 0.5;
    if (x <= 0 || x >= 1)
        return x >= 1;
    return x < (a + 1) / (a + b + 2) ? compute_incomplete_beta(x, a, b) : 1 - compute_incomplete_beta(1 - x, b, a);
}

// The p-value is convex in t, so Newton's method converges from below without overshooting.
double compute_student_t_quantile(double p_value, double degrees)
{
    double peak_density = exp(lgamma((degrees + 1) / 2) - lgamma(degrees / 2)) / sqrt(degrees * M_PI), t = 0;
    for (int step = 0; step < STEP_LIMIT; step++) {
        double density = peak_density * pow(1 + t * t / degrees, -(degrees + 1) / 2);
        double newton_step = (compute_student_t_p_value(t, degrees) - p_value) / (2 * density);
        t += newton_step;
        if (newton_step <= sqrt(PRECISION) * t)
            break;
    }
    return t;
}

static double get_run_variance(const struct moments *moments)
{
    return moments->count ? fmax(moments_get_variance(moments), moments->sampling_variance / (double)moments->count)
                          : 0;
}

// The standard error of a difference of means, with its degrees of freedom.
struct t_test {
    double standard_error, degrees;
};

static struct t_test make_welch_test(const struct moments *target, const struct moments *baseline)
{
    double target_variance = get_run_variance(target) / (double)target->count;
    double baseline_variance = get_run_variance(baseline) / (double)baseline->count,
           sum = target_variance + baseline_variance;
    return (struct t_test){sqrt(sum), 1 / (pow(target_variance / sum, 2) / (double)(target->count - 1) +
                                           pow(baseline_variance / sum, 2) / (double)(baseline->count - 1))};
}

static struct t_test make_student_test(const struct moments *target, const struct moments *baseline)
{
    double target_count = (double)target->count, baseline_count = (double)baseline->count;
    double degrees = target_count + baseline_count - 2;
    double pooled_variance =
        (get_run_variance(target) * (target_count - 1) + get_run_variance(baseline) * (baseline_count - 1)) / degrees;
    return (struct t_test){sqrt(pooled_variance * (1 / target_count + 1 / baseline_count)), degrees};
}

struct estimate estimate_repeated_runs(const struct moments *target, const struct moments *baseline)
{
    struct estimate estimate = {.is_tested = target->count > 1 && baseline->count > 1,
                                .p_value = 1,
                                .variance = get_run_variance(target) + get_run_variance(baseline),
                                .weight = fabs(target->mean) * (double)target->count +
                                          fabs(baseline->mean) * (double)baseline->count,
                                .alpha = SIGNIFICANCE_LEVEL};
    if (!estimate.is_tested)
        return estimate;
    double difference = target->mean - baseline->mean, margin = 0;
    struct t_test tests[] = {make_welch_test(target, baseline), make_student_test(target, baseline)};
    // With equal counts, both have one standard error, and Welch's test is the stricter.
    size_t test_count = target->count == baseline->count ? 1 : COUNT_OF(tests);
    estimate.p_value = estimate.variance <= 0 && difference == 0;
    for (const struct t_test *test = tests; estimate.variance > 0 && test < tests + test_count; test++) {
        estimate.p_value =
            fmax(estimate.p_value, compute_student_t_p_value(difference / test->standard_error, test->degrees));
        margin = fmax(margin, compute_student_t_quantile(INTERVAL_LEVEL, test->degrees) * test->standard_error);
    }
    estimate.low = difference - margin;
    estimate.high = difference + margin;
    estimate.is_significant = estimate.p_value <= estimate.alpha;
    return estimate;
}

bool is_significant_pair(struct measurement target, struct measurement baseline)
{
    return fabs(target.value - baseline.value) >
           SINGLE_PAIR_DEVIATIONS * sqrt(target.sampling_variance + baseline.sampling_variance);
}

struct estimate estimate_single_pair(const struct moments *target, const struct moments *baseline)
{
    double variance = target->sampling_variance + baseline->sampling_variance,
           difference = target->mean - baseline->mean;
    if (isnan(variance))
        return (struct estimate){};
    return (struct estimate){.is_tested = true,
                             .is_significant =
                                 is_significant_pair((struct measurement){target->mean, target->sampling_variance},
                                                     (struct measurement){baseline->mean, baseline->sampling_variance}),
                             .low = difference - INTERVAL_DEVIATIONS * sqrt(variance),
                             .high = difference + INTERVAL_DEVIATIONS * sqrt(variance),

                             .variance = variance};
}

static int compare_weighted_p_values(const void *left, const void *right)
{
    const struct estimate *a = *(struct estimate *const *)left, *b = *(struct estimate *const *)right;
    return COMPARE(a->p_value / a->alpha, b->p_value / b->alpha);
}

void apply_holm_correction(struct estimate *estimates, size_t count)
{
    SCOPED(memory) struct estimate **order = NEW_ARRAY(struct estimate *, count);
    double weight = 0, remaining_alpha = SIGNIFICANCE_LEVEL;
    for (size_t i = 0; i < count; i++)
        weight += estimates[i].weight;
    for (size_t i = 0; i < count; i++) {
        double equal_fraction = 1 / (double)count,
               weight_fraction = weight > 0 ? estimates[i].weight / weight : equal_fraction;
        estimates[i].alpha = SIGNIFICANCE_LEVEL * (equal_fraction + weight_fraction) / 2;
        estimates[i].is_significant = false;
        order[i] = &estimates[i];
    }
    qsort(order, count, sizeof(struct estimate *), compare_weighted_p_values);
    // Step-down: each rejected hypothesis passes its alpha on to the remaining ones.
    for (size_t i = 0; i < count && order[i]->p_value * remaining_alpha <= order[i]->alpha * SIGNIFICANCE_LEVEL; i++) {
        order[i]->is_significant = true;
        remaining_alpha -= order[i]->alpha;
    }
}

size_t estimate_required_run_count(const struct estimate *estimate, double effect_size)
{
    size_t run_count = MIN_USEFUL_RUN_COUNT;
    for (; run_count < MAX_REQUIRED_RUN_COUNT; run_count++) {
        double deviations = compute_student_t_quantile(estimate->alpha, 2 * (double)(run_count - 1)) + POWER_DEVIATIONS;
        if (deviations * sqrt(estimate->variance / (double)run_count) <= effect_size)
            break;
    }
    return run_count;
}
