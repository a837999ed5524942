#include "reporter/output/json.h"

#include "base/cli/printable.h"
#include "reporter/output/output.h"

#include <math.h>

json_t *cell_to_json(const struct cell *cell)
{
    SCOPED_STRBUF(address);
    switch (cell->kind) {
    case CELL_EMPTY:
    case CELL_UNKNOWN:
        return json_null();
    case CELL_TEXT:
        return json_create_printable(cell->text);
    case CELL_ADDRESS: // Many JSON parsers would round a 64-bit number.
        cell_append_text(&address, cell, NUMBERS_MACHINE_READABLE);
        return json_string(address.bytes);
    case CELL_COUNT:
    case CELL_BYTES:
    case CELL_HERTZ:
        return cell->is_negative ? json_integer(-(json_int_t)MIN(cell->count, INT64_MAX))
                                 : json_create_count(cell->count);
    case CELL_SECONDS:
    case CELL_TIMESTAMP:
    case CELL_NUMBER:
        return json_real(cell_get_number(cell));
    default:
        return json_real(round(cell->real * 1e6) / 1e6);
    }
}

// Duplicate column titles yield one key.
static json_t *encode_column_titles(const struct table *table)
{
    json_t *titles = json_array();
    ARRAY_EACH(column, &table->columns) {
        const struct column *first = table->columns.items;
        while (!string_equals(first->title, column->title) || is_data_column(first) != is_data_column(column))
            first++;
        if (is_data_column(column) && first == column)
            json_array_append_new(titles, json_create_printable(column->title));
    }
    if (table->is_tree)
        json_array_append_new(titles, json_string("Depth"));
    return titles;
}

static json_t *encode_short_titles(const struct table *table)
{
    json_t *titles = json_array();
    ARRAY_EACH(column, &table->columns)
        json_array_append_new(titles, json_create_printable(column->short_title ? column->short_title : column->title));
    return titles;
}

static json_t *encode_row(const struct table *table, const struct row *row)
{
    json_t *object = json_object();
    for (size_t i = 0; i < table->columns.count; i++) {
        SCOPED_STRBUF(title);
        strbuf_append_printable(&title, table->columns.items[i].title);
        const json_t *existing_value = json_object_get(object, strbuf_get_string(&title));
        if (is_data_column(&table->columns.items[i]) && (!existing_value || json_is_null(existing_value)))
            json_object_set_new(object, strbuf_get_string(&title), cell_to_json(&table_get_cells(table, row)[i]));
    }
    if (table->is_tree)
        json_object_set_new(object, "Depth", json_integer(row->depth));
    return object;
}

static json_t *encode_outline_entry(const struct outline_entry *entry, bool is_for_page)
{
    json_t *object = json_pack("{ss}", "name", entry->name);
    if (entry->value.kind != CELL_EMPTY)
        json_object_set_new(object, "value", cell_to_json(&entry->value));
    if (is_for_page && cell_traits[entry->value.kind].is_number)
        json_object_set_new(object, "unit", json_string(cell_traits[entry->value.kind].unit));
    if (!entry->table.columns.count)
        return object;
    if (is_for_page)
        json_object_set_new(object, "headings", encode_short_titles(&entry->table));
    json_t *rows = json_array();
    ARRAY_EACH(row, &entry->table.rows)
        json_array_append_new(rows, encode_row(&entry->table, row));
    json_object_set_new(object, "columns", encode_column_titles(&entry->table));
    json_object_set_new(object, "rows", rows);
    return object;
}

json_t *outline_to_json(const struct document *document, bool is_for_page)
{
    json_t *sections = json_array();
    ARRAY_EACH(entry, &document->outline) {
        if (is_for_page && entry->is_ranking)
            continue;
        json_t *siblings = sections;
        for (uint32_t level = 0; level < entry->level; level++) {
            json_t *parent = json_array_get(siblings, json_array_size(siblings) - 1);
            if (!json_object_get(parent, "children"))
                json_object_set_new(parent, "children", json_array());
            siblings = json_object_get(parent, "children");
        }
        json_array_append_new(siblings, encode_outline_entry(entry, is_for_page));
    }
    return sections;
}

// Rows are written one at a time, each on its line.
static void write_json_document(const struct document *document, const struct output_options *, struct output *output)
{
    const struct table *table = &document->table;
    struct strbuf *out = &output->text;
    if (document->outline.count) {
        json_t *object = json_pack("{ss sO* so}", "report", document->report, "verdict", document->diff_summary.json,
                                   "sections", outline_to_json(document, false));
        strbuf_append_json(out, object, JSON_INDENT(1));
        strbuf_append(out, "\n");
        return;
    }
    strbuf_appendf(out, "{\"report\": \"%s\", ", document->report);
    if (document->diff_summary.json) {
        strbuf_append(out, "\"verdict\": ");
        strbuf_append_json(out, json_incref(document->diff_summary.json), 0);
        strbuf_append(out, ", ");
    }
    strbuf_append(out, "\"columns\": ");
    strbuf_append_json(out, encode_column_titles(table), 0);
    strbuf_append(out, ", \"rows\": [");
    struct row_iterator walk = {.table = table};
    const char *separator = "\n";
    for (const struct row *row; output_flush(output) && (row = row_iterator_next(&walk)); separator = ",\n") {
        strbuf_append(out, separator);
        strbuf_append_json(out, encode_row(table, row), 0);
    }
    strbuf_append(out, "\n]}\n");
}

const struct output_format json_format = {
    .name = "json",
    .write_document = write_json_document,
    .has_json_diff_summary = true,
    .shows_program_arguments = true,
};
