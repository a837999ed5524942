#include "reporter/tui/display/text_view.h"

#include "base/cli/printable.h"
#include "reporter/output/output.h"

constexpr int HANGING_INDENT = 2;
constexpr int MAX_CHARACTER_WIDTH = 2;

void text_view_write_wrapped(const void *content, size_t width, struct strbuf *out)
{
    SCOPED(memory) char *copy = string_copy(content);
    char *remaining_text = copy;
    for (const char *line; (line = strsep(&remaining_text, "\n")) && (remaining_text || *line);)
        strbuf_append_wrapped(out, line, 0, HANGING_INDENT, width);
}

// Hard-wraps lines that still exceed `width`, because the pane has no horizontal scrolling.
static void write_lines(struct text_view *text_view, size_t width)
{
    SCOPED_STRBUF(unwrapped_text);
    text_view->width = width;
    text_view->write(text_view->content, width, &unwrapped_text);
    strbuf_resize(&text_view->text, 0);
    char *remaining_text = unwrapped_text.bytes;
    for (const char *line; (line = strsep(&remaining_text, "\n")) && (remaining_text || *line);) {
        do {
            size_t length = printable_get_prefix_length(line, MAX(width, MAX_CHARACTER_WIDTH));
            strbuf_append_bytes(&text_view->text, line, length);
            strbuf_append_char(&text_view->text, '\0');
            line += length;
        } while (*line);
    }
    text_view->lines.count = text_view->match_line_number = 0;
    for (size_t offset = 0; offset < text_view->text.length; offset += strlen(text_view->text.bytes + offset) + 1)
        ARRAY_PUSH(&text_view->lines, text_view->text.bytes + offset);
}

static size_t get_max_top_line(const struct text_view *text_view)
{
    return text_view->lines.count - MIN(text_view->lines.count, text_view->scroll.height);
}

void text_view_draw(struct text_view *text_view, struct area area)
{
    if (area.width != text_view->width)
        write_lines(text_view, area.width);
    text_view->scroll.height = area.height;
    size_t top = text_view->scroll.cursor = MIN(text_view->scroll.cursor, get_max_top_line(text_view));
    for (size_t i = top; i < MIN(text_view->lines.count, top + area.height); i++)
        terminal_write(area.top + i - top, 0, area.width,
                       i + 1 == text_view->match_line_number ? STYLE_CURSOR : STYLE_PLAIN, text_view->lines.items[i]);
}

bool text_view_handle_key(struct text_view *text_view, int key)
{
    return scroll_handle_key(&text_view->scroll, key, get_max_top_line(text_view) + 1);
}

bool text_view_find_line(struct text_view *text_view, const char *text, size_t start_offset, bool is_backward)
{
    size_t start_index = text_view->match_line_number ? text_view->match_line_number - 1 : text_view->scroll.cursor;
    text_view->match_line_number = 0;
    for (size_t step = start_offset; *text && step < start_offset + text_view->lines.count; step++) {
        size_t index = get_circular_index(start_index, step, is_backward, text_view->lines.count);
        if (strcasestr(text_view->lines.items[index], text)) {
            text_view->match_line_number = index + 1;
            text_view->scroll.cursor = index - MIN(index, text_view->scroll.height / 2);
            return true;
        }
    }
    return false;
}

bool text_view_has_more_lines(const struct text_view *text_view)
{
    return text_view->scroll.cursor < get_max_top_line(text_view);
}

void text_view_release(struct text_view *text_view)
{
    strbuf_release(&text_view->text);
    array_cleanup(&text_view->lines);
}
