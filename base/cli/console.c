#include "base/cli/console.h"

#include "base/cli/printable.h"
#include "base/os/file.h"

#include <jansson.h>
#include <unistd.h>

constexpr int BAR_WIDTH = 30;
constexpr int JSON_PERCENT_STEP = 10;

static void write_json(json_t *object)
{
    SCOPED(memory) char *json = json_dumps(object, JSON_COMPACT);
    SCOPED(memory) char *line = string_format("%s\n", json ? json : "{}");
    file_write(STDERR_FILENO, line, strlen(line));
    json_decref(object);
}

void console_clear_progress(struct console *console)
{
    if (console->is_bar_drawn)
        file_write(STDERR_FILENO, "\r\033[K", 4);
    console->is_bar_drawn = false;
}

void console_log(struct console *console, enum message_level level, const char *format, ...)
{
    static const char *const level_names[] = {"info", "warning", "error"};
    if (console->is_quiet && level != MESSAGE_ERROR)
        return;
    SCOPED_STRBUF(raw_message);
    SCOPED_STRBUF(line);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&raw_message, format, arguments);
    va_end(arguments);
    if (console->captured_messages) {
        strbuf_append_printable(console->captured_messages, strbuf_get_string(&raw_message));
        strbuf_append_char(console->captured_messages, '\n');
        return;
    }
    if (!console->is_json)
        strbuf_appendf(&line, level == MESSAGE_INFO ? "%s: " : "%s: %s: ", console->program, level_names[level]);
    strbuf_append_printable(&line, strbuf_get_string(&raw_message));
    if (console->is_json) {
        write_json(json_pack("{ssss}", "level", level_names[level], "message", strbuf_get_string(&line)));
        return;
    }
    console_clear_progress(console);
    strbuf_append_char(&line, '\n');
    file_write(STDERR_FILENO, line.bytes, line.length);
}

enum exit_status console_report_error(struct console *console, struct error *err)
{
    if (!err)
        return EXIT_OK;
    enum exit_status status = err->status;
    if (!err->is_reported)
        console_log(console, MESSAGE_ERROR, "%s", err->message);
    error_destroy(err);
    return status;
}

void console_show_progress(struct console *console, const char *stage, uint64_t done_count, uint64_t total_count)
{
    unsigned percent = done_count < total_count ? (unsigned)(100.0 * (double)done_count / (double)total_count) : 100;
    if (console->is_json)
        percent -= percent % JSON_PERCENT_STEP;
    if (console->is_quiet || (stage == console->stage && percent == console->percent))
        return;
    console->stage = stage;
    console->percent = percent;
    if (console->is_json) {
        write_json(json_pack("{sssssi}", "level", "progress", "stage", stage, "percent", (int)percent));
    } else if (isatty(STDERR_FILENO)) {
        SCOPED_STRBUF(bar);
        size_t filled_width = percent * BAR_WIDTH / 100;
        strbuf_appendf(&bar, "\r%s: [", console->program);
        strbuf_append_repeated(&bar, '#', filled_width);
        strbuf_append_repeated(&bar, '.', BAR_WIDTH - filled_width);
        strbuf_appendf(&bar, "] %3u%% %s\033[K", percent, stage);
        file_write(STDERR_FILENO, bar.bytes, bar.length);
        console->is_bar_drawn = true;
    }
}
