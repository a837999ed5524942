// The boxes of a flame graph, in units of weight. A box is as wide as its node's inclusive weight, and lies within
// its caller's box.
#pragma once

#include "reporter/query/aggregate.h"

enum flame_order : uint8_t {
    FLAME_BY_LABEL,  // Alphabetical, so that two graphs of one program have the same layout.
    FLAME_BY_WEIGHT, // Descending.
};

struct flame_options {
    uint32_t zoomed_node; // It and its ancestors span the full width. AGGREGATE_ROOT for the whole tree.
    size_t sum_index;     // Which of a node's sums is its weight.
    bool counts_samples;  // The weight is that sum's sample count instead of its value.
    uint64_t min_weight;  // Descendants of `zoomed_node` with less weight, or with none, are omitted.
    enum flame_order sibling_order;
};

struct flame_box {
    uint32_t node, depth;
    uint64_t start, weight; // `start` is the offset from the left edge.
    const char *label;      // Printable. nullptr under FLAME_BY_WEIGHT.
};

// A zeroed layout may be released.
struct flame_layout {
    ARRAY(struct flame_box) boxes; // By depth from the root, and then from left to right.
    struct string_pool labels;
};

struct flame_layout flame_layout_create(const struct aggregate *tree, const struct flame_options *options);
// Counts the nodes of the whole tree whose weight is positive and below `min_weight`.
size_t flame_count_omitted_nodes(const struct aggregate *tree, const struct flame_options *options);
void flame_layout_release(struct flame_layout *layout);
