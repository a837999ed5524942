// A scrollable text pane, whose lines are regenerated when the width changes.
#pragma once

#include "base/strbuf.h"
#include "reporter/tui/display/scroll.h"
#include "reporter/tui/display/terminal.h"

// Adds printable lines.
typedef void text_view_writer(const void *content, size_t width, struct strbuf *out);

// The caller sets `write` and `content`, and zero-initializes the other members.
struct text_view {
    text_view_writer *write;
    const void *content;
    size_t width;
    struct strbuf text;
    string_list lines;
    struct scroll scroll;     // Its cursor is the top line.
    size_t match_line_number; // The 1-based line of the search match, or 0.
};

// For content that is a string of printable lines.
text_view_writer text_view_write_wrapped;

void text_view_draw(struct text_view *text_view, struct area area);
bool text_view_handle_key(struct text_view *text_view, int key);
// As grid_find_row.
bool text_view_find_line(struct text_view *text_view, const char *text, size_t start_offset, bool is_backward);
bool text_view_has_more_lines(const struct text_view *text_view);
void text_view_release(struct text_view *text_view);
