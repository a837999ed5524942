// Markdown for a pull request comment: GitHub Flavored Markdown tables, within the comment size limit of code hosts.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/output/diff_summary_table.h"
#include "reporter/output/disambiguate.h"
#include "reporter/output/markdown_escape.h"

constexpr int SIZE_LIMIT = 60000;         // In bytes, so in characters too.
constexpr int NOTICE_RESERVED_SIZE = 200; // For the truncation notice.
constexpr int OUTLINE_TABLE_LIMIT = SIZE_LIMIT / 3;
constexpr int NAME_WIDTH = 80;
constexpr int SOURCE_WIDTH = 120;
constexpr int BAR_WIDTH = 20;
constexpr int INDENT_LIMIT = 16;

struct markdown_writer {
    struct strbuf *out;
    size_t name_width;
    struct strbuf line, raw_text, printable_text, shortened_text;
    bool is_full; // A line did not fit, so none after it is written.
};

static void markdown_writer_release(struct markdown_writer *writer)
{
    strbuf_release(&writer->line);
    strbuf_release(&writer->raw_text);
    strbuf_release(&writer->printable_text);
    strbuf_release(&writer->shortened_text);
}

// Writes and clears the buffered line. Returns false, and discards it, if the output would exceed `limit`.
static bool end_line_within_limit(struct markdown_writer *writer, size_t limit)
{
    bool is_within_limit = !writer->is_full && writer->out->length + writer->line.length < limit;
    if (is_within_limit)
        strbuf_appendf(writer->out, "%s\n", strbuf_get_string(&writer->line));
    strbuf_resize(&writer->line, 0);
    return is_within_limit;
}

static void end_line(struct markdown_writer *writer)
{
    writer->is_full = !end_line_within_limit(writer, SIZE_LIMIT - NOTICE_RESERVED_SIZE);
}

static void start_block(struct markdown_writer *writer)
{
    if (writer->out->length && !string_ends_with(writer->out->bytes, "\n\n"))
        end_line(writer);
}

// `emphasis` is written before and after the text.
static void write_paragraph(struct markdown_writer *writer, const char *emphasis, const char *text)
{
    start_block(writer);
    strbuf_append(&writer->line, emphasis);
    markdown_append_text(&writer->line, text, MARKDOWN_PARAGRAPH);
    strbuf_append(&writer->line, emphasis);
    end_line(writer);
}

struct visible_column {
    size_t index;
    const struct column *column;
    bool is_number;
    struct distinct_names long_names;
};

typedef ARRAY(struct visible_column) visible_columns;

static void visible_columns_release(visible_columns *columns)
{
    ARRAY_EACH(visible_column, columns)
        distinct_names_release(&visible_column->long_names);
    array_cleanup(columns);
}

static const char *format_printable_cell(struct markdown_writer *writer, const struct cell *cell)
{
    strbuf_resize(&writer->raw_text, 0);
    strbuf_resize(&writer->printable_text, 0);
    cell_append_text(&writer->raw_text, cell, NUMBERS_HUMAN_READABLE);
    strbuf_append_printable(&writer->printable_text, strbuf_get_string(&writer->raw_text));
    return strbuf_get_string(&writer->printable_text);
}

static bool is_name_column(const struct column *column)
{
    return column->role != COLUMN_METRIC && !(column->flags & (COLUMN_PROSE | COLUMN_VERBATIM | COLUMN_TRUNCATE_END));
}

// Each row needs more than one byte, so only the first SIZE_LIMIT rows are scanned.
static void select_visible_columns(struct markdown_writer *writer, const struct table *table, visible_columns *columns)
{
    struct row_iterator walk = {.table = table};
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        if (!(column->flags & (COLUMN_HIDDEN | COLUMN_OPTIONAL | COLUMN_REDUNDANT)))
            ARRAY_PUSH(columns, (struct visible_column){i, column, column->flags & COLUMN_NUMERIC_TEXT});
    }
    const struct row *row;
    for (size_t count = 0; count < SIZE_LIMIT && (row = row_iterator_next(&walk)); count++) {
        ARRAY_EACH(visible_column, columns) {
            const struct cell *cell = &table_get_cells(table, row)[visible_column->index];
            visible_column->is_number |= cell_traits[cell->kind].is_number && cell->kind != CELL_ADDRESS;
            if (cell->kind == CELL_TEXT && is_name_column(visible_column->column) &&
                printable_get_width(format_printable_cell(writer, cell)) > writer->name_width)
                distinct_names_add(&visible_column->long_names, strbuf_get_string(&writer->printable_text),
                                   writer->name_width);
        }
    }
    ARRAY_EACH(visible_column, columns)
        distinct_names_assign_tokens(&visible_column->long_names);
}

static void append_name(struct markdown_writer *writer, struct visible_column *visible_column, const struct cell *cell)
{
    const char *name = format_printable_cell(writer, cell);
    size_t width = visible_column->column->flags & COLUMN_VERBATIM ? SOURCE_WIDTH : writer->name_width;
    strbuf_resize(&writer->shortened_text, 0);
    if (printable_get_width(name) <= width)
        strbuf_append(&writer->shortened_text, name);
    else if (is_name_column(visible_column->column))
        distinct_names_write(&visible_column->long_names, name, width, &writer->shortened_text);
    else
        strbuf_append_truncated(&writer->shortened_text, name, width);
    markdown_append_code_span(&writer->line, strbuf_get_string(&writer->shortened_text), MARKDOWN_TABLE_CELL);
}

// Spaces at the start of a cell would be dropped.
static void append_indent(struct strbuf *line, uint32_t depth)
{
    for (uint32_t level = 0; level < MIN(depth, INDENT_LIMIT); level++)
        strbuf_append(line, ". ");
    if (depth > INDENT_LIMIT)
        strbuf_appendf(line, "(%u) ", depth);
}

static void append_cell(struct markdown_writer *writer, struct visible_column *visible_column, const struct cell *cell)
{
    if (cell->kind == CELL_BAR) {
        for (size_t i = 0; cell->real > 0 && i < MAX((size_t)(cell->real * BAR_WIDTH + 0.5), 1); i++)
            strbuf_append(&writer->line, "\xe2\x96\x88"); // A full block.
    } else if (cell_traits[cell->kind].is_number) {
        strbuf_appendf(&writer->line, cell->is_significant ? "**%s**" : "%s", format_printable_cell(writer, cell));
    } else if (cell->kind == CELL_TEXT &&
               (visible_column->column->role == COLUMN_METRIC || (visible_column->column->flags & COLUMN_PROSE))) {
        markdown_append_text(&writer->line, cell->text, MARKDOWN_TABLE_CELL);
    } else {
        append_name(writer, visible_column, cell);
    }
}

static void write_table_header(struct markdown_writer *writer, const visible_columns *columns)
{
    start_block(writer);
    ARRAY_EACH(visible_column, columns) {
        strbuf_append(&writer->line, "| ");
        markdown_append_text(&writer->line, visible_column->column->title, MARKDOWN_TABLE_CELL);
        strbuf_append(&writer->line, " ");
    }
    strbuf_append(&writer->line, "|\n");
    ARRAY_EACH(visible_column, columns)
        strbuf_append(&writer->line, visible_column->is_number ? "|--:" : "|---");
    strbuf_append(&writer->line, "|");
    end_line(writer);
}

// Returns false if the row would make the output exceed `limit`.
static bool write_row(struct markdown_writer *writer, const struct table *table, visible_columns *columns,
                      const struct row *row, size_t limit)
{
    ARRAY_EACH(visible_column, columns) {
        strbuf_append(&writer->line, "| ");
        if (visible_column->column->flags & COLUMN_INDENTED)
            append_indent(&writer->line, row->depth);
        append_cell(writer, visible_column, &table_get_cells(table, row)[visible_column->index]);
        strbuf_append(&writer->line, " ");
    }
    strbuf_append(&writer->line, "|");
    return end_line_within_limit(writer, limit);
}

static void write_table(struct markdown_writer *writer, const struct table *table, size_t size_limit)
{
    SCOPED_VALUE(visible_columns) visible_columns columns = {};
    struct row_iterator walk = {.table = table};
    size_t limit = MIN(writer->out->length + size_limit, SIZE_LIMIT - 3 * NOTICE_RESERVED_SIZE), omitted_count = 0;
    bool has_significance_markers = false;
    select_visible_columns(writer, table, &columns);
    if (!columns.count)
        return;
    write_table_header(writer, &columns);
    for (const struct row *row; (row = row_iterator_next(&walk));) {
        omitted_count += omitted_count || !write_row(writer, table, &columns, row, limit);
        ARRAY_EACH(visible_column, &columns)
            has_significance_markers |=
                !omitted_count && table_get_cells(table, row)[visible_column->index].is_significant;
    }
    if (has_significance_markers)
        write_paragraph(writer, "", "Differences in bold are beyond sampling noise (3 standard deviations).");
    if (omitted_count) {
        SCOPED(memory)
        char *notice = string_format("%zu more row%s left out to keep this short; -format csv has them all.",
                                     omitted_count, omitted_count == 1 ? " is" : "s are");
        write_paragraph(writer, "", notice);
    }
}

static void write_diff_summary(struct markdown_writer *writer, const struct diff_summary *diff_summary)
{
    const struct diff_summary_list *lists[] = {&diff_summary->regressions, &diff_summary->improvements};
    ARRAY_EACH(finding, &diff_summary->findings)
        write_paragraph(writer, "", *finding);
    if (diff_summary->headline)
        write_paragraph(writer, "**", diff_summary->headline);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        SCOPED_VALUE(table) struct table table = {};
        diff_summary_table_fill(lists[i], &table);
        write_table(writer, &table, SIZE_LIMIT);
    }
    ARRAY_EACH(note, &diff_summary->notes)
        write_paragraph(writer, "", *note);
}

// Level 0 entries are headings, and deeper entries are a nested list.
static void write_entry(struct markdown_writer *writer, const struct outline_entry *entry,
                        const struct outline_entry *previous_entry)
{
    if (!entry->level || !previous_entry->level || previous_entry->table.columns.count)
        start_block(writer);
    if (entry->level)
        strbuf_appendf(&writer->line, "%*s- ", 2 * ((int)entry->level - 1), "");
    else
        strbuf_append(&writer->line, "### ");
    markdown_append_text(&writer->line, entry->name, MARKDOWN_PARAGRAPH);
    if (entry->value.kind != CELL_EMPTY) {
        strbuf_append(&writer->line, ": ");
        markdown_append_text(&writer->line, format_printable_cell(writer, &entry->value), MARKDOWN_PARAGRAPH);
    }
    end_line(writer);
    write_table(writer, &entry->table, OUTLINE_TABLE_LIMIT);
}

static void write_markdown_document(const struct document *document, const struct output_options *options,
                                    struct output *output)
{
    SCOPED_VALUE(markdown_writer)
    struct markdown_writer writer = {.out = &output->text, .name_width = options->width ? options->width : NAME_WIDTH};
    write_diff_summary(&writer, &document->diff_summary);
    ARRAY_EACH(entry, &document->outline)
        write_entry(&writer, entry, entry > document->outline.items ? entry - 1 : entry);
    if (document->caption.length)
        write_paragraph(&writer, "", document->caption.bytes);
    if (document->conclusion.length)
        write_paragraph(&writer, "", document->conclusion.bytes);
    write_table(&writer, &document->table, SIZE_LIMIT);
    if (writer.is_full)
        strbuf_append(writer.out, "\nThe rest is left out to keep this short.\n");
}

const struct output_format markdown_format = {
    .name = "markdown",
    .write_document = write_markdown_document,
    .is_human_readable = true,
};
