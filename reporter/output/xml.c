// The summary as XML. libxml2 is not linked for this, since loading it would take longer than most reports do.
#include "reporter/output/output.h"

#include "base/cli/printable.h"

static void append_attribute(struct strbuf *out, const char *name, const struct cell *cell)
{
    SCOPED_STRBUF(raw_text);
    SCOPED_STRBUF(printable_text);
    cell_append_text(&raw_text, cell, NUMBERS_MACHINE_READABLE);
    strbuf_append_printable(&printable_text, strbuf_get_string(&raw_text));
    strbuf_appendf(out, " %s=\"", name);
    for (const char *byte = strbuf_get_string(&printable_text); *byte; byte++)
        strbuf_appendf(out, strchr("<>&\"", *byte) ? "&#%d;" : "%c", *byte);
    strbuf_append(out, "\"");
}

static void append_table(struct strbuf *out, const struct table *table, int indent)
{
    ARRAY_EACH(row, &table->rows) {
        strbuf_appendf(out, "%*s<row>", indent, "");
        for (size_t i = 0; i < table->columns.count; i++) {
            strbuf_append(out, "<cell");
            append_attribute(out, "name", &TEXT_CELL(table->columns.items[i].title));
            append_attribute(out, "value", &table_get_cells(table, row)[i]);
            strbuf_append(out, "/>");
        }
        strbuf_append(out, "</row>\n");
    }
}

static void write_xml_document(const struct document *document, const struct output_options *, struct output *output)
{
    struct strbuf *out = &output->text;
    strbuf_append(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<summary>\n");
    ARRAY_EACH(entry, &document->outline) {
        int level = (int)entry->level, next_level = entry < &ARRAY_LAST(&document->outline) ? (int)entry[1].level : 0;
        bool has_content = next_level > level || entry->table.rows.count;
        strbuf_appendf(out, "%*s<metric", level + 1, "");
        append_attribute(out, "name", &TEXT_CELL(entry->name));
        if (entry->value.kind != CELL_EMPTY)
            append_attribute(out, "value", &entry->value);
        strbuf_append(out, has_content ? ">\n" : "/>\n");
        append_table(out, &entry->table, level + 2);
        for (int open_level = level + has_content; open_level > next_level; open_level--)
            strbuf_appendf(out, "%*s</metric>\n", open_level, "");
    }
    strbuf_append(out, "</summary>\n");
}

const struct output_format xml_format = {
    .name = "xml",
    .write_document = write_xml_document,
    .shows_program_arguments = true,
    .needs_outline = true,
};
