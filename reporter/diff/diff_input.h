// The selected samples that a comparison reads, and how it weights them. All pointers are borrowed.
#pragma once

#include "reporter/query/aggregate.h"
#include "reporter/query/query_options.h"

struct diff_input {
    const struct profile_set *profile_set; // One run of a set, or the target and the baseline.
    const struct subset *subset;
    const struct value_types *value_types; // The first is the compared metric.
    size_t visible_value_type_count;       // The value types after these are only operands of formulas.
    enum measure measure;
    const struct grouping_list *grouping;
    const struct query_options *query_options;
    const conditions *filters, *hide_conditions, *root_conditions;
    const conditions *row_filters; // Under -inclusive, the filters on code.
    bool counts_samples;           // The weight of a sum is its sample count instead of its value.
    bool normalizes;               // Weights are compared as percentages of their side's total.
};

static inline uint64_t diff_input_get_weight(const struct diff_input *input, struct sample_sum sum)
{
    return sample_sum_get_weight(sum, input->counts_samples);
}
