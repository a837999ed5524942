// Scales sample periods for the two measures that do not use them unchanged.
//
// Wall time takes a thread's running time from its CPU samples, since those have stacks. Its running intervals, and
// then its intervals of unknown state, are scaled to the fraction that the samples do not account for. Samples that
// account for more than both are scaled down. So the sum is the thread's lifetime.
//
// Elapsed time divides each CPU sample by the number of threads that were running at its timestamp.
#pragma once

#include "reporter/query/events/concurrency.h"
#include "reporter/query/events/measure.h"
#include "reporter/query/samples/chunks.h"

// A zeroed scaler changes nothing.
struct sample_scaler {
    const struct loaded_profile *loaded_profile;
    double *scale_by_total;
    struct concurrency *running_intervals; // For each input.
};

// `is_cpu_time` is indexed by event. The scaler must be released even if this fails.
[[nodiscard]] struct error *sample_scaler_init(struct sample_scaler *scaler,
                                               const struct loaded_profile *loaded_profile, enum measure measure,
                                               struct time_span span, const bool *is_cpu_time);
void sample_scaler_scale_samples(const struct sample_scaler *scaler, stored_samples *samples);
// Returns the duration of a state interval of `total` whose scaled period is `weight`.
uint64_t sample_scaler_get_unscaled_length(const struct sample_scaler *scaler, uint32_t total, uint64_t weight);
void sample_scaler_release(struct sample_scaler *scaler);

static inline bool sample_scaler_is_active(const struct sample_scaler *scaler)
{
    return scaler->scale_by_total || scaler->running_intervals;
}
