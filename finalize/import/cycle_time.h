// Estimates CPU time from cycles that were sampled at a frequency. The kernel starts each counter at a tiny period, and
// raises it until samples are one interval apart. Only samples in that steady state stand for a whole interval, so they
// give the cycles per second, and that rate converts all cycles.
#pragma once

#include "finalize/import/sharded_counters.h"
#include "formats/recording.h"

constexpr int PERIOD_BUCKETS_PER_OCTAVE = 4;
constexpr int PERIOD_BUCKET_COUNT = 64 * PERIOD_BUCKETS_PER_OCTAVE;

// The samples and cycles of one event, by the logarithm of the period.
struct period_histogram {
    struct sample_counter buckets[PERIOD_BUCKET_COUNT];
};

// One histogram for each event whose time is estimated, and nullptr for the others. It is empty if there is none.
typedef ARRAY(struct period_histogram *) period_histograms;

void period_histograms_init(period_histograms *histograms, const struct recording *recording);
void period_histograms_merge(period_histograms *target, const period_histograms *source);
void period_histograms_release(period_histograms *histograms);

static inline void period_histogram_add(struct period_histogram *histogram, uint64_t period)
{
    // The position of the highest set bit, and the two bits below it.
    int leading_zeros = __builtin_clzll(period | 1);
    uint64_t index = (uint64_t)(63 - leading_zeros) * PERIOD_BUCKETS_PER_OCTAVE + (period << leading_zeros >> 61 & 3);
    histogram->buckets[index].sample_count++;
    histogram->buckets[index].period_sum = add_saturating(histogram->buckets[index].period_sum, period);
}

// `max_cpu_ns` is the most CPU time that the recording's threads can have used, or 0 if that is unknown. Returns 0 if
// the histogram has no cycles.
double estimate_ns_per_cycle(const struct period_histogram *histogram, uint64_t samples_per_second, double max_cpu_ns);
