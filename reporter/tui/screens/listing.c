// Annotated source or disassembly. It opens at the hottest row, and has perf annotate's keys for moving by rank.
#include "reporter/tui/screens/screen.h"

struct listing_screen_state {
    struct screen screen;
    id_list ranked_rows; // The rows that have samples.
    size_t rank;         // The index in `ranked_rows` of the last jump target.
};

static void rank_rows(struct listing_screen_state *listing)
{
    struct table *table = &listing->screen.document.table;
    for (uint32_t i = 0; i < table->rows.count; i++)
        table->rows.items[i].item = i;
    grid_show_all_rows(&listing->screen.grid);
    table_sort_by_default(table);
    const struct sort_key *primary_key = table->order.items;
    ARRAY_EACH(row, &table->rows)
        if (table_get_cells(table, row)[primary_key->column].kind != CELL_EMPTY)
            ARRAY_PUSH(&listing->ranked_rows, row->item);
}

// If all rows have the same source file, moves it to the title and hides its column.
static void move_single_file_to_title(struct screen *screen, struct table *table, size_t column)
{
    const struct cell *first_cell = &table_get_cells(table, table->rows.items)[column];
    ARRAY_EACH(row, &table->rows)
        if (cell_compare(&table_get_cells(table, row)[column], first_cell))
            return;
    table->columns.items[column].flags |= COLUMN_HIDDEN;
    if (first_cell->kind == CELL_TEXT)
        strbuf_appendf(&screen->title, " in %s", first_cell->text);
    else
        strbuf_append(&screen->message, "This code has no line information. Press a for its instructions.");
}

static void jump_to_rank(struct listing_screen_state *listing, size_t step_count, bool is_backward)
{
    if (!listing->ranked_rows.count)
        return;
    listing->rank = get_circular_index(listing->rank, step_count, is_backward, listing->ranked_rows.count);
    scroll_set_cursor(&listing->screen.grid.scroll, listing->ranked_rows.items[listing->rank]);
}

[[nodiscard]] static struct error *open_listing(struct screen *screen)
{
    struct table *table = &screen->document.table;
    bool is_by_address = grouping_list_contains(&screen->query->context.grouping, BY_ADDRESS);
    TRY(browser_query_build_report(screen->query, &screen->document));
    const char *name = strchr(screen->query->options.table.source_objects.items[0], '=') + 1;
    if (selected_row_is_in_function(&screen->focus))
        name = sample_ref_get_function(&screen->focus.sample_ref)->name;
    screen_set_title(screen, is_by_address ? "Instructions of " : "Source of ", name);
    for (size_t i = 0; i < table->columns.count; i++) {
        struct column *column = &table->columns.items[i];
        if (string_equals(column->title, groupings[BY_SOURCE_LINE].title))
            column->short_title = "Line";
        else if (!is_by_address && string_equals(column->title, groupings[BY_SOURCE_FILE].title))
            move_single_file_to_title(screen, table, i);
    }
    rank_rows((struct listing_screen_state *)screen);
    jump_to_rank((struct listing_screen_state *)screen, 0, false);
    return nullptr;
}

static bool handle_listing_key(struct screen *screen, int key)
{
    struct listing_screen_state *listing = (struct listing_screen_state *)screen;
    if (key != 'H' && key != KEYCODE_TAB && key != KEYCODE_BACK_TAB)
        return grid_handle_key(&screen->grid, key);
    if (key == 'H')
        listing->rank = 0;
    jump_to_rank(listing, key != 'H', key == KEYCODE_BACK_TAB);
    return true;
}

static struct selected_row get_focused_row(const struct screen *screen)
{
    return screen->focus;
}

static void release_listing(struct screen *screen)
{
    array_cleanup(&((struct listing_screen_state *)screen)->ranked_rows);
}

const struct screen_type listing_screen = {
    .size = sizeof(struct listing_screen_state),
    .hints = "Esc back  Tab next hottest  s source  a instructions  I with callees  b callers  / search",
    .open = open_listing,
    .handle_key = handle_listing_key,
    .get_selected_row = get_focused_row,
    .release = release_listing};
