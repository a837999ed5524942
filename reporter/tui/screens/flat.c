// Hotspots and hardware events. As in perf report, a search hides the other rows, and changes no value.
#include "reporter/tui/screens/screen.h"

struct flat_screen_state {
    struct screen screen;
    struct aggregate rows;
};

static void move_cursor_to_item(struct grid *grid, uint32_t item)
{
    for (size_t i = 0; i < grid->rows.count; i++)
        if (grid->rows.items[i].item == item)
            scroll_set_cursor(&grid->scroll, i);
}

[[nodiscard]] static struct error *open_flat(struct screen *screen)
{
    struct aggregate *rows = &((struct flat_screen_state *)screen)->rows;
    struct browser_query *query = screen->query;
    bool is_per_event = query->plan.value_type_choice == VALUE_TYPES_PER_EVENT;
    uint64_t key;
    TRY(report_context_add_user_formulas(&query->context));
    TRY(report_context_query_visible_rows(&query->context, rows));
    TRY(fill_flat_table(&query->context, rows, is_per_event, &screen->document.table));
    TRY(table_select_columns(&screen->document.table, &query->options.table.columns));
    screen_set_grouping_title(screen, is_per_event ? "Events" : "Hotspots");
    grid_show_all_rows(&screen->grid);
    if (!selected_row_get_key(&screen->focus, &rows->frame_keys, &key))
        return nullptr;
    AGGREGATE_EACH_CHILD(node, rows, AGGREGATE_ROOT)
        if (rows->nodes.rows[node].key == key)
            move_cursor_to_item(&screen->grid, node);
    return nullptr;
}

static struct selected_row get_selected_flat_row(const struct screen *screen)
{
    const struct row *row = grid_get_cursor_row(&screen->grid);
    return selected_row_from_node(&((const struct flat_screen_state *)screen)->rows, row ? row->item : NO_ID);
}

static bool filter_rows_by_search(struct screen *screen, size_t start_offset, bool is_backward)
{
    struct grid *grid = &screen->grid;
    const char *text = strbuf_get_string(&screen->search_text);
    if (start_offset)
        return grid_find_row(grid, text, start_offset, is_backward);
    uint32_t selected_item = grid_get_cursor_row(grid) ? grid_get_cursor_row(grid)->item : NO_ID;
    grid->rows.count = grid->scroll.cursor = 0;
    ARRAY_EACH(row, &grid->table->rows)
        if (!*text || grid_is_matching_row(grid, row, text))
            ARRAY_PUSH(&grid->rows, *row);
    if (!*text && selected_item != NO_ID)
        move_cursor_to_item(grid, selected_item);
    return grid->rows.count;
}

static void release_flat(struct screen *screen)
{
    aggregate_release(&((struct flat_screen_state *)screen)->rows);
}

const struct screen_type flat_screen = {
    .size = sizeof(struct flat_screen_state),
    .hints = "Enter open  s source  T B trees  f flame  / search  m menu  a instructions  g group  t thread  i summary",
    .open = open_flat,
    .get_selected_row = get_selected_flat_row,
    .find_match = filter_rows_by_search,
    .release = release_flat,
    .search_hides_rows = true};
