// The buffered destination of a report. A write error is sticky, and is reported by output_close.
#pragma once

#include "base/os/atomic_file.h"
#include "reporter/output/format_list.h"
#include "reporter/output/shorten.h"
#include "reporter/reports/report_context.h"
#include "reporter/reports/table/document.h"

struct output {
    const char *path;               // nullptr for standard output.
    int fd, error_number;           // The first write opens the file. `error_number` is an errno value.
    struct atomic_file atomic_file; // Owns the descriptor if the output is a regular file.
    struct strbuf text;             // Formats append to this, and call output_flush periodically.
    size_t width;                   // Of a terminal, or 0 if nothing is to be shortened.
    size_t page_height;             // With more lines than this, the output goes to a pager. 0 if it never does.
    pid_t pager;
    bool is_memory_only; // The text is never written; the caller reads it.
};

struct output output_create(const struct output_options *options);
// Writes the buffer if it has reached FLUSH_SIZE. Returns false after a write error.
bool output_flush(struct output *output);
// EPIPE is not reported as an error.
[[nodiscard]] struct error *output_close(struct output *output);
// The destination file is unchanged unless output_close was called.
void output_release(struct output *output);

// text_table.c
void write_text_table(const struct table *table, size_t indent, struct output *output);
// Appends `text`, word-wrapped to `width`. The first line starts at `start_column`, and the others at `indent`.
void strbuf_append_wrapped(struct strbuf *out, const char *text, size_t start_column, size_t indent, size_t width);

// Whether machine-readable formats include `column`.
static inline bool is_data_column(const struct column *column)
{
    return !(column->flags & (COLUMN_HIDDEN | COLUMN_TEXT_ONLY));
}
