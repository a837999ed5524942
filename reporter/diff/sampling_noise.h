// The sampling variance of a sum. A sample count is Poisson-distributed, so a value v from n samples has the variance v
// * v / n. A wait is one sample of any length, but its length is measured exactly, so under a measure with waits the
// weight of a sample is capped. html/web/model/significance.js reimplements this; both must match
// tests/vectors/significance.json.
#pragma once

#include "reporter/diff/diff_input.h"
#include "reporter/diff/statistics.h"

struct sampling_noise {
    struct diff_input input;
    double max_sample_weights[DIFF_SIDE_COUNT]; // For each profile's visible value types. INFINITY if there is no cap.
};

// The cap on the value of one sample: the mean CPU sample in ns, 1 ns if the measure has only waits, else INFINITY.
double get_max_sample_weight(const struct diff_input *input, size_t profile_index);
// NaN if there is a value but `sample_count` is 0 and there is no cap, which means that the count is unknown.
double compute_sampling_variance(double value, double sample_count, double max_sample_weight);

struct sampling_noise sampling_noise_create(const struct diff_input *input);
// Returns the weight of a sample sum in one value type of one profile, multiplied by `scale`, and its variance.
struct measurement sampling_noise_measure_sum(const struct sampling_noise *noise, size_t profile_index,
                                              size_t value_type, struct sample_sum sample_sum, double scale);
// Whether the two sides of `sums` differ significantly in `create_value_type`: as fractions of `totals`, or in weight
// if `totals` is nullptr. Both are sums of an aggregate.
bool sampling_noise_is_exceeded(const struct sampling_noise *noise, const struct sample_sum *sums,
                                const struct sample_sum *totals, size_t value_type);
