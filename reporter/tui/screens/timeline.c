// The timeline, in which a range of bins can be marked.
#include "reporter/tui/screens/screen.h"

// After the columns of the groups come the bin's number, its start and its end.
enum { BIN_NUMBER, BIN_START, BIN_END };

static const struct cell *get_bin_cells(const struct screen *screen, size_t row)
{
    const struct browser_query *query = screen->query;
    size_t group_count = query->options.table.group_by.count ? query->context.grouping.count : 0;
    return table_get_cells(screen->grid.table, &screen->grid.rows.items[row]) + group_count;
}

[[nodiscard]] static struct error *open_timeline(struct screen *screen)
{
    static const char *const short_titles[] = {[BIN_NUMBER] = "Bin", [BIN_START] = "Start", [BIN_END] = "End"};
    struct table *table = &screen->document.table;
    TRY(browser_query_build_report(screen->query, &screen->document));
    strbuf_append(&screen->title, "Timeline");
    grid_show_all_rows(&screen->grid);
    for (size_t i = 0; table->rows.count && i < COUNT_OF(short_titles); i++)
        table->columns.items[get_bin_cells(screen, 0) - table_get_cells(table, table->rows.items) + i].short_title =
            short_titles[i];
    return nullptr;
}

static bool handle_timeline_key(struct screen *screen, int key)
{
    if (key != KEYCODE_ESCAPE || !screen->grid.range_anchor_row)
        return grid_handle_key(&screen->grid, key);
    screen->grid.range_anchor_row = 0;
    return true;
}

static void append_time(struct strbuf *out, uint64_t time_ns)
{
    cell_append_text(out, &COUNT_CELL(CELL_TIMESTAMP, time_ns), NUMBERS_MACHINE_READABLE);
    while (out->bytes[out->length - 1] == '0' && out->bytes[out->length - 2] != '.')
        strbuf_resize(out, out->length - 1);
}

bool timeline_mark_range_endpoint(struct screen *screen, struct strbuf *range)
{
    const struct report_options *options = &screen->query->options;
    struct grid *grid = &screen->grid;
    if (!grid_get_cursor_row(grid))
        return false;
    if (!grid->range_anchor_row) {
        grid->range_anchor_row = grid->scroll.cursor + 1;
        strbuf_append(&screen->message, "Move to the other end of the range, and press Enter again.");
        return false;
    }
    const struct cell *anchor_cells = get_bin_cells(screen, grid->range_anchor_row - 1),
                      *cursor_cells = get_bin_cells(screen, grid->scroll.cursor);
    // The last bin also holds the sample that falls on its end.
    bool has_last_bin =
        MAX(anchor_cells[BIN_NUMBER].count, cursor_cells[BIN_NUMBER].count) + 1 == options->table.bin_count;
    uint64_t end_ns =
        has_last_bin ? options->query.time_span.to_ns : MAX(anchor_cells[BIN_END].count, cursor_cells[BIN_END].count);
    append_time(range, MIN(anchor_cells[BIN_START].count, cursor_cells[BIN_START].count));
    strbuf_append_char(range, ':');
    if (end_ns != UINT64_MAX)
        append_time(range, end_ns);
    grid->range_anchor_row = 0;
    return true;
}

const struct screen_type timeline_screen = {.size = sizeof(struct screen),
                                            .hints = "Esc back  Enter mark each end of a range  g group",
                                            .open = open_timeline,
                                            .handle_key = handle_timeline_key};
