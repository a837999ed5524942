#include "reporter/export/weights.h"

#include <assert.h>

// The running sum of a sample group, and the weight returned for it so far.
struct group_rounding_state {
    struct sample_sum sample_sum;
    uint64_t weight;
};

struct rounder weight_rounder_create(const struct report_context *context)
{
    assert(context->value_types.list.count == 1 && !report_context_is_diff(context));
    return (struct rounder){
        context, NEW_ARRAY(struct group_rounding_state, context->subset.sides[DIFF_TARGET].sample_groups.count)};
}

uint64_t weight_rounder_compute_weight(struct rounder *rounder, const struct selected_sample *sample)
{
    const struct report_context *context = rounder->context;
    struct group_rounding_state *sample_group = &rounder->sample_groups[sample->sample_group];
    struct sample_sum measured_sum = {};
    uint64_t previous_weight = sample_group->weight;
    sample_sum_add(&sample_group->sample_sum, (struct sample_sum){1, sample->period});
    value_types_accumulate(&context->value_types, &context->subset, DIFF_TARGET, sample->sample_group,
                           sample_group->sample_sum, &measured_sum);
    sample_group->weight = report_context_get_weight(context, measured_sum);
    return sample_group->weight - previous_weight;
}

void weight_rounder_release(struct rounder *rounder)
{
    free(rounder->sample_groups);
}

const char *get_weight_title(const struct report_context *context)
{
    if (context->options->show_as == SHOW_SAMPLES)
        return "Samples";
    return report_context_is_time_metric(context) ? context->value_types.list.items[0].title
                                                  : context->value_types.list.items[0].event;
}
