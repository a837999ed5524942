#include "reporter/query/call_graph.h"

#include "reporter/query/inclusive.h"

// Adds the walk's current node to the call from `caller` to `callee`, and returns the call's id.
static uint32_t add_call(struct call_graph *graph, const struct aggregate *tree, struct inclusive_walk *walk,
                         uint32_t caller, uint32_t callee)
{
    uint32_t id = ID_INTERN(&graph->calls, &(struct call){.caller = caller, .callee = callee, .node = walk->node});
    struct call *call = &graph->calls.rows[id];
    bool is_outermost = inclusive_walk_enter_group(walk, id);
    size_t value_type_count = tree->value_types->list.count;
    for (size_t side = 0; side < tree->subset->profile_set->profile_count; side++) {
        sample_sum_add(&call->self[side], aggregate_get_self(tree, walk->node)[side * value_type_count]);
        if (is_outermost)
            sample_sum_add(&call->total[side], aggregate_get_total(tree, walk->node)[side * value_type_count]);
    }
    return id;
}

// `is_included` is indexed by node. If it is nullptr, all nodes are included.
static struct call_graph build_call_graph(const struct aggregate *tree, const bool *is_included)
{
    struct call_graph graph = {};
    SCOPED(memory) uint32_t *function_by_node = id_map_create(tree->nodes.count);
    SCOPED_VALUE(inclusive_walk) struct inclusive_walk walk = inclusive_walk_start(tree);
    while (inclusive_walk_advance(&walk)) {
        if (is_included && !is_included[walk.node])
            continue;
        const struct node *node = &tree->nodes.rows[walk.node];
        uint32_t callee = ID_INTERN(&graph.functions, &(struct keyed_function){node->key, node->level, NO_ID});
        function_by_node[walk.node] = callee;
        graph.functions.rows[callee].call = add_call(&graph, tree, &walk, NO_ID, callee);
        if (function_by_node[node->parent] != NO_ID)
            add_call(&graph, tree, &walk, function_by_node[node->parent], callee);
    }
    return graph;
}

struct call_graph call_graph_create(const struct aggregate *tree)
{
    return build_call_graph(tree, nullptr);
}

struct call_graph call_graph_create_for_key(const struct aggregate *tree, uint64_t key)
{
    const struct node *nodes = tree->nodes.rows;
    SCOPED(memory) bool *is_included = NEW_ARRAY(bool, tree->nodes.count);
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        if (nodes[id].key != key)
            continue;
        is_included[id] = is_included[nodes[id].parent] = true;
        AGGREGATE_EACH_CHILD(child, tree, id)
            is_included[child] = true;
    }
    return build_call_graph(tree, is_included);
}

void call_compute_children_sums(const struct call *call, struct sample_sum children_sums[2])
{
    for (size_t side = 0; side < 2; side++)
        children_sums[side] = (struct sample_sum){call->total[side].sample_count - call->self[side].sample_count,
                                                  call->total[side].value - call->self[side].value};
}

void call_graph_release(struct call_graph *graph)
{
    id_table_release(&graph->functions.table);
    id_table_release(&graph->calls.table);
}
