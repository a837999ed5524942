#include "reporter/query/symbol_coverage.h"

#include <math.h>

static bool is_weighted_by_time(enum measure measure)
{
    return measure != MEASURE_CPU && measure != MEASURE_BRANCHES;
}

uint64_t subset_get_sample_group_weight(const struct subset *subset, enum diff_side side, uint32_t sample_group)
{
    const struct measure_traits *traits = &measure_traits[subset->measure];
    const struct event *event = sample_group_get_event(&subset->sides[side], sample_group);
    struct sample_sum sample_sum = subset->sides[side].sample_groups.rows[sample_group].sample_sum;
    if (!is_weighted_by_time(subset->measure))
        return sample_sum.sample_count;
    bool is_counted =
        role_is_state(event->role) ? state_set_contains_event(traits->counted_states, event) : traits->counts_cpu_time;
    return is_counted ? (uint64_t)fmin((double)sample_sum.value * event->ns_per_count, 0x1p63) : 0;
}

struct coverage subset_compute_coverage(const struct subset *subset, enum diff_side side_index)
{
    struct subset_side *side = &subset->sides[side_index];
    const struct profile *profile = &side->loaded_profile->profile;
    if (!is_weighted_by_time(subset->measure)) {
        SCOPED(memory) uint64_t *counts = subset_count_samples_by_total(side);
        return coverage_compute(profile, counts);
    }
    struct coverage coverage = coverage_create(profile, measure_traits[subset->measure].title);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        uint64_t weight = subset_get_sample_group_weight(subset, side_index, id);
        if (!weight)
            continue;
        struct callsite callsite = callsite_tree_attribute_total(&side->callsites, side->sample_groups.rows[id].total);
        if (callsite.location >= side->loaded_profile->first_state_location && callsite.caller != NO_ID &&
            role_is_state(sample_group_get_event(side, id)->role))
            callsite =
                side->callsites.callsites.items[callsite.caller]; // Skip the synthetic frame of the thread state.
        coverage_add(&coverage, &profile->locations.rows[callsite.location], weight);
    }
    return coverage;
}
