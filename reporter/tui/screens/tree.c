// The top-down and bottom-up trees. A node's children are loaded lazily from the report's tree_source, when it is
// expanded or visible. A single child is not indented, so that a deep stack does not run off to the right:
//
//     - main
//     |-- parse
//     | - read_token
//     | + refill
//     `-+ print
#include "reporter/tui/screens/matches.h"

#include "reporter/reports/tree.h"
#include "schema/model/symbol_coverage.h"

constexpr int ROOT_ROW = 0;
// Expansion thresholds: initially and for E, as percentages of the grand total; for e, of the subtree's total.
constexpr double INITIAL_EXPAND_PERCENT = 20.0;
constexpr double EXPAND_ALL_PERCENT = 1.0;
constexpr double EXPAND_SUBTREE_PERCENT = 5.0;

struct tree_row {
    struct tree_node tree_node; // Its node is NO_ID for the row of others.
    struct row row;             // Its item is this tree row's index.
    uint32_t parent, first_child, child_count;
    bool has_loaded_children, is_expanded;
    char *expand_marker; // Points into the guide string while the row is displayed.
};

struct tree_screen_state {
    struct screen screen;
    struct table_builder builder;
    struct tree_source *source;
    ARRAY(struct tree_row) tree_rows; // Siblings are contiguous and sorted.
    struct arena guides;
    struct search_matches matches;
};

// Converts the table's rows, whose items index `tree_nodes`, into tree rows. Their cells stay in the table.
static void move_table_rows_to_tree(struct tree_screen_state *tree, uint32_t parent, const struct tree_node *tree_nodes)
{
    struct table *table = tree->builder.table;
    ARRAY_EACH(row, &table->rows) {
        struct tree_row tree_row = {
            .tree_node = {.node = NO_ID}, .row = *row, .parent = parent, .has_loaded_children = row->item == NO_ID};
        if (row->item != NO_ID)
            tree_row.tree_node = tree_nodes[row->item];
        tree_row.row.item = (uint32_t)tree->tree_rows.count;
        ARRAY_PUSH(&tree->tree_rows, tree_row);
    }
    table->rows.count = 0;
}

static void load_children(struct tree_screen_state *tree, uint32_t id)
{
    SCOPED(array) tree_node_list children = {};
    struct sample_sum other_sums[DIFF_SIDE_COUNT] = {};
    double min_percent = report_options_get_min_percent(&tree->screen.query->options, 0);
    if (tree->tree_rows.items[id].has_loaded_children)
        return;
    tree->source->list_children(tree->source, tree->tree_rows.items[id].tree_node, &children);
    for (uint32_t i = 0; i < children.count; i++) {
        if (table_builder_is_above_threshold(&tree->builder, children.items[i].total, min_percent))
            tree_add_row(&tree->builder, tree->source->tree, children.items[i], 0, i, true);
        else
            sample_sums_add(other_sums, children.items[i].total, DIFF_SIDE_COUNT);
    }
    table_sort(tree->builder.table, 0);
    if (!sample_sums_are_empty(other_sums, DIFF_SIDE_COUNT))
        table_builder_add_others_row(&tree->builder, other_sums, other_sums, 0);
    struct tree_row *tree_row = &tree->tree_rows.items[id];
    tree_row->has_loaded_children = true;
    tree_row->first_child = (uint32_t)tree->tree_rows.count;
    tree_row->child_count = (uint32_t)tree->builder.table->rows.count;
    move_table_rows_to_tree(tree, id, children.items);
}

static void expand_row(struct tree_screen_state *tree, uint32_t id)
{
    load_children(tree, id);
    tree->tree_rows.items[id].is_expanded = tree->tree_rows.items[id].child_count;
}

// Expands `start_row`, and every descendant whose total is at least `percent` of the grand total.
static void expand_to_threshold(struct tree_screen_state *tree, uint32_t start_row, double percent)
{
    SCOPED(array) id_list pending_rows = {};
    ARRAY_PUSH(&pending_rows, start_row);
    while (pending_rows.count) {
        uint32_t id = pending_rows.items[--pending_rows.count];
        expand_row(tree, id);
        const struct tree_row *tree_row = &tree->tree_rows.items[id];
        for (uint32_t child = tree_row->first_child; child < tree_row->first_child + tree_row->child_count; child++)
            if (table_builder_is_above_threshold(&tree->builder, tree->tree_rows.items[child].tree_node.total, percent))
                ARRAY_PUSH(&pending_rows, child);
    }
}

static void expand_subtree(struct tree_screen_state *tree, uint32_t id)
{
    const struct report_context *context = tree->builder.context;
    double subtree_percent = 0;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        subtree_percent =
            MAX(subtree_percent,
                compute_percent(report_context_get_weight(context, tree->tree_rows.items[id].tree_node.total[side]),
                                report_context_get_weight(context, tree->builder.grand_total[side])));
    expand_to_threshold(tree, id, subtree_percent * EXPAND_SUBTREE_PERCENT / 100);
}

struct pending_row {
    uint32_t id;
    const char *guide, *child_guide;
};

typedef ARRAY(struct pending_row) pending_row_stack;

static void push_children(struct tree_screen_state *tree, struct pending_row parent, pending_row_stack *pending_rows)
{
    const struct tree_row *tree_row = &tree->tree_rows.items[parent.id];
    bool are_top_rows = parent.id == ROOT_ROW && !tree->source->shows_root;
    for (uint32_t i = tree_row->is_expanded ? tree_row->child_count : 0; i-- > 0;) {
        struct pending_row child = {tree_row->first_child + i, parent.child_guide, parent.child_guide};
        bool is_last = i + 1 == tree_row->child_count;
        if (are_top_rows) {
            child.child_guide = "  ";
        } else if (tree_row->child_count > 1) {
            child.guide = arena_format(&tree->guides, "%s%s", parent.child_guide, is_last ? "`-" : "|-");
            child.child_guide = arena_format(&tree->guides, "%s%s", parent.child_guide, is_last ? "  " : "| ");
        }
        ARRAY_PUSH(pending_rows, child);
    }
}

// Fills the grid with the expanded part of the tree, and puts the cursor on `selected_id`.
static void rebuild_grid_rows(struct tree_screen_state *tree, uint32_t selected_id)
{
    struct grid *grid = &tree->screen.grid;
    SCOPED(array) pending_row_stack pending_rows = {};
    uint64_t limit = table_options_get_row_limit(&tree->screen.query->options.table);
    arena_release(&tree->guides);
    grid->rows.count = grid->scroll.cursor = 0;
    ARRAY_PUSH(&pending_rows, (struct pending_row){ROOT_ROW, "", ""});
    while (pending_rows.count && grid->rows.count < limit) {
        struct pending_row current_row = pending_rows.items[--pending_rows.count];
        struct tree_row *tree_row = &tree->tree_rows.items[current_row.id];
        push_children(tree, current_row, &pending_rows);
        if (current_row.id == ROOT_ROW && !tree->source->shows_root)
            continue;
        char *guide = arena_format(&tree->guides, "%s+ ", current_row.guide);
        tree_row->expand_marker = guide + strlen(current_row.guide);
        tree_row->row.guide = guide;
        if (current_row.id == selected_id)
            scroll_set_cursor(&grid->scroll, grid->rows.count);
        ARRAY_PUSH(&grid->rows, tree_row->row);
    }
}

// Expands the path to `node` of the top-down tree. Returns its tree row, or that of its nearest ancestor with one.
static uint32_t expand_path_to_node(struct tree_screen_state *tree, uint32_t node)
{
    SCOPED(array) id_list path = {};
    uint32_t id = ROOT_ROW;
    for (; node != AGGREGATE_ROOT; node = tree->source->tree->nodes.rows[node].parent)
        ARRAY_PUSH(&path, node);
    while (path.count) {
        expand_row(tree, id);
        uint32_t child = tree->tree_rows.items[id].first_child, end = child + tree->tree_rows.items[id].child_count;
        for (node = path.items[--path.count]; child < end && tree->tree_rows.items[child].tree_node.node != node;)
            child++;
        if (child == end)
            break;
        id = child;
    }
    return id;
}

// Returns the tree row for the cursor.
static uint32_t expand_to_focus(struct tree_screen_state *tree)
{
    const struct aggregate *call_tree = tree->source->tree;
    uint32_t node = find_focused_node(&tree->screen, call_tree);
    if (tree->source->shows_root) {
        expand_to_threshold(tree, ROOT_ROW, INITIAL_EXPAND_PERCENT);
        return node == NO_ID ? ROOT_ROW : expand_path_to_node(tree, node);
    }
    expand_row(tree, ROOT_ROW);
    for (uint32_t id = ROOT_ROW + 1; node != NO_ID && id < tree->tree_rows.count; id++) {
        uint32_t row_node = tree->tree_rows.items[id].tree_node.node;
        if (row_node != NO_ID && call_tree->nodes.rows[row_node].key == call_tree->nodes.rows[node].key) {
            expand_row(tree, id);
            return id;
        }
    }
    return ROOT_ROW;
}

[[nodiscard]] static struct error *open_tree(struct screen *screen)
{
    struct tree_screen_state *tree = (struct tree_screen_state *)screen;
    struct browser_query *query = screen->query;
    struct table *table = &screen->document.table;
    bool is_top_down = query->plan.report == &top_down_report;
    const struct aggregate *call_tree;
    TRY(browser_query_get_call_tree(query, &call_tree));
    screen_set_grouping_title(screen, is_top_down ? "Top-down tree" : "Bottom-up tree");
    tree->builder = table_builder_create(&query->context, call_tree, table);
    tree->source = (is_top_down ? create_top_down_source : create_bottom_up_source)(&tree->builder, call_tree);
    TRY(table_set_sort_order(table, &query->options.table));
    TRY(table_select_columns(table, &query->options.table.columns));
    struct tree_node root_node = make_tree_node(call_tree, AGGREGATE_ROOT);
    tree_add_row(&tree->builder, call_tree, root_node, 0, 0, true);
    move_table_rows_to_tree(tree, NO_ID, &root_node);
    rebuild_grid_rows(tree, expand_to_focus(tree));
    return nullptr;
}

static void draw_tree(struct screen *screen, struct area area)
{
    struct tree_screen_state *tree = (struct tree_screen_state *)screen;
    struct grid *grid = &screen->grid;
    size_t end = grid_update_viewport(grid, area);
    for (size_t i = grid->scroll.top; i < end; i++) {
        load_children(tree, grid->rows.items[i].item);
        const struct tree_row *tree_row = &tree->tree_rows.items[grid->rows.items[i].item];
        if (tree_row->is_expanded || !tree_row->child_count)
            *tree_row->expand_marker = tree_row->is_expanded ? '-' : ' ';
    }
    grid_draw(grid, area);
}

// Returns the top-level ancestor of row `id`.
static uint32_t collapse_all_rows(struct tree_screen_state *tree, uint32_t id)
{
    ARRAY_EACH(tree_row, &tree->tree_rows)
        tree_row->is_expanded = tree_row == tree->tree_rows.items;
    while (id != ROOT_ROW && tree->tree_rows.items[id].parent != ROOT_ROW)
        id = tree->tree_rows.items[id].parent;
    return id;
}

static bool handle_tree_key(struct screen *screen, int key)
{
    struct tree_screen_state *tree = (struct tree_screen_state *)screen;
    if (!grid_get_cursor_row(&screen->grid))
        return false;
    uint32_t id = grid_get_cursor_row(&screen->grid)->item;
    struct tree_row tree_row = tree->tree_rows.items[id];
    bool is_toggle_key = key == KEYCODE_ENTER || key == '+' || key == 'e',
         is_parent_key = key == KEYCODE_LEFT || key == '-';
    if (tree_row.is_expanded && (is_toggle_key || is_parent_key))
        tree->tree_rows.items[id].is_expanded = false;
    else if (tree_row.is_expanded && key == KEYCODE_RIGHT)
        id = tree_row.first_child;
    else if (is_parent_key)
        id = id == ROOT_ROW || (tree_row.parent == ROOT_ROW && !tree->source->shows_root) ? id : tree_row.parent;
    else if (key == 'e')
        expand_subtree(tree, id);
    else if (is_toggle_key || key == KEYCODE_RIGHT)
        expand_row(tree, id);
    else if (key == 'E')
        expand_to_threshold(tree, ROOT_ROW, EXPAND_ALL_PERCENT);
    else if (key == 'C')
        id = collapse_all_rows(tree, id);
    else
        return grid_handle_key(&screen->grid, key);
    rebuild_grid_rows(tree, id);
    return true;
}

static struct selected_row get_selected_tree_row(const struct screen *screen)
{
    const struct tree_screen_state *tree = (const struct tree_screen_state *)screen;
    const struct row *row = grid_get_cursor_row(&screen->grid);
    return selected_row_from_node(tree->source->tree, row ? tree->tree_rows.items[row->item].tree_node.node : NO_ID);
}

// The bottom-up tree has each function with samples as a top row, and is far too large to search below those.
static bool find_tree_row(struct screen *screen, size_t start_offset, bool is_backward)
{
    struct tree_screen_state *tree = (struct tree_screen_state *)screen;
    if (!tree->source->shows_root)
        return grid_find_row(&screen->grid, strbuf_get_string(&screen->search_text), start_offset, is_backward);
    uint32_t node = search_matches_find_next(&tree->matches, screen, tree->source->tree, start_offset, is_backward);
    if (node != NO_ID)
        rebuild_grid_rows(tree, expand_path_to_node(tree, node));
    return node != NO_ID;
}

static void release_tree(struct screen *screen)
{
    struct tree_screen_state *tree = (struct tree_screen_state *)screen;
    table_builder_release(&tree->builder);
    tree_source_destroy(tree->source);
    array_cleanup(&tree->tree_rows);
    array_cleanup(&tree->matches.nodes);
    arena_release(&tree->guides);
}

const struct screen_type tree_screen = {
    .size = sizeof(struct tree_screen_state),
    .hints = "Esc back  Enter open  e deeper  C close all  b callers  s source  x hide  R make root  / search",
    .open = open_tree,
    .draw = draw_tree,
    .handle_key = handle_tree_key,
    .get_selected_row = get_selected_tree_row,
    .find_match = find_tree_row,
    .release = release_tree};
