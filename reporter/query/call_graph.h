// A call tree reduced to functions and the calls between them. A recursive stack counts once in each.
#pragma once

#include "reporter/query/aggregate.h"

// An edge from `caller` to `callee`. If `caller` is NO_ID, it has the callee's sums over all its calls.
struct call {
    uint32_t caller, callee;
    uint32_t node;                       // The first tree node with this call.
    struct sample_sum self[2], total[2]; // The first value type, for each profile.
};

struct keyed_function {
    uint64_t key, level;
    uint32_t call;
};

struct call_graph {
    ID_TABLE(struct keyed_function, call) functions;
    ID_TABLE(struct call, node) calls;
};

struct call_graph call_graph_create(const struct aggregate *tree);
// Only the calls to and from the frames with `key` are complete in the result.
struct call_graph call_graph_create_for_key(const struct aggregate *tree, uint64_t key);
// Computes the total minus the self sum, for each profile.
void call_compute_children_sums(const struct call *call, struct sample_sum children_sums[2]);
void call_graph_release(struct call_graph *graph);
