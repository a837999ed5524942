#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/output/diff_summary_table.h"

constexpr int LEVEL_INDENT = 4;

static void write_entry(const struct outline_entry *entry, struct output *output)
{
    struct strbuf *out = &output->text;
    SCOPED_STRBUF(value);
    SCOPED_STRBUF(printable_text);
    size_t start = out->length, indent = (size_t)entry->level * LEVEL_INDENT;
    cell_append_text(&value, &entry->value, NUMBERS_HUMAN_READABLE);
    strbuf_append_printable(&printable_text, strbuf_get_string(&value));
    strbuf_appendf(out, "%*s%s%s", (int)indent, "", entry->name, printable_text.length ? ": " : "");
    strbuf_append_wrapped(out, strbuf_get_string(&printable_text), out->length - start, indent + LEVEL_INDENT,
                          output->width);
    if (entry->table.columns.count)
        write_text_table(&entry->table, indent, output);
}

static void write_sentences(const char *sentences, struct output *output)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, sentences);
    strbuf_append_wrapped(&output->text, strbuf_get_string(&printable_text), 0, 0, output->width);
}

static void write_diff_summary(const struct diff_summary *diff_summary, struct output *output)
{
    const struct diff_summary_list *lists[] = {&diff_summary->regressions, &diff_summary->improvements};
    ARRAY_EACH(finding, &diff_summary->findings) {
        write_sentences(*finding, output);
        strbuf_append(&output->text, "\n");
    }
    if (!diff_summary->headline)
        return;
    write_sentences(diff_summary->headline, output);
    strbuf_append(&output->text, "\n");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        SCOPED_VALUE(table) struct table table = {};
        diff_summary_table_fill(lists[i], &table);
        if (!table.columns.count)
            continue;
        write_text_table(&table, 0, output);
        strbuf_append(&output->text, "\n");
    }
    ARRAY_EACH(note, &diff_summary->notes)
        write_sentences(*note, output);
    if (diff_summary->notes.count)
        strbuf_append(&output->text, "\n");
}

static void write_text_document(const struct document *document, const struct output_options *, struct output *output)
{
    write_diff_summary(&document->diff_summary, output);
    ARRAY_EACH(entry, &document->outline) {
        if (!entry->level && entry > document->outline.items)
            strbuf_append(&output->text, "\n");
        write_entry(entry, output);
    }
    if (document->caption.length) {
        write_sentences(document->caption.bytes, output);
        strbuf_append(&output->text, "\n");
    }
    if (document->table.columns.count)
        write_text_table(&document->table, 0, output);
    if (document->conclusion.length) {
        SCOPED_STRBUF(printable_text);
        strbuf_append_printable(&printable_text, document->conclusion.bytes);
        strbuf_append(&output->text, "\n");
        strbuf_append_wrapped(&output->text, strbuf_get_string(&printable_text), 0, 0, output->width);
    }
    if (document->appendix_title) {
        strbuf_appendf(&output->text, "\n%s\n\n", document->appendix_title);
        write_text_table(&document->appendix, 0, output);
    }
}

const struct output_format text_format = {
    .name = "text",
    .write_document = write_text_document,
    .adapts_to_terminal = true,
    .shows_program_arguments = true,
};
