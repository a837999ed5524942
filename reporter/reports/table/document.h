// A format-independent report: a table, or the summary's outline of values and small tables.
#pragma once

#include "reporter/diff/diff_summary.h"
#include "reporter/reports/table/table.h"

struct outline_entry {
    uint32_t level;
    const char *name;
    struct cell value;
    struct table table; // Shown under the entry, if it has columns.
    bool is_ranking;    // The HTML page omits it, and has its own longer ranking.
};

struct document {
    const char *report;
    struct diff_summary diff_summary; // This and `caption` are only for terminals and Markdown.
    struct strbuf caption;
    struct table table;
    struct strbuf conclusion;   // Sentences about the table, in text and Markdown.
    const char *appendix_title; // Text alone has the appendix.
    struct table appendix;
    ARRAY(struct outline_entry) outline;
};

static inline void document_release(struct document *document)
{
    ARRAY_EACH(entry, &document->outline)
        table_release(&entry->table);
    free(document->outline.items);
    diff_summary_release(&document->diff_summary);
    strbuf_release(&document->caption);
    strbuf_release(&document->conclusion);
    table_release(&document->table);
    table_release(&document->appendix);
}
