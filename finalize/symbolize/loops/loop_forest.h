// The loop nesting forest of a control flow graph. Each strongly connected component is a loop, and the components that
// remain after removing the edges to its entry are its nested loops. This yields the natural loops. An irreducible
// component, with several entries, is also a loop; an edge to one of its entries is retained if it closes a nested
// natural loop.
#pragma once

#include "finalize/symbolize/loops/flow_graph.h"

// Deeper cycles are merged into the enclosing loop.
constexpr int NESTING_LIMIT = 32;

struct cycle {
    uint32_t parent; // The parent cycle, which has a lower index, or NO_ID.
    uint32_t header; // Its entry node, or the first entry that was visited.
    uint32_t depth;  // From 1.
};

struct loop_forest {
    ARRAY(struct cycle) cycles;
    uint32_t *innermost_cycles; // For each node, a cycle or NO_ID.
};

// The result is incomplete if the graph's work budget is exhausted.
struct loop_forest loop_forest_build(struct flow_graph *graph, uint32_t entry);
void loop_forest_release(struct loop_forest *forest);
