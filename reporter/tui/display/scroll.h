// The cursor and viewport of a list that may be longer than the screen.
#pragma once

#include "base/array.h"

// A zero-initialized value is at the first item.
struct scroll {
    size_t cursor, top;
    size_t height; // The viewport height at the last draw.
};

// Moves the cursor among `item_count` items. Returns false if `key` is not a navigation key.
bool scroll_handle_key(struct scroll *scroll, int key, size_t item_count);
// Scrolls the cursor into a viewport of `height` lines, and keeps the viewport filled.
void scroll_follow_cursor(struct scroll *scroll, size_t item_count, size_t height);
// Sets the cursor to `index`, and centers it if it is outside the viewport.
void scroll_set_cursor(struct scroll *scroll, size_t index);

// Returns the index `step_count` after or before `start_index`, modulo `item_count`.
static inline size_t get_circular_index(size_t start_index, size_t step_count, bool is_backward, size_t item_count)
{
    return (is_backward ? start_index + item_count - step_count % item_count : start_index + step_count) % item_count;
}
