// Inclusive sums. A stack counts once in a group of nodes, however often recursion repeats the group on it.
#pragma once

#include "reporter/query/aggregate.h"

struct preorder_entry {
    uint32_t node;
    uint32_t subtree_end; // The index after the node's last descendant.
};

// Preorder traversal of the nodes below a tree's root. It finds the outermost nodes of each group: those with no
// ancestor in the same group. The sum of their totals is the group's inclusive sum.
struct inclusive_walk {
    uint32_t node; // The current node.
    struct preorder_entry *entries;
    uint32_t entry_count, next_index;
    id_list subtree_ends; // For each group, the subtree_end of its latest outermost node.
};

struct inclusive_walk inclusive_walk_start(const struct aggregate *tree);
void inclusive_walk_release(struct inclusive_walk *walk);

// Returns false after the last node.
static inline bool inclusive_walk_advance(struct inclusive_walk *walk)
{
    if (walk->next_index == walk->entry_count)
        return false;
    walk->node = walk->entries[walk->next_index++].node;
    return true;
}

// Adds the current node to `group`, a small dense id, and returns whether it is an outermost node of that group. A node
// may be added to several groups, once to each.
static inline bool inclusive_walk_enter_group(struct inclusive_walk *walk, uint32_t group)
{
    while (walk->subtree_ends.count <= group)
        ARRAY_PUSH(&walk->subtree_ends, 0);
    uint32_t index = walk->next_index - 1;
    if (index < walk->subtree_ends.items[group])
        return false;
    walk->subtree_ends.items[group] = walk->entries[index].subtree_end;
    return true;
}

// Flat rows that also have inclusive sums.
struct inclusive_query {
    struct grouping_list grouping;
    const struct value_types *value_types;
    // Only frames that satisfy these conditions produce rows. Conditions on one key are combined with OR.
    const struct condition *conditions;
    size_t condition_count;
};

// aggregate_get_total is valid for each row of the result.
[[nodiscard]] struct error *query_run_inclusive(const struct subset *subset, const struct inclusive_query *query,
                                                struct aggregate *rows);
