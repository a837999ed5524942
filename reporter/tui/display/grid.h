// A scrollable table widget with a cursor. It uses the text format's table layout, with the metric columns first. Only
// the visible rows and a fixed number of others are formatted, so drawing time is independent of the row count.
#pragma once

#include "reporter/reports/table/table.h"
#include "reporter/tui/display/scroll.h"
#include "reporter/tui/display/terminal.h"

struct grid {
    const struct table *table;
    ARRAY(struct row) rows; // The displayed rows, in order. The grid's owner maintains this list.
    struct scroll scroll;
    bool is_diff;
    size_t range_anchor_row; // The 1-based row from which a range extends to the cursor, or 0.

    size_t skipped_metric_count, skipped_text_width; // Horizontal scroll offset: metric columns first, then text.
    bool has_more_metrics;                           // The last draw omitted metric columns on the right.
};

// Shows all rows of the table.
void grid_show_all_rows(struct grid *grid);
size_t grid_get_header_height(const struct grid *grid);
// Scrolls the cursor into view, as grid_draw does. Returns the index after the last visible row.
size_t grid_update_viewport(struct grid *grid, struct area area);
void grid_draw(struct grid *grid, struct area area);
// Returns false if `key` is not a navigation key.
bool grid_handle_key(struct grid *grid, int key);
// nullptr if there are no rows.
const struct row *grid_get_cursor_row(const struct grid *grid);
// Whether any grouping cell of `row` contains `text`, ignoring case.
bool grid_is_matching_row(const struct grid *grid, const struct row *row, const char *text);
// Moves to the nearest row that matches, starting `start_offset` rows away. False if there is none.
bool grid_find_row(struct grid *grid, const char *text, size_t start_offset, bool is_backward);
// Returns the title of the metric column at `index` from the left, or nullptr.
const char *grid_get_metric_title(const struct grid *grid, size_t index);
// Appends one line per cell of the cursor's row, with the column title and the untruncated value.
void grid_describe_cursor_row(const struct grid *grid, struct strbuf *out);
void grid_release(struct grid *grid);
