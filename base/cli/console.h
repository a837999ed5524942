// Logging to standard error: complete lines, each in one write, and a progress bar on a terminal.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

struct console {
    const char *program;
    bool is_quiet;                    // Errors only.
    bool is_json;                     // One JSON object a line, progress included.
    struct strbuf *captured_messages; // If it is set, messages are appended here, one per line, and nothing is written.
    // State of the progress bar.
    const char *stage;
    unsigned percent;
    bool is_bar_drawn;
};

enum message_level { MESSAGE_INFO, MESSAGE_WARNING, MESSAGE_ERROR };

PRINTF_LIKE(3) void console_log(struct console *console, enum message_level level, const char *format, ...);
// Prints and destroys the error, if there is one, and gives the exit status for it.
enum exit_status console_report_error(struct console *console, struct error *err);
// One thread at a time. `stage` is a literal.
void console_show_progress(struct console *console, const char *stage, uint64_t done_count, uint64_t total_count);
void console_clear_progress(struct console *console);
