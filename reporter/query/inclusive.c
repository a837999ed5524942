#include "reporter/query/inclusive.h"

// Two sweeps over the node ids are much faster than following the child and sibling links.
struct inclusive_walk inclusive_walk_start(const struct aggregate *tree)
{
    uint32_t node_count = tree->nodes.count;
    struct preorder_entry *entries = NEW_ARRAY(struct preorder_entry, node_count);
    SCOPED(memory) uint32_t *descendant_counts = NEW_ARRAY(uint32_t, node_count);
    SCOPED(memory) uint32_t *next_child_indexes = NEW_ARRAY(uint32_t, node_count);
    for (uint32_t id = node_count - 1; id > AGGREGATE_ROOT; id--)
        descendant_counts[tree->nodes.rows[id].parent] += 1 + descendant_counts[id];
    for (uint32_t id = AGGREGATE_ROOT + 1; id < node_count; id++) {
        uint32_t parent = tree->nodes.rows[id].parent, index = next_child_indexes[parent];
        next_child_indexes[id] = index + 1;
        next_child_indexes[parent] = index + 1 + descendant_counts[id];
        entries[index] = (struct preorder_entry){id, next_child_indexes[parent]};
    }
    return (struct inclusive_walk){.entries = entries, .entry_count = node_count - 1};
}

void inclusive_walk_release(struct inclusive_walk *walk)
{
    free(TAKE(walk->entries));
    array_cleanup(&walk->subtree_ends);
}

// Returns the row of each node of the tree, or NO_ID.
static uint32_t *add_rows(const struct aggregate *tree, const struct inclusive_query *query, struct aggregate *rows)
{
    uint32_t *row_by_node = id_map_create(tree->nodes.count);
    // The tree's groupings begin with the query's, so with no others its keys are those of the rows.
    bool has_same_keys = !tree->root_keys.count && tree->frame_keys.count == query->grouping.count;
    ID_INTERN(&rows->nodes, &(struct node){.parent = NO_ID});
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.rows[id];
        if (node->level || !evaluate_conditions(query->conditions, query->condition_count, &node->sample_ref))
            continue;
        uint64_t key = has_same_keys ? node->key : grouping_list_get_key(&query->grouping, &node->sample_ref);
        row_by_node[id] = ID_INTERN(&rows->nodes, &(struct node){key, AGGREGATE_ROOT, 0, node->sample_ref, false});
    }
    return row_by_node;
}

static void compute_row_sums(const struct aggregate *tree, const uint32_t *row_by_node, struct aggregate *rows)
{
    size_t width = tree->width;
    SCOPED_VALUE(inclusive_walk) struct inclusive_walk walk = inclusive_walk_start(tree);
    rows->self_sums.count = rows->self_sums.capacity = rows->nodes.count * width;
    rows->self_sums.items = NEW_ARRAY(struct sample_sum, rows->self_sums.count);
    rows->totals = NEW_ARRAY(struct sample_sum, rows->self_sums.count);
    sample_sums_add(rows->totals, aggregate_get_total(tree, AGGREGATE_ROOT), width);
    while (inclusive_walk_advance(&walk)) {
        uint32_t row = row_by_node[walk.node];
        if (row == NO_ID)
            continue;
        sample_sums_add(rows->self_sums.items + row * width, aggregate_get_self(tree, walk.node), width);
        if (inclusive_walk_enter_group(&walk, row))
            sample_sums_add(rows->totals + row * width, aggregate_get_total(tree, walk.node), width);
    }
}

struct error *query_run_inclusive(const struct subset *subset, const struct inclusive_query *query,
                                  struct aggregate *rows)
{
    // The tree must also be grouped by the conditions' keys, so that a condition has one result for each node.
    struct query stack_query = {QUERY_STACKS, query->grouping, query->value_types};
    for (size_t i = 0; i < query->condition_count; i++)
        grouping_list_add(&stack_query.grouping, query->conditions[i].grouping);
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(query_run(subset, &stack_query, &tree));
    *rows = (struct aggregate){.subset = subset,
                               .value_types = query->value_types,
                               .frame_keys = query->grouping,
                               .width = tree.width,
                               .is_inclusive = true};
    SCOPED(memory) uint32_t *row_by_node = add_rows(&tree, query, rows);
    compute_row_sums(&tree, row_by_node, rows);
    aggregate_link_children(rows);
    return nullptr;
}
