// bottom-up: the tree from each hot function out to its callers.
//
// It can be many times the size of the call tree, so it is expanded lazily. Each stack has a cursor that starts at its
// leaf. A tree node is a range of cursors with the same frames so far. Its children are computed by advancing each
// cursor to its caller, and sorting the range by frame key.
#include "reporter/reports/reports.h"

#include "reporter/reports/tree.h"

struct caller_cursor {
    uint64_t key; // The key of `current_node`.
    uint32_t leaf, current_node;
};

struct bottom_up_state {
    struct tree_source source;
    ARRAY(struct caller_cursor) cursors;
};

static bool is_frame(const struct aggregate *tree, uint32_t node)
{
    return node != AGGREGATE_ROOT && !tree->nodes.rows[node].level;
}

static void create_leaf_cursors(struct bottom_up_state *state, uint32_t subtree_root)
{
    const struct aggregate *tree = state->source.tree;
    SCOPED(array) id_list pending_stack = {};
    ARRAY_PUSH(&pending_stack, subtree_root);
    while (pending_stack.count) {
        uint32_t node = pending_stack.items[--pending_stack.count];
        if (!sample_sums_are_empty(aggregate_get_self(tree, node), tree->width))
            ARRAY_PUSH(&state->cursors, (struct caller_cursor){tree->nodes.rows[node].key, node, node});
        AGGREGATE_EACH_CHILD(child, tree, node)
            ARRAY_PUSH(&pending_stack, child);
    }
}

// Advances each cursor to its caller, and drops those at the outermost frame. Returns the end index of the others.
static size_t advance_cursors(struct bottom_up_state *state, struct tree_node tree_node)
{
    const struct aggregate *tree = state->source.tree;
    size_t end = tree_node.first;
    for (size_t i = tree_node.first; i < tree_node.end; i++) {
        struct caller_cursor cursor = state->cursors.items[i];
        uint32_t caller = tree->nodes.rows[cursor.current_node].parent;
        if (is_frame(tree, caller))
            state->cursors.items[end++] = (struct caller_cursor){tree->nodes.rows[caller].key, cursor.leaf, caller};
    }
    return end;
}

static void partition_cursors(struct bottom_up_state *state, size_t first, size_t end, tree_node_list *children)
{
    const struct aggregate *tree = state->source.tree;
    struct caller_cursor *cursors = state->cursors.items;
    if (first < end)
        array_sort_by_first_member(cursors + first, end - first, sizeof *cursors);
    for (size_t i = first; i < end; i++) {
        if (i == first || cursors[i].key != cursors[i - 1].key)
            ARRAY_PUSH(children, (struct tree_node){.node = cursors[i].current_node, .first = i});
        struct tree_node *child = &ARRAY_LAST(children);
        child->end = i + 1;
        sample_sums_add(child->total, aggregate_get_self(tree, cursors[i].leaf), tree->width);
    }
}

static void list_callers(struct tree_source *source, struct tree_node parent, tree_node_list *children)
{
    struct bottom_up_state *state = (struct bottom_up_state *)source;
    const struct aggregate *tree = source->tree;
    if (is_frame(tree, parent.node)) {
        partition_cursors(state, parent.first, advance_cursors(state, parent), children);
    } else if (tree->nodes.rows[parent.node].level < tree->root_keys.count) {
        AGGREGATE_EACH_CHILD(child, tree, parent.node)
            ARRAY_PUSH(children, make_tree_node(tree, child));
    } else {
        size_t first = state->cursors.count;
        create_leaf_cursors(state, parent.node);
        partition_cursors(state, first, state->cursors.count, children);
    }
}

static void free_cursors(struct tree_source *source)
{
    free(((struct bottom_up_state *)source)->cursors.items);
}

struct tree_source *create_bottom_up_source(struct table_builder *builder, const struct aggregate *tree)
{
    struct metric_column metric_column = table_builder_get_primary_metric(builder);
    metric_column.is_inclusive = true;
    table_builder_add_column(builder, "Function Stack", COLUMN_GROUP, COLUMN_INDENTED, nullptr);
    table_builder_add_primary_column(builder, "", "", metric_column);
    table_builder_add_percent_column(builder, "%", metric_column);
    table_builder_add_detail_columns(builder, &tree->frame_keys);
    struct bottom_up_state *state = NEW(struct bottom_up_state);
    state->source = (struct tree_source){
        tree, list_callers, free_cursors, .terminal_min_percent = 0.2, .chain_head_length = 5, .chain_tail_length = 1};
    return &state->source;
}

struct error *fill_bottom_up_table(const struct report_context *context, bool limits_functions, struct table *table)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    TRY(report_context_query_stacks(context, context->grouping, &tree));
    SCOPED_VALUE(table_builder) struct table_builder builder = table_builder_create(context, &tree, table);
    SCOPED(tree_source) struct tree_source *source = create_bottom_up_source(&builder, &tree);
    source->limits_top_rows = limits_functions;
    return fill_tree_table(&builder, source);
}

[[nodiscard]] static struct error *build_bottom_up_report(struct report_context *context, struct document *document)
{
    return fill_bottom_up_table(context, false, &document->table);
}

const struct report_type bottom_up_report = {
    .name = "bottom-up",
    .description = "the call tree, from hot functions to callers",
    .build = build_bottom_up_report,
    .capabilities = METRIC_TABLE_CAPABILITIES | CAN_APPLY_MIN_PERCENT,
    .shows_stacks = true,
    .layout = LAYOUT_TREE,
    .menu = {.key = 'B', .label = "bottom-up tree", .follows_cursor = true},
};
