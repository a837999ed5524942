#include "reporter/output/output.h"

#include "base/cli/csv.h"

typedef ID_SET(const char *) title_set; // The strings are interned in one pool.

static void append_cell(struct strbuf *out, const struct cell *cell, uint32_t indent,
                        const struct output_options *options)
{
    SCOPED_STRBUF(text);
    if (cell_traits[cell->kind].is_number) {
        cell_append_text(&text, cell, NUMBERS_MACHINE_READABLE);
        strbuf_appendf(out, strstr(strbuf_get_string(&text), options->delimiter) ? "\"%s\"" : "%s",
                       strbuf_get_string(&text));
        return;
    }
    // The tools of VTune's flame-graph recipe expect the indent outside the quotes.
    strbuf_append_repeated(options->indents_before_quote ? out : &text, ' ', indent);
    cell_append_text(&text, cell, NUMBERS_MACHINE_READABLE);
    csv_append_cell(out, strbuf_get_string(&text), options->delimiter);
}

// Readers look columns up by title, so a repeated title gets a number: "Module", "Module (2)".
static const char *make_unique_title(struct string_pool *pool, const char *title, title_set *reserved_titles,
                                     title_set *used_titles)
{
    const char *unique_title = string_pool_add(pool, title);
    for (unsigned number = 2; ID_FIND(used_titles, &unique_title) != NO_ID ||
                              (number > 2 && ID_FIND(reserved_titles, &unique_title) != NO_ID);
         number++)
        unique_title = string_pool_format(pool, "%s (%u)", title, number);
    ID_INTERN(used_titles, &unique_title);
    return unique_title;
}

static void append_header(struct strbuf *out, const struct table *table, const char *prefix,
                          const struct output_options *options)
{
    SCOPED_VALUE(string_pool) struct string_pool pool = {};
    SCOPED(id_table) title_set reserved_titles = {};
    SCOPED(id_table) title_set used_titles = {};
    const char *separator = prefix;
    ARRAY_EACH(column, &table->columns)
        ID_INTERN(&reserved_titles, &(const char *){string_pool_add(&pool, column->title)});
    ARRAY_EACH(column, &table->columns) {
        if (!is_data_column(column))
            continue;
        strbuf_append(out, separator);
        bool shares_title = column->flags & COLUMN_SHARES_TITLE;
        csv_append_cell(
            out, shares_title ? column->title : make_unique_title(&pool, column->title, &reserved_titles, &used_titles),
            options->delimiter);
        separator = options->delimiter;
    }
    strbuf_append(out, "\n");
}

static void append_row(struct strbuf *out, const struct table *table, const struct row *row, const char *prefix,
                       const struct output_options *options)
{
    const char *separator = prefix;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        if (!is_data_column(column))
            continue;
        strbuf_append(out, separator);
        append_cell(out, &table_get_cells(table, row)[i], column->flags & COLUMN_INDENTED ? row->depth : 0, options);
        separator = options->delimiter;
    }
    strbuf_append(out, "\n");
}

// `prefix` begins each line.
static void write_table(const struct table *table, const char *prefix, const struct output_options *options,
                        struct output *output)
{
    struct row_iterator walk = {.table = table};
    append_header(&output->text, table, prefix, options);
    for (const struct row *row; output_flush(output) && (row = row_iterator_next(&walk));)
        append_row(&output->text, table, row, prefix, options);
}

// As in VTune, the rows of a table within the summary are wider than the header.
static void write_outline(const struct document *document, const struct output_options *options, struct output *output)
{
    struct strbuf *out = &output->text;
    strbuf_appendf(out, "Hierarchy Level%sMetric Name%sMetric Value\n", options->delimiter, options->delimiter);
    ARRAY_EACH(entry, &document->outline) {
        strbuf_appendf(out, "%u%s", entry->level, options->delimiter);
        csv_append_cell(out, entry->name, options->delimiter);
        strbuf_append(out, options->delimiter);
        append_cell(out, &entry->value, 0, options);
        strbuf_append(out, "\n");
        SCOPED(memory) char *prefix = string_format("%u%s", entry->level + 1, options->delimiter);
        if (entry->table.columns.count)
            write_table(&entry->table, prefix, options, output);
    }
}

static void write_csv_document(const struct document *document, const struct output_options *options,
                               struct output *output)
{
    if (document->outline.count)
        write_outline(document, options, output);
    else
        write_table(&document->table, "", options, output);
}

const struct output_format csv_format = {
    .name = "csv",
    .write_document = write_csv_document,
    .shows_program_arguments = true,
};
