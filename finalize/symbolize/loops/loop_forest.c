#include "finalize/symbolize/loops/loop_forest.h"

constexpr int UNVISITED = 0;
constexpr uint32_t COMPLETED = UINT32_MAX;
constexpr uint32_t SEVERAL_ENTRIES = NO_ID - 1;

struct dfs_frame {
    uint32_t node, next_edge;
    uint32_t lowlink; // Tarjan's lowlink: the lowest visit index reachable from this node.
    bool has_self_edge;
};

// Tarjan's strongly connected components algorithm, iterative and restricted to one cycle.
struct scc_search {
    struct flow_graph *graph;
    struct loop_forest *forest;
    uint32_t current_cycle; // Or NO_ID for the whole graph.
    uint32_t *visit_indexes;
    uint32_t visit_count;
    ARRAY(struct dfs_frame) dfs_stack;
    id_list component_stack;
    ARRAY(id_list) members; // For each cycle, until it is searched.
    bool *is_reachable;     // For each node: it is reachable from the function's entry.
    bool *is_edge_removed;  // For each edge.
    uint32_t *entries;      // For each member, the entry that all paths to it within the cycle come from.
};

static void visit_node(struct scc_search *search, uint32_t node)
{
    search->visit_indexes[node] = ++search->visit_count;
    ARRAY_PUSH(&search->dfs_stack,
               (struct dfs_frame){node, search->graph->nodes.items[node].first_out_edge, search->visit_count, false});
    ARRAY_PUSH(&search->component_stack, node);
}

static void pop_component(struct scc_search *search, struct dfs_frame root)
{
    struct loop_forest *forest = search->forest;
    uint32_t cycle = search->current_cycle;
    if (root.has_self_edge || ARRAY_LAST(&search->component_stack) != root.node) {
        uint32_t depth = cycle == NO_ID ? 1 : forest->cycles.items[cycle].depth + 1;
        ARRAY_PUSH(&forest->cycles, (struct cycle){cycle, root.node, depth});
        ARRAY_PUSH(&search->members, (id_list){});
        cycle = (uint32_t)forest->cycles.count - 1;
    }
    for (uint32_t node = NO_ID; node != root.node;) {
        node = search->component_stack.items[--search->component_stack.count];
        forest->innermost_cycles[node] = cycle;
        if (cycle != search->current_cycle)
            ARRAY_PUSH(&ARRAY_LAST(&search->members), node);
        search->visit_indexes[node] =
            cycle == search->current_cycle ? COMPLETED : UNVISITED; // A new cycle is searched again later.
    }
}

static void follow_edge(struct scc_search *search, struct dfs_frame *frame)
{
    const struct flow_edge *edge = &search->graph->edges.items[frame->next_edge];
    bool is_edge_removed = search->is_edge_removed[frame->next_edge];
    frame->next_edge = edge->next_out_edge;
    if (is_edge_removed || search->forest->innermost_cycles[edge->target] != search->current_cycle)
        return;
    frame->has_self_edge |= edge->target == frame->node;
    if (search->visit_indexes[edge->target] == UNVISITED)
        visit_node(search, edge->target);
    else
        frame->lowlink = MIN(frame->lowlink, search->visit_indexes[edge->target]);
}

static void find_components(struct scc_search *search, uint32_t start)
{
    search->visit_count = 0;
    visit_node(search, start);
    while (search->dfs_stack.count && flow_graph_consume_budget(search->graph, 1)) {
        struct dfs_frame *frame = &ARRAY_LAST(&search->dfs_stack);
        if (frame->next_edge != NO_ID) {
            follow_edge(search, frame);
            continue;
        }
        search->dfs_stack.count--;
        if (frame->lowlink == search->visit_indexes[frame->node])
            pop_component(search, *frame);
        else
            frame[-1].lowlink = MIN(frame[-1].lowlink, frame->lowlink);
    }
}

static bool is_unvisited(const struct scc_search *search, uint32_t node)
{
    return search->visit_indexes[node] == UNVISITED && search->forest->innermost_cycles[node] == search->current_cycle;
}

// Edges from padding and exception handlers are ignored, since those nodes are unreachable.
static bool is_entry(const struct scc_search *search, uint32_t node)
{
    FLOW_EACH_IN(edge, search->graph, node)
    {
        uint32_t source = search->graph->edges.items[edge].source;
        if (flow_graph_consume_budget(search->graph, 1) && search->is_reachable[source] &&
            search->forest->innermost_cycles[source] != search->current_cycle)
            return true;
    }
    return node == search->forest->cycles.items[search->current_cycle].header;
}

// Propagates entries with a worklist. Each member changes at most twice: to one entry, and to SEVERAL_ENTRIES.
static void propagate_entries(struct scc_search *search, const id_list *entries)
{
    SCOPED(array) id_list worklist = {};
    ARRAY_EACH(entry, entries)
        ARRAY_PUSH(&worklist, *entry);
    while (worklist.count) {
        uint32_t node = worklist.items[--worklist.count];
        FLOW_EACH_OUT(edge, search->graph, node)
        {
            uint32_t target = search->graph->edges.items[edge].target, *target_entry = &search->entries[target];
            bool is_unchanged =
                *target_entry == target || *target_entry == search->entries[node] || *target_entry == SEVERAL_ENTRIES;
            if (!flow_graph_consume_budget(search->graph, 1) ||
                search->forest->innermost_cycles[target] != search->current_cycle || is_unchanged)
                continue;
            *target_entry = *target_entry == NO_ID ? search->entries[node] : SEVERAL_ENTRIES;
            ARRAY_PUSH(&worklist, target);
        }
    }
}

static void search_cycle(struct scc_search *search)
{
    SCOPED(array) id_list members = search->members.items[search->current_cycle];
    SCOPED(array) id_list entries = {};
    if (search->forest->cycles.items[search->current_cycle].depth == NESTING_LIMIT)
        return;
    ARRAY_EACH(node, &members) {
        search->entries[*node] = is_entry(search, *node) ? *node : NO_ID;
        if (search->entries[*node] != NO_ID)
            ARRAY_PUSH(&entries, *node);
    }
    if (entries.count > 1)
        propagate_entries(search, &entries);
    ARRAY_EACH(entry, &entries)
        FLOW_EACH_IN(edge, search->graph, *entry)
    search->is_edge_removed[edge] |=
        entries.count == 1 || search->entries[search->graph->edges.items[edge].source] != *entry;
    ARRAY_EACH(entry, &entries)
        if (search->graph->remaining_steps && is_unvisited(search, *entry))
            find_components(search, *entry);
}

struct loop_forest loop_forest_build(struct flow_graph *graph, uint32_t entry)
{
    struct loop_forest forest = {.innermost_cycles = id_map_create(graph->nodes.count)};
    struct scc_search search = {.graph = graph,
                                .forest = &forest,
                                .current_cycle = NO_ID,
                                .visit_indexes = NEW_ARRAY(uint32_t, graph->nodes.count),
                                .is_reachable = NEW_ARRAY(bool, graph->nodes.count),
                                .is_edge_removed = NEW_ARRAY(bool, graph->edges.count),
                                .entries = id_map_create(graph->nodes.count)};
    find_components(&search, entry);
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        search.is_reachable[node] = !is_unvisited(&search, node);
    // Exception handlers have loops too.
    for (uint32_t node = 0; node < graph->nodes.count && graph->remaining_steps; node++)
        if (is_unvisited(&search, node))
            find_components(&search, node);
    for (search.current_cycle = 0; search.current_cycle < search.members.count; search.current_cycle++)
        search_cycle(&search);
    void *allocations[] = {search.visit_indexes, search.is_reachable,    search.is_edge_removed,      search.entries,
                           search.members.items, search.dfs_stack.items, search.component_stack.items};
    for (size_t i = 0; i < COUNT_OF(allocations); i++)
        free(allocations[i]);
    return forest;
}

void loop_forest_release(struct loop_forest *forest)
{
    free(forest->cycles.items);
    free(forest->innermost_cycles);
}
