#include "reporter/diff/normalize.h"

#include <math.h>

double get_side_scale(const struct diff_input *input, struct sample_sum total)
{
    uint64_t weight = diff_input_get_weight(input, total);
    if (!input->normalizes)
        return 1;
    return weight ? 100 / (double)weight : 0;
}

// Rounding down keeps each node at least as large as its children together.
static void scale_sample_sum(struct sample_sum *sample_sum, double factor)
{
    sample_sum->value = (uint64_t)fmin((double)sample_sum->value * factor, 0x1p63);
}

void scale_baseline_stacks(const struct diff_input *input, struct aggregate *tree)
{
    const struct sample_sum *total = aggregate_get_total(tree, AGGREGATE_ROOT);
    if (!input->normalizes || !total[DIFF_TARGET].value || !total[DIFF_BASELINE].value)
        return;
    double factor = (double)total[DIFF_TARGET].value / (double)total[DIFF_BASELINE].value;
    for (size_t index = DIFF_BASELINE; index < tree->self_sums.count; index += tree->width) {
        scale_sample_sum(&tree->self_sums.items[index], factor);
        scale_sample_sum(&tree->totals[index], factor);
    }
}
