// The call tree nodes that match a search, including those that are not visible.
#pragma once

#include "reporter/tui/screens/screen.h"

// A zero-initialized value is empty.
struct search_matches {
    id_list nodes; // By descending weight. Descendants of a match are omitted, so no sample counts twice.
    size_t current_index;
    double percent; // The matches' share of the weight; in a comparison, of the target side's.
};

// Implements a screen's `find_match` operation, and sets its message. Returns the node to select, or NO_ID.
uint32_t search_matches_find_next(struct search_matches *matches, struct screen *screen, const struct aggregate *tree,
                                  size_t start_offset, bool is_backward);
// Returns the node of greatest weight that has the key of `screen->focus`, or NO_ID.
uint32_t find_focused_node(const struct screen *screen, const struct aggregate *tree);
// Returns the inclusive weight of `node`; in a comparison, on the target side.
uint64_t get_node_weight(const struct screen *screen, const struct aggregate *tree, uint32_t node);
