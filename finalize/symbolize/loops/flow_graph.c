#include "finalize/symbolize/loops/flow_graph.h"

uint32_t flow_graph_find_instruction(const struct flow_graph *graph, uint64_t address)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&graph->instructions, address);
    const struct instruction *instruction = upper_bound ? &graph->instructions.items[upper_bound - 1] : nullptr;
    return instruction && address - instruction->address < instruction->size ? (uint32_t)upper_bound - 1 : NO_ID;
}

uint32_t flow_graph_add_node(struct flow_graph *graph)
{
    ARRAY_PUSH(&graph->nodes, (struct flow_node){NO_ID, NO_ID});
    return (uint32_t)graph->nodes.count - 1;
}

void flow_graph_add_edge(struct flow_graph *graph, uint32_t source, uint32_t target)
{
    struct flow_node *start = &graph->nodes.items[source], *end = &graph->nodes.items[target];
    ARRAY_PUSH(&graph->edges, (struct flow_edge){source, target, start->first_out_edge, end->first_in_edge});
    start->first_out_edge = end->first_in_edge = (uint32_t)graph->edges.count - 1;
}

static void add_jump(struct flow_graph *graph, uint32_t id)
{
    uint64_t address = graph->instructions.items[id].value;
    uint32_t target = flow_graph_find_instruction(graph, address);
    if (target == NO_ID)
        ARRAY_PUSH(&graph->exits, address);
    else
        flow_graph_add_edge(graph, id, target);
}

// A call at the end of a function partition does not return. Some callees, like error(), return for other arguments, so
// another call to the same callee is treated as noreturn only if it is followed by a jump target or padding.
static bool is_inferred_noreturn_call(const struct flow_graph *graph, const symbol_table *parts, uint32_t id)
{
    bool is_next_target_or_padding =
        graph->nodes.items[id + 1].first_in_edge != NO_ID || graph->instructions.items[id + 1].is_padding;
    ARRAY_EACH(part, parts) {
        uint32_t last_index =
            is_next_target_or_padding ? flow_graph_find_instruction(graph, part->address + part->size - 1) : NO_ID;
        if (last_index != NO_ID && graph->instructions.items[last_index].flow == FLOW_CALL &&
            graph->instructions.items[last_index].value == graph->instructions.items[id].value)
            return true;
    }
    return false;
}

static bool can_fall_through(const struct flow_graph *graph, const symbol_table *parts, uint32_t id)
{
    const struct instruction *instruction = &graph->instructions.items[id];
    const struct symbol *part = &parts->items[ARRAY_UPPER_BOUND(parts, instruction->address) - 1];
    if (id + 1 == graph->instructions.count || !symbol_has_address(part, instruction->address + instruction->size))
        return false;
    if (instruction->flow == FLOW_CALL && instruction->value)
        return !code_image_is_noreturn(graph->image, instruction->value) &&
               !is_inferred_noreturn_call(graph, parts, id);
    return instruction->flow == FLOW_FALLTHROUGH || instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_CALL;
}

// Disassembles by linear sweep. Padding is thus in the graph, but it is unreachable and so in no cycle.
void flow_graph_build(struct flow_graph *graph, const symbol_table *parts)
{
    graph->instructions.count = graph->nodes.count = graph->edges.count = graph->exits.count = 0;
    ARRAY_EACH(part, parts) {
        struct instruction instruction = {};
        while (flow_graph_consume_budget(graph, DECODING_STEPS) &&
               code_image_decode_next(graph->image, part, &instruction)) {
            ARRAY_PUSH(&graph->instructions, instruction);
            flow_graph_add_node(graph);
        }
    }
    for (uint32_t id = 0; id < graph->instructions.count && flow_graph_consume_budget(graph, 1); id++)
        if (instruction_has_target(&graph->instructions.items[id]))
            add_jump(graph, id);
    for (uint32_t id = 0; id < graph->instructions.count && flow_graph_consume_budget(graph, 1); id++)
        if (can_fall_through(graph, parts, id))
            flow_graph_add_edge(graph, id, id + 1);
}

void flow_graph_release(struct flow_graph *graph)
{
    free(graph->instructions.items);
    free(graph->nodes.items);
    free(graph->edges.items);
    free(graph->exits.items);
}
