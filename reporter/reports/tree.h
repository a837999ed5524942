// Flattens a tree to rows in preorder. Children are computed only when their parent is emitted, so a limit or a
// threshold also bounds the work. Small subtrees are merged into one row. A terminal gets guide lines, and chains of
// single children are collapsed:
//
//     main
//     |-parse            a chain goes down without indenting,
//     | read_token       and a long one leaves out its middle
//     | ... 6 frames
//     | refill
//     `-[Others]
#pragma once

#include "reporter/reports/table_builder.h"

struct tree_node {
    uint32_t node;     // The node in the source aggregate.
    size_t first, end; // Private to `load_children`.
    struct sample_sum self[DIFF_SIDE_COUNT], total[DIFF_SIDE_COUNT];
};

typedef ARRAY(struct tree_node) tree_node_list;

struct tree_source {
    const struct aggregate *tree;
    // Adds the children of `parent`, once for each.
    void (*list_children)(struct tree_source *source, struct tree_node parent, tree_node_list *children);
    void (*destroy)(struct tree_source *source);
    double terminal_min_percent;
    bool shows_root;
    bool limits_top_rows;                        // -limit counts the children of the root, not all rows.
    size_t chain_head_length, chain_tail_length; // Rows retained at each end of a long chain.
};

// Each adds its report's columns to `builder`, and returns the source of its rows.
typedef struct tree_source *tree_source_factory(struct table_builder *builder, const struct aggregate *tree);
tree_source_factory create_top_down_source, create_bottom_up_source;

static inline void tree_source_destroy(struct tree_source *source)
{
    if (source && source->destroy)
        source->destroy(source);
    free(source);
}
DEFINE_SCOPED(tree_source)

// The first column of `builder` must be the tree column.
[[nodiscard]] struct error *fill_tree_table(struct table_builder *builder, struct tree_source *source);
// With `is_human_readable`, a row without code has empty detail cells instead of [Unknown].
void tree_add_row(struct table_builder *builder, const struct aggregate *tree, struct tree_node tree_node,
                  uint32_t depth, uint32_t item, bool is_human_readable);
// Returns a tree node with the sums of `node` in `tree`.
struct tree_node make_tree_node(const struct aggregate *tree, uint32_t node);
