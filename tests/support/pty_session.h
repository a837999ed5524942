// report -browse on a pseudo-terminal, driven by key presses.
#pragma once

#include "tests/support/emulator.h"

#define UP "\033OA"
#define DOWN "\033OB"
#define RIGHT "\033OC"
#define LEFT "\033OD"
#define HOME "\033OH"
#define END "\033OF"
#define ENTER "\r"
#define ESCAPE "\033"

// Freed when the test ends.
struct pty_session {
    pid_t pid;
    int master, slave;
    struct emulator emulator;
    char pending_output[4096];
    const char *screen; // The screen text after the last key press or resize.
};

// Waits for the first screen. `environment` is put before the command, as in "NO_COLOR=1". Skips the test in a build
// without the browser.
struct pty_session *pty_session_start(int columns, int rows, const char *environment, const char *options);
// These return the screen text after the browser has processed the input.
const char *press_keys(struct pty_session *session, const char *keys);
const char *pty_session_resize(struct pty_session *session, int columns, int rows);
// Whether the terminal has its initial termios modes, a visible cursor and the primary screen.
bool is_terminal_restored(const struct pty_session *session);
// Waits until the browser exits or stops, and returns its wait status.
int pty_session_wait(struct pty_session *session);
// Presses q, and fails the test unless the browser exits with status 0 and restores the terminal.
void pty_session_quit(struct pty_session *session);
// The line index is zero-based.
const char *get_screen_line(const char *screen, size_t line_index);
// Returns the line with the selection marker.
const char *get_cursor_line(const char *screen);
