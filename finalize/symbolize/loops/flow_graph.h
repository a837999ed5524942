// The control flow graph of one function. The first nodes are its instructions, by address. The others are dispatch
// nodes between computed jumps and their targets, so that an interpreter's many jumps form one cycle.
#pragma once

#include "finalize/symbolize/loops/code_image.h"

struct flow_edge {
    uint32_t source, target;
    uint32_t next_out_edge, next_in_edge; // The next edge with the same source, and with the same destination.
};

struct flow_node {
    uint32_t first_out_edge, first_in_edge;
};

// Zero-initialize it and set the first two members.
struct flow_graph {
    struct code_image *image;
    uint64_t remaining_steps; // In steps of about one instruction. At 0, the graph is incomplete.
    ARRAY(struct instruction) instructions;
    ARRAY(struct flow_node) nodes;
    ARRAY(struct flow_edge) edges;
    ARRAY(uint64_t) exits; // Jump targets outside the graph.
};

#define FLOW_EACH_OUT(edge, graph, node)                                           \
    for (uint32_t edge = (graph)->nodes.items[node].first_out_edge; edge != NO_ID; \
         edge = (graph)->edges.items[edge].next_out_edge)
#define FLOW_EACH_IN(edge, graph, node)                                           \
    for (uint32_t edge = (graph)->nodes.items[node].first_in_edge; edge != NO_ID; \
         edge = (graph)->edges.items[edge].next_in_edge)

// Rebuilds the graph from a function's `parts`, which must be sorted and disjoint. Computed jumps get no edges.
void flow_graph_build(struct flow_graph *graph, const symbol_table *parts);
// Returns the index of the instruction that contains `address`, or NO_ID.
uint32_t flow_graph_find_instruction(const struct flow_graph *graph, uint64_t address);
uint32_t flow_graph_add_node(struct flow_graph *graph);
void flow_graph_add_edge(struct flow_graph *graph, uint32_t source, uint32_t target);
void flow_graph_release(struct flow_graph *graph);

// Subtracts `step_count` from the function's work budget. Returns false once it is exhausted.
static inline bool flow_graph_consume_budget(struct flow_graph *graph, uint64_t step_count)
{
    graph->remaining_steps -= MIN(graph->remaining_steps, step_count);
    return graph->remaining_steps;
}

// The cost of decoding one instruction, in budget steps.
constexpr int DECODING_STEPS = 32;
