#include "reporter/tui/display/dialogs.h"

#include "base/cli/printable.h"
#include "reporter/output/shorten.h"

constexpr int FRAME_LINE_COUNT = 2;

struct area draw_window_frame(const char *title, const char *corner_text, const char *hints)
{
    struct area screen_area = terminal_erase();
    size_t corner_width = *corner_text ? MIN(printable_get_width(corner_text) + 2, screen_area.width) : 0;
    size_t available_width = screen_area.width - MIN(screen_area.width, corner_width + 2);
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(left_text);
    strbuf_append_printable(&printable_text, title);
    strbuf_append_char(&left_text, ' ');
    if (printable_get_width(strbuf_get_string(&printable_text)) > available_width)
        strbuf_append_truncated(&left_text, printable_text.bytes, available_width);
    else
        strbuf_append(&left_text, strbuf_get_string(&printable_text));
    SCOPED(memory) char *right_text = string_format(" %s", corner_text);
    terminal_write(0, 0, screen_area.width, STYLE_BAR, left_text.bytes);
    terminal_write(0, screen_area.width - corner_width, corner_width, STYLE_NOTICE, right_text);
    terminal_write(screen_area.height - 1, 0, screen_area.width, STYLE_BAR, hints);
    return (struct area){1, MAX(screen_area.height, FRAME_LINE_COUNT) - FRAME_LINE_COUNT, screen_area.width};
}

static bool is_graphic_character(int key)
{
    return key > ' ' && key <= '~';
}

static bool is_cancel_key(int key)
{
    return key == KEYCODE_ESCAPE || key == KEYCODE_EOF;
}

void dialog_show_text(const char *title, text_view_writer *write, const void *content)
{
    SCOPED_VALUE(text_view) struct text_view text_view = {write, content};
    int key;
    do {
        struct area area = draw_window_frame(title, "", " Esc back");
        text_view_draw(&text_view, area);
        if (text_view_has_more_lines(&text_view))
            terminal_write(area.top + area.height, 0, area.width, STYLE_BAR, " Space more  Esc back");
        key = terminal_read_key();
        text_view_handle_key(&text_view, key);
    } while (!is_cancel_key(key) && key != KEYCODE_ENTER && !is_graphic_character(key));
    if (is_graphic_character(key))
        terminal_unread_key(key);
}

// Moves the cursor to the next label that begins with `key`.
static void jump_to_initial(struct scroll *scroll, const string_list *labels, int key)
{
    for (size_t step = 1; step <= labels->count; step++) {
        size_t index = get_circular_index(scroll->cursor, step, false, labels->count);
        if (*labels->items[index] == key) {
            scroll_set_cursor(scroll, index);
            return;
        }
    }
}

bool dialog_show_menu(const char *title, const string_list *labels, size_t *selected_index)
{
    struct scroll scroll = {.cursor = *selected_index};
    int key;
    do {
        struct area area = draw_window_frame(title, "", " Enter choose  Esc back");
        scroll_follow_cursor(&scroll, labels->count, area.height);
        for (size_t i = scroll.top; i < MIN(labels->count, scroll.top + area.height); i++) {
            SCOPED(memory) char *line = string_format("%c %s", i == scroll.cursor ? '>' : ' ', labels->items[i]);
            terminal_write(area.top + i - scroll.top, 0, area.width, i == scroll.cursor ? STYLE_CURSOR : STYLE_PLAIN,
                           line);
        }
        key = terminal_read_key();
        if (!scroll_handle_key(&scroll, key, labels->count))
            jump_to_initial(&scroll, labels, key);
    } while (!is_cancel_key(key) && key != KEYCODE_ENTER && key != 'q');
    if (key == 'q')
        terminal_unread_key(key);
    *selected_index = scroll.cursor;
    return key == KEYCODE_ENTER && labels->count;
}

// A line wider than the terminal is scrolled to its end, where the insertion point is.
static void draw_input_line(const char *prompt, const char *typed_text, struct area screen_area)
{
    SCOPED_STRBUF(line);
    strbuf_append(&line, prompt);
    strbuf_append_printable(&line, typed_text);
    size_t width = printable_get_width(line.bytes);
    const char *visible_text =
        line.bytes +
        (width < screen_area.width ? 0 : printable_get_prefix_length(line.bytes, width - screen_area.width + 2));
    terminal_write(screen_area.height - 1, 0, screen_area.width, STYLE_PLAIN, visible_text);
    terminal_write(screen_area.height - 1, printable_get_width(visible_text), 1, STYLE_CURSOR, " ");
}

static void remove_last_character(struct strbuf *text)
{
    size_t length = text->length;
    while (length && (text->bytes[--length] & 0xc0) == 0x80)
        continue;
    strbuf_resize(text, length);
}

bool dialog_read_line(const char *prompt, dialog_draw_callback *draw, void *context, struct strbuf *input)
{
    int key;
    do {
        struct area screen_area = terminal_erase();
        draw(context, strbuf_get_string(input));
        draw_input_line(prompt, strbuf_get_string(input), screen_area);
        key = terminal_read_key();
        if (key == KEYCODE_BACKSPACE)
            remove_last_character(input);
        else if (key == KEYCODE_CLEAR_LINE)
            strbuf_resize(input, 0);
        else if (key >= ' ' && key <= UINT8_MAX)
            strbuf_append_char(input, (char)key);
    } while (!is_cancel_key(key) && key != KEYCODE_ENTER);
    return key == KEYCODE_ENTER;
}
