// Reduces a call tree to a call graph: the self cost of each line, and the cost of each call from a line.
//
// Viewers compute a function's inclusive cost as the sum of the calls to it. Two rules make that sum correct. A call
// has a cost only if its callee is not already on the stack, so recursion counts once. The root is a pseudo-function
// that calls the outermost frame of every stack, so truncated stacks count too.
#pragma once

#include "reporter/query/aggregate.h"

struct cost_function {
    uint64_t key;
    const struct sample_ref *sample_ref; // nullptr for the root.
};

struct line_cost {
    uint64_t file_key;
    uint32_t function, line;
    uint32_t callee;     // NO_ID for the line's self cost.
    uint32_t file;       // Index in the profile's files, or NO_ID.
    uint64_t call_count; // The sample count of the call; the real call count is unknown.
    size_t first_sum_index;
};

struct line_costs {
    ID_TABLE(struct cost_function, sample_ref) functions; // The root first, then in key order.
    ARRAY(struct line_cost) lines;                        // By function, file, line and callee.
    ARRAY(struct sample_sum) sample_sums;                 // `tree->width` entries per line.
};

// The tree must be grouped by function and source line alone, and outlive the costs.
struct line_costs line_costs_compute(const struct aggregate *tree);
void line_costs_release(struct line_costs *costs);
