// A libvterm terminal that records what ncurses draws. A bell, a title change, or a control function that libvterm does
// not recognize fails the test, so that unescaped profile data cannot reach the terminal unnoticed.
#pragma once

#include "tests/support/harness.h"

#include <vterm.h>

// Must not be moved after emulator_init. Its memory is released when the test ends.
struct emulator {
    VTerm *terminal;
    int width, height;
    bool is_on_alternate_screen, is_cursor_hidden, has_used_color;
    bool is_restoring_cursor;
};

void emulator_init(struct emulator *emulator, int width, int height);
void emulator_resize(struct emulator *emulator, int width, int height);
// `bytes` must not end inside a UTF-8 sequence, because libvterm can drop its decoder state between writes.
void emulator_write(struct emulator *emulator, const char *bytes, size_t size);
// Returns the rows without trailing spaces, separated by newlines.
const char *emulator_get_text(const struct emulator *emulator);
