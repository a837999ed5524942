#include "reporter/diff/sampling_noise.h"

#include <math.h>

static double compute_mean_cpu_sample_ns(const struct subset_side *side)
{
    double total_ns = 0, sample_count = 0;
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        const struct event *event = sample_group_get_event(side, id);
        if (role_is_derived(event->role) || event->ns_per_count <= 0)
            continue;
        total_ns += (double)side->sample_groups.rows[id].sample_sum.value * event->ns_per_count;
        sample_count += (double)side->sample_groups.rows[id].sample_sum.sample_count;
    }
    return sample_count > 0 ? total_ns / sample_count : 0;
}

double get_max_sample_weight(const struct diff_input *input, size_t profile_index)
{
    const struct measure_traits *traits = &measure_traits[input->measure];
    if (!traits->counted_states)
        return INFINITY;
    return traits->counts_cpu_time ? fmax(compute_mean_cpu_sample_ns(&input->subset->sides[profile_index]), 1) : 1;
}

double compute_sampling_variance(double value, double sample_count, double max_sample_weight)
{
    if (value <= 0)
        return 0;
    double sample_weight = sample_count > 0 ? fmin(value / sample_count, max_sample_weight) : max_sample_weight;
    return isfinite(sample_weight) ? value * sample_weight : NAN;
}

struct sampling_noise sampling_noise_create(const struct diff_input *input)
{
    struct sampling_noise noise = {*input, {INFINITY, INFINITY}};
    for (size_t profile_index = 0; !input->counts_samples && profile_index < input->profile_set->profile_count;
         profile_index++)
        noise.max_sample_weights[profile_index] = get_max_sample_weight(input, profile_index);
    return noise;
}

struct measurement sampling_noise_measure_sum(const struct sampling_noise *noise, size_t profile_index,
                                              size_t value_type, struct sample_sum sample_sum, double scale)
{
    double weight = (double)diff_input_get_weight(&noise->input, sample_sum);
    double max_sample_weight =
        value_type < noise->input.visible_value_type_count ? noise->max_sample_weights[profile_index] : INFINITY;
    return (struct measurement){
        scale * weight,
        scale * scale * compute_sampling_variance(weight, (double)sample_sum.sample_count, max_sample_weight)};
}

bool sampling_noise_is_exceeded(const struct sampling_noise *noise, const struct sample_sum *sums,
                                const struct sample_sum *totals, size_t value_type)
{
    struct measurement sides[DIFF_SIDE_COUNT];
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        size_t index = side * noise->input.value_types->list.count + value_type;
        double scale = totals ? 1 / fmax((double)diff_input_get_weight(&noise->input, totals[index]), 1) : 1;
        sides[side] = sampling_noise_measure_sum(noise, side, value_type, sums[index], scale);
    }
    return is_significant_pair(sides[DIFF_TARGET], sides[DIFF_BASELINE]);
}
