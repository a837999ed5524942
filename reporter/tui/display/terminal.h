// Character cell output and key input; the only module that uses ncurses. After terminal_open, the terminal's state is
// restored on every process exit except SIGKILL.
#pragma once

#include "base/error.h"

// Any other key is its byte.
enum key {
    KEYCODE_TAB = '\t',
    KEYCODE_ENTER = '\n',
    KEYCODE_CLEAR_LINE = 'U' & 0x1f,
    KEYCODE_ESCAPE = 0x1b,
    KEYCODE_UP = 0x100,
    KEYCODE_DOWN,
    KEYCODE_LEFT,
    KEYCODE_RIGHT,
    KEYCODE_PAGE_UP,
    KEYCODE_PAGE_DOWN,
    KEYCODE_HOME,
    KEYCODE_END,
    KEYCODE_BACK_TAB,
    KEYCODE_BACKSPACE,
    KEYCODE_HELP,
    KEYCODE_REDRAW, // The screen needs a redraw, possibly after a resize.
    KEYCODE_EOF,    // The terminal was closed.
};

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_BAR,
    STYLE_CURSOR,
    STYLE_DIM,
    STYLE_NOTICE,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_FLAME_RED, // This and the following styles are for flame graph boxes.
    STYLE_FLAME_ORANGE,
    STYLE_FLAME_YELLOW,
    STYLE_FLAME_GRAY,
    STYLE_FLAME_BLUE,
    STYLE_FLAME_MATCH,
    STYLE_COUNT,
};

// A range of full-width terminal lines.
struct area {
    size_t top, height, width;
};

// Returns an error unless stdin and stdout are a terminal with cursor addressing. Does not modify the terminal.
[[nodiscard]] struct error *terminal_check_capabilities(void);
[[nodiscard]] struct error *terminal_open(void);
void terminal_close(void);

// Erases the off-screen buffer, and returns the terminal's size.
struct area terminal_erase(void);
// Escapes unprintable characters in `text`, and truncates or pads it to `width` columns.
void terminal_write(size_t line, size_t column, size_t width, enum style style, const char *text);
bool terminal_has_color(void);
void terminal_refresh(void);
// Refreshes the terminal, and blocks until a key is pressed.
int terminal_read_key(void);
// Pushes the byte `key` back onto the input queue.
void terminal_unread_key(int key);
