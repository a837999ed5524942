// -normalize: scales sides of unequal duration so that they are comparable.
#pragma once

#include "reporter/diff/diff_input.h"

// Returns the factor for a side's weights: 1 or, under -normalize, the factor that makes them percentages of `total`.
double get_side_scale(const struct diff_input *input, struct sample_sum total);
// For formats without percentages. Under -normalize, scales the baseline to the target's total. `tree` must have one
// value type.
void scale_baseline_stacks(const struct diff_input *input, struct aggregate *tree);
