#include "finalize/import/cycle_time.h"

#include "base/os/file.h"

void period_histograms_init(period_histograms *histograms, const struct recording *recording)
{
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct raw_event *event = &recording->events.items[i];
        if (event->role != ROLE_CYCLES || !event->samples_per_second)
            continue;
        while (histograms->count < recording->events.count)
            ARRAY_PUSH(histograms, nullptr);
        histograms->items[i] = NEW(struct period_histogram);
    }
}

void period_histograms_merge(period_histograms *target, const period_histograms *source)
{
    for (size_t event = 0; event < MIN(target->count, source->count); event++) {
        for (size_t i = 0; target->items[event] && i < PERIOD_BUCKET_COUNT; i++) {
            struct sample_counter *sum = &target->items[event]->buckets[i];
            sum->sample_count += source->items[event]->buckets[i].sample_count;
            sum->period_sum = add_saturating(sum->period_sum, source->items[event]->buckets[i].period_sum);
        }
    }
}

void period_histograms_release(period_histograms *histograms)
{
    ARRAY_EACH(histogram, histograms)
        free(*histogram);
    array_cleanup(histograms);
}

// Sums the buckets from `first_index` on. The index may be negative.
static struct sample_counter sum_buckets(const struct period_histogram *histogram, int first_index)
{
    struct sample_counter sum = {};
    for (int i = MAX(first_index, 0); i < PERIOD_BUCKET_COUNT; i++) {
        sum.sample_count += histogram->buckets[i].sample_count;
        sum.period_sum = add_saturating(sum.period_sum, histogram->buckets[i].period_sum);
    }
    return sum;
}

// No clock varies by a factor of 16, so periods that far below the median belong to a start-up. A start-up has about
// one period between those and half the median for every three of those. Any others there are from a slower clock.
static struct sample_counter sum_steady_samples(const struct period_histogram *histogram, int median_index,
                                                uint64_t sample_count)
{
    int index = MAX(median_index - 4 * PERIOD_BUCKETS_PER_OCTAVE, 0);
    struct sample_counter steady_sum = sum_buckets(histogram, index);
    uint64_t remaining_count = (sample_count - steady_sum.sample_count) / 3;
    for (; remaining_count && index < median_index - PERIOD_BUCKETS_PER_OCTAVE; index++) {
        struct sample_counter bucket = histogram->buckets[index];
        uint64_t excluded_count = MIN(remaining_count, bucket.sample_count);
        steady_sum.sample_count -= excluded_count;
        steady_sum.period_sum -= excluded_count ? bucket.period_sum / bucket.sample_count * excluded_count : 0;
        remaining_count -= excluded_count;
    }
    return steady_sum;
}

double estimate_ns_per_cycle(const struct period_histogram *histogram, uint64_t samples_per_second, double max_cpu_ns)
{
    struct sample_counter total_sum = sum_buckets(histogram, 0);
    if (!total_sum.period_sum)
        return 0;
    // The median period, weighted by cycles, is a steady one however many start-up samples there are.
    int median_index = PERIOD_BUCKET_COUNT - 1;
    while (sum_buckets(histogram, median_index).period_sum <= total_sum.period_sum / 2)
        median_index--;
    struct sample_counter steady_sum = sum_steady_samples(histogram, median_index, total_sum.sample_count);
    bool has_startup = steady_sum.sample_count < total_sum.sample_count;
    double ns_per_cycle = NANOSECONDS_PER_SECOND * (double)steady_sum.sample_count / (double)samples_per_second /
                          (double)steady_sum.period_sum;
    // A short recording ends before any period is steady.
    return has_startup && max_cpu_ns > 0 ? MIN(ns_per_cycle, max_cpu_ns / (double)total_sum.period_sum) : ns_per_cycle;
}
