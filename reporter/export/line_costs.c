#include "reporter/export/line_costs.h"

#include "reporter/query/inclusive.h"

struct cost_collector {
    const struct aggregate *tree;
    struct line_costs *costs;
    ID_TABLE(struct line_cost, file) lines;
    uint32_t *function_of_node;
};

// Assigns ids in key order, so that they do not depend on the row order of the result.
static void assign_function_ids(struct cost_collector *collector)
{
    const struct aggregate *tree = collector->tree;
    struct line_costs *costs = collector->costs;
    SCOPED(id_table) ID_TABLE(struct cost_function, sample_ref) seen_functions = {};
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        const struct sample_ref *sample_ref = &tree->nodes.rows[id].sample_ref;
        struct cost_function function = {grouping_get_key(&groupings[BY_FUNCTION], sample_ref), sample_ref};
        collector->function_of_node[id] = ID_INTERN(&seen_functions, &function);
    }
    SCOPED(array) ARRAY(struct cost_function) sorted_entries = {};
    for (uint32_t id = 0; id < seen_functions.count; id++)
        ARRAY_PUSH(&sorted_entries, seen_functions.rows[id]);
    ARRAY_SORT_BY_FIRST(&sorted_entries);
    SCOPED(memory) uint32_t *final_ids = id_map_create(seen_functions.count);
    ID_APPEND(&costs->functions, &(struct cost_function){});
    ARRAY_EACH(function, &sorted_entries)
        final_ids[ID_FIND(&seen_functions, function)] = ID_APPEND(&costs->functions, function);
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++)
        collector->function_of_node[id] = final_ids[collector->function_of_node[id]];
}

static struct line_cost *intern_line_cost(struct cost_collector *collector, uint32_t node, uint32_t callee)
{
    struct line_costs *costs = collector->costs;
    const struct sample_ref *sample_ref = &collector->tree->nodes.rows[node].sample_ref;
    struct line_cost new_entry = {.function = collector->function_of_node[node],
                                  .callee = callee,
                                  .file = NO_ID,
                                  .first_sum_index = costs->sample_sums.count};
    if (node != AGGREGATE_ROOT) {
        new_entry.file_key = grouping_get_key(&groupings[BY_SOURCE_FILE], sample_ref);
        new_entry.file = sample_ref_get_file(sample_ref);
        new_entry.line = sample_ref_get_frame(sample_ref)->line;
    }
    struct line_cost *line = ID_ROW(&collector->lines, &new_entry);
    while (costs->sample_sums.count < line->first_sum_index + collector->tree->width)
        ARRAY_PUSH(&costs->sample_sums, (struct sample_sum){});
    return line;
}

static void add_node_costs(struct cost_collector *collector, struct inclusive_walk *walk)
{
    uint32_t node = walk->node;
    const struct aggregate *tree = collector->tree;
    struct line_costs *costs = collector->costs;
    uint32_t function = collector->function_of_node[node];
    struct line_cost *call = intern_line_cost(collector, tree->nodes.rows[node].parent, function);
    for (size_t i = 0; i < tree->width; i++)
        call->call_count = add_saturating(call->call_count, aggregate_get_total(tree, node)[i].sample_count);
    if (inclusive_walk_enter_group(walk, function))
        sample_sums_add(costs->sample_sums.items + call->first_sum_index, aggregate_get_total(tree, node), tree->width);
    if (!sample_sums_are_empty(aggregate_get_self(tree, node), tree->width)) {
        const struct line_cost *self_cost = intern_line_cost(collector, node, NO_ID);
        sample_sums_add(costs->sample_sums.items + self_cost->first_sum_index, aggregate_get_self(tree, node),
                        tree->width);
    }
}

static int compare_lines(const void *left_item, const void *right_item)
{
    const struct line_cost *a = left_item, *b = right_item;
    int order = COMPARE(a->function, b->function);
    order = order ? order : COMPARE(a->file_key, b->file_key);
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : COMPARE(a->callee, b->callee);
}

struct line_costs line_costs_compute(const struct aggregate *tree)
{
    struct line_costs costs = {};
    struct cost_collector collector = {.tree = tree, .costs = &costs};
    collector.function_of_node = NEW_ARRAY(uint32_t, tree->nodes.count);
    assign_function_ids(&collector);
    ARRAY_RESERVE(&costs.sample_sums, costs.functions.count * tree->width);
    SCOPED_VALUE(inclusive_walk) struct inclusive_walk walk = inclusive_walk_start(tree);
    while (inclusive_walk_advance(&walk))
        add_node_costs(&collector, &walk);
    for (uint32_t id = 0; id < collector.lines.count; id++)
        ARRAY_PUSH(&costs.lines, collector.lines.rows[id]);
    ARRAY_SORT(&costs.lines, compare_lines);
    id_table_release(&collector.lines.table);
    free(collector.function_of_node);
    return costs;
}

void line_costs_release(struct line_costs *costs)
{
    id_table_release(&costs->functions.table);
    array_cleanup(&costs->lines);
    array_cleanup(&costs->sample_sums);
}
