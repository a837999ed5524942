// The result of a query: a subset's samples summed by grouping, as a tree under one root. A flat aggregate is a tree of
// one level. A parent's id is below its children's, so one backward sweep computes the inclusive sums.
//
//     root - thread 1 - main - work      `root_keys` are the levels that do not vary along a stack,
//          \ thread 2 - run  - work      and `frame_keys` distinguish the frames under them.
#pragma once

#include "reporter/query/subset.h"
#include "reporter/query/value_types.h"

constexpr int AGGREGATE_ROOT = 0;

enum query_shape {
    QUERY_FLAT,   // One row for each combination of the groupings.
    QUERY_STACKS, // Stacks from their roots down.
};

struct query {
    enum query_shape shape;
    struct grouping_list grouping;
    const struct value_types *value_types;
};

struct node {
    uint64_t key;
    uint32_t parent;
    uint32_t level; // The index in `root_keys` plus one, or 0 for a frame or a flat row.
    struct sample_ref sample_ref;
    bool is_inlined;
};

static_assert(offsetof(struct node, sample_ref) == 16, "the hash key of a node must have no padding");

// A zeroed aggregate may be released.
struct aggregate {
    const struct subset *subset;
    const struct value_types *value_types;
    struct grouping_list root_keys, frame_keys;
    ID_TABLE(struct node, sample_ref) nodes;
    uint32_t *first_child, *next_sibling;
    uint32_t *node_by_group[DIFF_SIDE_COUNT]; // NO_ID for a group that is not counted.

    size_t width; // Sums per node: one for each value type of the target, and then of the baseline.
    ARRAY(struct sample_sum) self_sums;
    struct sample_sum *totals;
    bool is_inclusive; // Flat, with an inclusive total for each row.
    // A flat aggregate with many value types is mostly zeros. It links each row's sample groups instead, and sums on
    // demand.
    bool is_sparse;
    uint32_t *first_group[DIFF_SIDE_COUNT], *next_group[DIFF_SIDE_COUNT];
};

// The subset and the value types must outlive the aggregate. They and the profile set are not modified.
[[nodiscard]] struct error *query_run(const struct subset *subset, const struct query *query,
                                      struct aggregate *aggregate);
// Adds `sample_sum`, which belongs to `sample_group`, to `sums`, which has an aggregate's width.
void value_types_accumulate(const struct value_types *value_types, const struct subset *subset, enum diff_side side,
                            uint32_t sample_group, struct sample_sum sample_sum, struct sample_sum *sums);
// The sums of a flat aggregate are valid until the next call.
const struct sample_sum *aggregate_get_self(const struct aggregate *aggregate, uint32_t node);
void aggregate_append_label(const struct aggregate *aggregate, uint32_t node, struct strbuf *out);
// Returns, for each node, a hash of the keys on its path from the root, independent of ids. The caller frees the array.
uint64_t *aggregate_compute_path_keys(const struct aggregate *aggregate);
// Sets first_child and next_sibling, for callers that create the nodes themselves.
void aggregate_link_children(struct aggregate *aggregate);
void aggregate_release(struct aggregate *aggregate);

#define AGGREGATE_EACH_CHILD(child, aggregate, node) \
    for (uint32_t child = (aggregate)->first_child[node]; child != NO_ID; child = (aggregate)->next_sibling[child])

// Returns the sums of the node's subtree. A flat aggregate has them only for its root, unless is_inclusive is set.
static inline const struct sample_sum *aggregate_get_total(const struct aggregate *aggregate, uint32_t node)
{
    return aggregate->totals + node * aggregate->width;
}

static inline void sample_sums_add(struct sample_sum *sums, const struct sample_sum *increments, size_t width)
{
    for (size_t i = 0; i < width; i++)
        sample_sum_add(&sums[i], increments[i]);
}

static inline bool sample_sums_are_empty(const struct sample_sum *sample_sums, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (sample_sums[i].sample_count)
            return false;
    return true;
}
