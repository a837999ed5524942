// The significance tests of all comparisons: running moments, t-tests, and Holm's correction. Independent of profiles.
#pragma once

#include "base/memory.h"

// The family-wise error rate is 5%: half for the total, and half for all rows together.
constexpr double SIGNIFICANCE_LEVEL = 0.025;
constexpr int MAX_REQUIRED_RUN_COUNT = 1000;

// A metric in one run.
struct measurement {
    double value;             // NaN for none.
    double sampling_variance; // The sampling variance. NaN if the sample count is unknown.
};

// Running moments of one metric over the runs of one side (Welford's algorithm). A zeroed struct has no values.
struct moments {
    size_t count;
    double mean, sum_of_squares; // The sum of squared deviations from the mean.
    double sampling_variance;    // The sum of the values' sampling variances.
    double minimum, maximum;
};

// Adds `value` `repeat_count` times.
void moments_add_value(struct moments *moments, double value, double sampling_variance, size_t repeat_count);
// Returns the sample variance between runs, or 0 for fewer than two.
double moments_get_variance(const struct moments *moments);

// The estimate of the difference between two sides.
struct estimate {
    bool is_tested;      // The variance is known. Otherwise there is no interval.
    bool is_significant; // After the correction, if there is one.
    double low, high;    // The 95% confidence interval.
    double p_value;      // The two-sided p-value.

    double variance; // The sum of the two sides' per-run variances.
    double weight;   // The metric's magnitude, for apply_holm_correction.
    double alpha;    // A p-value below this is always significant.
};

// For repeated runs. A side's variance is that between its runs, or the sampling noise if that is greater. The p-value
// is the larger of Welch's and Student's. Student's test is exact for runs of one build, whatever their counts, which
// Welch's is not in the far tail; Welch's allows for one side that varies more than the other.
struct estimate estimate_repeated_runs(const struct moments *target, const struct moments *baseline);

// For one run per side, where sampling noise is the only known variance: a z-test at three standard deviations.
bool is_significant_pair(struct measurement target, struct measurement baseline);
// The same test, with a confidence interval. Each side has one value.
struct estimate estimate_single_pair(const struct moments *target, const struct moments *baseline);
// Recomputes is_significant by the weighted Holm method. Half of alpha is divided equally and half by weight, so that
// thousands of tiny rows do not hide a change in a large one.
void apply_holm_correction(struct estimate *estimates, size_t count);
// Returns the run count per side that detects a difference of `effect_size` with 80% power, up to
// MAX_REQUIRED_RUN_COUNT.
size_t estimate_required_run_count(const struct estimate *estimate, double effect_size);

// The two-sided p-value of Student's t, and its inverse.
double compute_student_t_p_value(double t, double degrees);
double compute_student_t_quantile(double p_value, double degrees);
