#include "reporter/tui/display/scroll.h"

#include "reporter/tui/display/terminal.h"

bool scroll_handle_key(struct scroll *scroll, int key, size_t item_count)
{
    size_t last_index = MAX(item_count, 1) - 1, page_height = MAX(scroll->height, 1);
    switch (key) {
    case KEYCODE_UP:
        scroll->cursor -= scroll->cursor > 0;
        break;
    case KEYCODE_DOWN:
        scroll->cursor++;
        break;
    case KEYCODE_PAGE_UP:
        scroll->cursor -= MIN(scroll->cursor, page_height);
        scroll->top -= MIN(scroll->top, page_height);
        break;
    case KEYCODE_PAGE_DOWN:
    case ' ':
        scroll->cursor += page_height;
        scroll->top += page_height;
        break;
    case KEYCODE_HOME:
        scroll->cursor = 0;
        break;
    case KEYCODE_END:
        scroll->cursor = last_index;
        break;
    default:
        return false;
    }
    scroll->cursor = MIN(scroll->cursor, last_index);
    return true;
}

void scroll_follow_cursor(struct scroll *scroll, size_t item_count, size_t height)
{
    bool is_first_draw = !scroll->height;
    scroll->height = MAX(height, 1);
    scroll->cursor = MIN(scroll->cursor, MAX(item_count, 1) - 1);
    if (is_first_draw)
        scroll_set_cursor(scroll, scroll->cursor);
    scroll->top = MIN(scroll->top, MIN(scroll->cursor, item_count - MIN(item_count, scroll->height)));
    if (scroll->cursor >= scroll->top + scroll->height)
        scroll->top = scroll->cursor + 1 - scroll->height;
}

void scroll_set_cursor(struct scroll *scroll, size_t index)
{
    scroll->cursor = index;
    if (scroll->height && (index < scroll->top || index >= scroll->top + scroll->height))
        scroll->top = index - MIN(index, scroll->height / 2);
}
