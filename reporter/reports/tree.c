#include "reporter/reports/tree.h"

struct pending_row {
    struct row row; // `item` indexes `tree_nodes`, or is NO_ID for the [Others] row.
    const char *child_guide;
};

struct tree_layout {
    struct table_builder *builder;
    struct tree_source *source;
    tree_node_list tree_nodes;
    ARRAY(struct pending_row) pending_rows;
    double min_percent;
    bool draws_guides, folds_chains;
};

struct tree_node make_tree_node(const struct aggregate *tree, uint32_t node)
{
    struct tree_node tree_node = {.node = node};
    sample_sums_add(tree_node.self, aggregate_get_self(tree, node), tree->width);
    sample_sums_add(tree_node.total, aggregate_get_total(tree, node), tree->width);
    return tree_node;
}

void tree_add_row(struct table_builder *builder, const struct aggregate *tree, struct tree_node tree_node,
                  uint32_t depth, uint32_t item, bool is_human_readable)
{
    const struct node *node = &tree->nodes.rows[tree_node.node];
    bool is_code = tree_node.node != AGGREGATE_ROOT && !node->level;
    struct cell label = get_node_label_cell(tree, tree_node.node);
    struct cell *cells = table_builder_add_row(builder, is_code ? &node->sample_ref : nullptr, tree_node.self,
                                               tree_node.total, depth, item);
    for (size_t i = 0; !is_code && is_human_readable && i < builder->sources.count; i++)
        if (cells[i].kind == CELL_UNKNOWN)
            cells[i] = EMPTY_CELL;
    cells[0] = label;
}

static void add_tree_node(struct tree_layout *layout, struct tree_node tree_node, uint32_t depth)
{
    tree_add_row(layout->builder, layout->source->tree, tree_node, depth, (uint32_t)layout->tree_nodes.count,
                 layout->draws_guides);
    ARRAY_PUSH(&layout->tree_nodes, tree_node);
}

// Adds the rows of a row's children, in their order.
static void add_children(struct tree_layout *layout, struct row parent, uint32_t depth)
{
    struct table_builder *builder = layout->builder;
    SCOPED(array) tree_node_list children = {};
    struct sample_sum other_sums[DIFF_SIDE_COUNT] = {};
    size_t first = builder->table->rows.count;
    if (parent.item == NO_ID)
        return;
    layout->source->list_children(layout->source, layout->tree_nodes.items[parent.item], &children);
    ARRAY_EACH(child, &children) {
        if (table_builder_is_above_threshold(builder, child->total, layout->min_percent))
            add_tree_node(layout, *child, depth);
        else
            sample_sums_add(other_sums, child->total, DIFF_SIDE_COUNT);
    }
    table_sort(builder->table, first);
    // Without -min-percent, the [Others] row is added only if it reaches the threshold itself.
    bool is_others_row_visible = builder->context->options->table.min_percent >= 0 ||
                                 table_builder_is_above_threshold(builder, other_sums, layout->min_percent);
    if (!sample_sums_are_empty(other_sums, DIFF_SIDE_COUNT) && is_others_row_visible)
        table_builder_add_others_row(builder, other_sums, other_sums, depth);
}

// Moves the rows from `first` on to the pending stack, in reverse, so that `first` is popped next.
static void defer_children(struct tree_layout *layout, size_t first, const char *guide)
{
    struct table *table = layout->builder->table;
    for (bool is_last = true; table->rows.count > first; is_last = false) {
        struct pending_row pending_row = {.row = table->rows.items[--table->rows.count], .child_guide = ""};
        if (guide) {
            pending_row.row.guide = arena_format(&table->arena, "%s%s", guide, is_last ? "`-" : "|-");
            pending_row.child_guide = arena_format(&table->arena, "%s%s", guide, is_last ? "  " : "| ");
        }
        ARRAY_PUSH(&layout->pending_rows, pending_row);
    }
}

// Whether nearly all of the parent's samples go on to the last row, which is its only child.
static bool is_chain_continuation(const struct tree_layout *layout, struct row parent, size_t child_count)
{
    const struct table *table = layout->builder->table;
    if (!layout->folds_chains || child_count != 1 || ARRAY_LAST(&table->rows).item == NO_ID)
        return false;
    const struct sample_sum *parent_total = layout->tree_nodes.items[parent.item].total;
    const struct sample_sum *child_total = layout->tree_nodes.items[ARRAY_LAST(&table->rows).item].total;
    struct sample_sum remainder[DIFF_SIDE_COUNT];
    for (size_t side = 0; side < DIFF_SIDE_COUNT; side++)
        remainder[side] = (struct sample_sum){parent_total[side].sample_count - child_total[side].sample_count,
                                              parent_total[side].value - child_total[side].value};
    return !table_builder_is_above_threshold(layout->builder, remainder, layout->min_percent);
}

// The chain is the rows from `first` on.
static void shorten_chain(struct tree_layout *layout, size_t first)
{
    struct table *table = layout->builder->table;
    size_t ellipsis_index = first + layout->source->chain_head_length, tail_length = layout->source->chain_tail_length;
    if (table->rows.count < ellipsis_index + tail_length + 2)
        return;
    size_t omitted_count = table->rows.count - tail_length - ellipsis_index;
    struct cell *cells = table_get_cells(table, &table->rows.items[ellipsis_index]);
    memset(cells, 0, table->columns.count * sizeof *cells);
    cells[0] = TEXT_CELL(arena_format(&table->arena, "... %zu frames", omitted_count));
    memmove(table->rows.items + ellipsis_index + 1, table->rows.items + ellipsis_index + omitted_count,
            tail_length * sizeof(struct row));
    table->rows.count = ellipsis_index + 1 + tail_length;
}

// Emits a row and its chain of single children, and pushes the children of the chain's last row on the pending stack.
static void emit_row_chain(struct tree_layout *layout, struct pending_row next_row)
{
    struct table *table = layout->builder->table;
    size_t first = table->rows.count;
    ARRAY_PUSH(&table->rows, next_row.row);
    for (;;) {
        struct row parent = ARRAY_LAST(&table->rows);
        size_t first_child_index = table->rows.count;
        add_children(layout, parent, parent.depth + 1);
        if (!is_chain_continuation(layout, parent, table->rows.count - first_child_index)) {
            defer_children(layout, first_child_index, layout->draws_guides ? next_row.child_guide : nullptr);
            break;
        }
        ARRAY_LAST(&table->rows).guide = *next_row.child_guide ? next_row.child_guide : "  ";
        next_row.child_guide = ARRAY_LAST(&table->rows).guide;
    }
    shorten_chain(layout, first);
}

struct error *fill_tree_table(struct table_builder *builder, struct tree_source *source)
{
    const struct report_options *options = builder->context->options;
    struct table *table = builder->table;
    struct tree_layout layout = {.builder = builder,
                                 .source = source,
                                 .min_percent = report_options_get_min_percent(
                                     options, options->table.sort_ascending.count ? 0 : source->terminal_min_percent),
                                 .draws_guides = options->output.is_for_terminal,
                                 .folds_chains = options->output.is_for_terminal && options->table.min_percent != 0};
    uint64_t row_limit = source->limits_top_rows ? UINT64_MAX : table_options_get_row_limit(&options->table);
    table->is_tree = true;
    TRY(table_set_sort_order(table, &options->table));
    add_tree_node(&layout, make_tree_node(source->tree, AGGREGATE_ROOT), 0);
    if (!source->shows_root)
        add_children(&layout, table->rows.items[--table->rows.count], 0);
    table->rows.count = MIN(table->rows.count, table_options_get_row_limit(&options->table));
    defer_children(&layout, 0, nullptr);
    while (layout.pending_rows.count && table->rows.count < row_limit)
        emit_row_chain(&layout, layout.pending_rows.items[--layout.pending_rows.count]);
    table->rows.count = MIN(table->rows.count, row_limit);
    free(layout.tree_nodes.items);
    free(layout.pending_rows.items);
    return nullptr;
}
