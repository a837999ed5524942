// One function's entry of gprof-cc: itself, its callers and its callees.
#include "reporter/tui/screens/screen.h"

#include "reporter/query/call_graph.h"

// More callers than this would push the callees off a small terminal.
constexpr int INITIAL_CALLER_LIMIT = 7;

struct calls_screen_state {
    struct screen screen;
    const struct aggregate *tree;
    size_t first_caller, caller_count; // Among the table's rows, whose items are nodes.
    struct row more_callers_row;
};

struct entry_builder {
    struct table_builder builder;
    const struct aggregate *tree;
    const struct call_graph *graph;
    size_t first_children_column, name_column;
};

// A table builder has only self and total metrics, so the children's cells come from a temporary row with that total.
static void add_call(struct entry_builder *entry, const struct call *call, uint32_t function, const char *guide)
{
    struct table *table = entry->builder.table;
    struct sample_sum children[DIFF_SIDE_COUNT];
    call_compute_children_sums(call, children);
    uint32_t node = entry->graph->calls.rows[entry->graph->functions.rows[function].call].node;
    const struct node *function_node = &entry->tree->nodes.rows[node];
    table_builder_add_row(&entry->builder, function_node->level ? nullptr : &function_node->sample_ref, call->self,
                          call->total, 0, node);
    const struct cell *children_cells = table_builder_add_row(&entry->builder, nullptr, call->self, children, 0, node);
    table->cells.count = table->rows.items[--table->rows.count].first_cell;
    struct cell *cells = table_get_cells(table, &ARRAY_LAST(&table->rows));
    for (size_t i = entry->first_children_column; i < entry->name_column; i++)
        cells[i] = children_cells[i];
    cells[entry->name_column] = get_node_label_cell(entry->tree, node);
    ARRAY_LAST(&table->rows).guide = guide;
}

static void add_heading(struct entry_builder *entry, const char *text)
{
    table_add_row(entry->builder.table, 0, NO_ID)[entry->name_column] = TEXT_CELL(text);
}

// Returns the number of caller or callee rows added.
static size_t add_callers_or_callees(struct entry_builder *entry, uint32_t function, bool are_callers)
{
    struct table *table = entry->builder.table;
    add_heading(entry, are_callers ? "Called by:" : "Calls:");
    size_t first_row = table->rows.count;
    for (uint32_t id = 0; id < entry->graph->calls.count; id++) {
        const struct call *call = &entry->graph->calls.rows[id];
        if (call->caller != NO_ID && (are_callers ? call->callee : call->caller) == function)
            add_call(entry, call, are_callers ? call->caller : call->callee, "  ");
    }
    table_sort(table, first_row);
    if (table->rows.count == first_row)
        table_get_cells(table, &ARRAY_LAST(&table->rows))[entry->name_column].text =
            are_callers ? "No caller was sampled." : "No callee was sampled.";
    return table->rows.count - first_row;
}

static void add_columns(struct entry_builder *entry)
{
    struct table_builder *builder = &entry->builder;
    struct metric_column self_metric = table_builder_get_primary_metric(builder);
    table_builder_add_call_graph_total(builder);
    table_builder_add_primary_column(builder, "", ":Self", self_metric);
    entry->first_children_column = builder->sources.count;
    table_builder_add_primary_column(builder, "", ":Children", (struct metric_column){self_metric.kind, 0, true});
    entry->name_column = table_builder_add_column(builder, "Name", COLUMN_GROUP, COLUMN_INDENTED, nullptr);
    table_builder_add_detail_columns(builder, &entry->tree->frame_keys);
}

// Without a focus, selects the key of the node with the greatest self value.
[[nodiscard]] static struct error *select_function_key(const struct screen *screen, const struct aggregate *tree,
                                                       uint64_t *key)
{
    uint32_t hottest_node = AGGREGATE_ROOT;
    if (selected_row_get_key(&screen->focus, &tree->frame_keys, key))
        return nullptr;
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++)
        if (!tree->nodes.rows[id].level &&
            (hottest_node == AGGREGATE_ROOT ||
             aggregate_get_self(tree, id)->value > aggregate_get_self(tree, hottest_node)->value))
            hottest_node = id;
    *key = tree->nodes.rows[hottest_node].key;
    return hottest_node == AGGREGATE_ROOT ? error_new("there are no samples, so there are no calls to show") : nullptr;
}

static void show_callers(struct calls_screen_state *calls, size_t count)
{
    struct grid *grid = &calls->screen.grid;
    grid->rows.count = 0;
    for (size_t i = 0; i < grid->table->rows.count; i++) {
        bool is_omitted = i >= calls->first_caller + count && i < calls->first_caller + calls->caller_count;
        if (!is_omitted)
            ARRAY_PUSH(&grid->rows, grid->table->rows.items[i]);
        else if (i == calls->first_caller + count)
            ARRAY_PUSH(&grid->rows, calls->more_callers_row);
    }
}

[[nodiscard]] static struct error *build_calls_table(struct calls_screen_state *calls, struct entry_builder *entry,
                                                     uint32_t function)
{
    const struct report_options *options = &calls->screen.query->options;
    struct table *table = entry->builder.table;
    add_columns(entry);
    TRY(table_set_sort_order(table, &options->table));
    add_call(entry, &entry->graph->calls.rows[entry->graph->functions.rows[function].call], function, nullptr);
    screen_set_title(&calls->screen, "Callers and callees of ", table->cells.items[entry->name_column].text);
    calls->caller_count = add_callers_or_callees(entry, function, true);
    calls->first_caller = table->rows.count - calls->caller_count;
    add_callers_or_callees(entry, function, false);
    size_t visible_caller_count =
        calls->caller_count > INITIAL_CALLER_LIMIT + 1 ? INITIAL_CALLER_LIMIT : calls->caller_count;
    add_heading(entry, arena_format(&table->arena, "  ... %zu more (+)", calls->caller_count - visible_caller_count));
    calls->more_callers_row = table->rows.items[--table->rows.count];
    show_callers(calls, visible_caller_count);
    return table_select_columns(table, &options->table.columns);
}

[[nodiscard]] static struct error *open_calls(struct screen *screen)
{
    struct calls_screen_state *calls = (struct calls_screen_state *)screen;
    struct keyed_function lookup_key = {};
    TRY(browser_query_get_call_tree(screen->query, &calls->tree));
    TRY(select_function_key(screen, calls->tree, &lookup_key.key));
    SCOPED_VALUE(call_graph) struct call_graph graph = call_graph_create_for_key(calls->tree, lookup_key.key);
    uint32_t function = ID_FIND(&graph.functions, &lookup_key);
    if (function == NO_ID)
        return error_new("that function would be on no stack that is left");
    struct entry_builder entry = {table_builder_create(&screen->query->context, calls->tree, &screen->document.table),
                                  calls->tree, &graph};
    struct error *err = build_calls_table(calls, &entry, function);
    table_builder_release(&entry.builder);
    return err;
}

static bool handle_calls_key(struct screen *screen, int key)
{
    struct calls_screen_state *calls = (struct calls_screen_state *)screen;
    bool is_on_more_callers_row = grid_get_cursor_row(&screen->grid)->first_cell == calls->more_callers_row.first_cell;
    if (key == '+' || key == 'e' || key == 'E' || (key == KEYCODE_ENTER && is_on_more_callers_row))
        show_callers(calls, calls->caller_count);
    else
        return grid_handle_key(&screen->grid, key);
    return true;
}

static struct selected_row get_selected_call(const struct screen *screen)
{
    struct selected_row selected_row = selected_row_from_node(((const struct calls_screen_state *)screen)->tree,
                                                              grid_get_cursor_row(&screen->grid)->item);
    // A row is summed over all threads, or whatever else is above the stacks.
    selected_row.grouping = grouping_list_filter(&selected_row.grouping, true);
    return selected_row;
}

static bool find_call(struct screen *screen, size_t start_offset, bool is_backward)
{
    show_callers((struct calls_screen_state *)screen, ((struct calls_screen_state *)screen)->caller_count);
    return grid_find_row(&screen->grid, strbuf_get_string(&screen->search_text), start_offset, is_backward);
}

const struct screen_type calls_screen = {
    .size = sizeof(struct calls_screen_state),
    .hints = "Esc back  Enter go there  s source  a instructions  x hide  R make root  B bottom-up",
    .open = open_calls,
    .handle_key = handle_calls_key,
    .get_selected_row = get_selected_call,
    .find_match = find_call};
