// Tables as aligned text. With a width limit, columns are dropped and narrowed in a fixed order; without one, nothing
// is shortened.
#include "reporter/output/output.h"

#include "base/cli/printable.h"
#include "reporter/output/disambiguate.h"

constexpr int COLUMN_GAP = 2;
constexpr int BAR_WIDTH = 40;
constexpr int MIN_COLUMN_WIDTH = 8;
constexpr int PROSE_INDENT = 4;
constexpr int MIN_NAME_WIDTH = 24;

struct column_layout {
    size_t index, width;
    const char *title;
    unsigned flags;
    enum column_role role;
    bool is_number, has_significance_marker, is_narrowed;
    struct distinct_names long_names;
};

struct printer {
    const struct table *table;
    struct output *output;
    ARRAY(struct column_layout) columns;
    size_t indent;
    struct strbuf cell, raw_text;
};

static const char *format_cell(struct printer *printer, const struct cell *cell)
{
    strbuf_resize(&printer->raw_text, 0);
    strbuf_resize(&printer->cell, 0);
    cell_append_text(&printer->raw_text, cell,
                     printer->table->has_unitless_numbers ? NUMBERS_UNITLESS : NUMBERS_HUMAN_READABLE);
    strbuf_append_printable(&printer->cell, strbuf_get_string(&printer->raw_text));
    return strbuf_get_string(&printer->cell);
}

static size_t get_indent_width(const struct column_layout *column, const struct row *row)
{
    if (!row || !(column->flags & COLUMN_INDENTED))
        return 0;
    return row->guide ? strlen(row->guide) : row->depth;
}

static void measure_columns(struct printer *printer)
{
    struct row_iterator walk = {.table = printer->table};
    for (const struct row *row; (row = row_iterator_next(&walk));) {
        ARRAY_EACH(column, &printer->columns) {
            const struct cell *cell = &table_get_cells(printer->table, row)[column->index];
            size_t required_width =
                cell->kind == CELL_BAR ? BAR_WIDTH : printable_get_width(format_cell(printer, cell));
            column->width = MAX(column->width, required_width + get_indent_width(column, row));
            column->is_number |= cell_traits[cell->kind].is_number;
            column->has_significance_marker |= cell->is_significant;
        }
    }
    ARRAY_EACH(column, &printer->columns) {
        size_t title_width = printable_get_width(format_cell(printer, &TEXT_CELL(column->title)));
        column->width = MAX(column->width + column->has_significance_marker, title_width);
    }
}

static bool is_inline_column(const struct printer *printer, const struct column_layout *column)
{
    return column->width && !(printer->output->width && (column->flags & COLUMN_PROSE));
}

static size_t get_line_width(const struct printer *printer)
{
    size_t width = printer->indent;
    ARRAY_EACH(column, &printer->columns)
        if (is_inline_column(printer, column))
            width += COLUMN_GAP + column->width;
    return width - MIN(width, COLUMN_GAP);
}

// A name must stay readable, even if the line is then too long.
static size_t get_min_width(const struct column_layout *column)
{
    if (column->is_number)
        return column->width;
    size_t indent = column->flags & COLUMN_INDENTED ? MIN_COLUMN_WIDTH : 0;
    bool is_name = column->role == COLUMN_GROUP && !(column->flags & (COLUMN_TRUNCATE_END | COLUMN_VERBATIM));
    return MIN(column->width, is_name ? MIN_NAME_WIDTH + indent : MIN_COLUMN_WIDTH);
}

static size_t get_min_line_width(const struct printer *printer)
{
    size_t width = get_line_width(printer);
    ARRAY_EACH(column, &printer->columns)
        if (is_inline_column(printer, column))
            width -= column->width - get_min_width(column);
    return width;
}

static void fit_columns_to_width(struct printer *printer)
{
    size_t limit = printer->output->width;
    ARRAY_EACH(column, &printer->columns)
        if ((column->flags & COLUMN_OPTIONAL) && (column->flags & COLUMN_NO_TRUNCATION) &&
            get_line_width(printer) > limit)
            column->width = 0;
    for (size_t i = printer->columns.count; i-- > 0 && get_line_width(printer) > limit;)
        if (printer->columns.items[i].flags & COLUMN_OPTIONAL)
            printer->columns.items[i].width = 0;
    ARRAY_EACH(column, &printer->columns)
        if (column->role == COLUMN_DETAIL && (column->flags & COLUMN_TRUNCATE_END) &&
            get_min_line_width(printer) > limit)
            column->width = 0;
    for (size_t current_width = get_line_width(printer); current_width > limit;
         current_width = get_line_width(printer)) {
        struct column_layout *widest_column = nullptr;
        size_t max_score = 0;
        ARRAY_EACH(column, &printer->columns) {
            size_t shrink_score = column->width * (column->role == COLUMN_DETAIL ? 3 : 1);
            if (is_inline_column(printer, column) && column->width > get_min_width(column) &&
                shrink_score > max_score) {
                max_score = shrink_score;
                widest_column = column;
            }
        }
        if (!widest_column)
            break;
        widest_column->is_narrowed = true;
        size_t step = MAX(MIN(current_width - limit, widest_column->width / 8), 1);
        widest_column->width = MAX(widest_column->width - step, get_min_width(widest_column));
    }
}

// In a narrowed column, a deep row shows its depth as a number, or only the suffix of its guide, to reserve
// MIN_NAME_WIDTH for its name.
static size_t append_indent(const struct column_layout *column, const struct row *row, struct strbuf *out)
{
    size_t available_width = column->is_narrowed ? column->width - MIN(column->width, MIN_NAME_WIDTH) : SIZE_MAX;
    size_t indent_width = get_indent_width(column, row), start_offset = out->length;
    if (!indent_width)
        return 0;
    if (row->guide && indent_width > MAX(available_width, MIN_COLUMN_WIDTH))
        strbuf_appendf(out, "<%s", row->guide + indent_width - MAX(available_width, MIN_COLUMN_WIDTH) + 1);
    else if (row->guide)
        strbuf_append(out, row->guide);
    else if (indent_width <= MAX(available_width, MIN_COLUMN_WIDTH / 2))
        strbuf_append_repeated(out, ' ', indent_width);
    else
        strbuf_appendf(out, "%*zu ", (int)MAX(available_width, 2) - 1, indent_width);
    return out->length - start_offset;
}

static void collect_long_names(struct printer *printer)
{
    struct row_iterator walk = {.table = printer->table};
    SCOPED_STRBUF(indent);
    for (const struct row *row; (row = row_iterator_next(&walk));) {
        ARRAY_EACH(column, &printer->columns) {
            if (!column->is_narrowed || (column->flags & (COLUMN_VERBATIM | COLUMN_TRUNCATE_END)))
                continue;
            strbuf_resize(&indent, 0);
            size_t indent_width = append_indent(column, row, &indent);
            size_t available_width = column->width - MIN(column->width, indent_width);
            const char *text = format_cell(printer, &table_get_cells(printer->table, row)[column->index]);
            if (printable_get_width(text) > available_width)
                distinct_names_add(&column->long_names, text, available_width);
        }
    }
    ARRAY_EACH(column, &printer->columns)
        distinct_names_assign_tokens(&column->long_names);
}

// With `row` nullptr, the cell is the title.
static void append_cell(struct printer *printer, struct column_layout *column, const struct cell *cell,
                        const struct row *row)
{
    struct strbuf *out = &printer->output->text;
    size_t start = out->length, available_width = column->width;
    bool is_title = !row;
    size_t indent = append_indent(column, row, out);
    available_width -= MIN(available_width, indent);
    const char *text = format_cell(printer, cell);
    size_t width = printable_get_width(text);
    if (cell->kind == CELL_BAR) {
        strbuf_append_repeated(out, '#',
                               cell->real > 0 ? MAX((size_t)(cell->real * (double)available_width + 0.5), 1) : 0);
    } else if (column->is_number) {
        bool has_marker = column->has_significance_marker && !is_title;
        strbuf_append_repeated(out, ' ', available_width - MIN(available_width, width + has_marker));
        strbuf_appendf(out, "%s%s", text, has_marker && cell->is_significant ? "*" : "");
    } else if (width <= available_width || is_title || (column->flags & COLUMN_VERBATIM)) {
        strbuf_append_bytes(out, text, printable_get_prefix_length(text, available_width));
    } else if (column->flags & COLUMN_TRUNCATE_END) {
        strbuf_append_truncated(out, text, available_width);
    } else {
        distinct_names_write(&column->long_names, text, available_width, out);
    }
    size_t used_width = out->length > start ? printable_get_width(out->bytes + start) : 0;
    strbuf_append_repeated(out, ' ', column->width + COLUMN_GAP - MIN(used_width, column->width));
}

// gprof2dot needs the lines between entries to be spaces, not empty.
static void end_line(struct printer *printer, size_t start)
{
    struct strbuf *out = &printer->output->text;
    size_t end = out->length;
    while (end > start + 1 && out->bytes[end - 1] == ' ')
        end--;
    strbuf_resize(out, end);
    strbuf_append_char(out, '\n');
}

void strbuf_append_wrapped(struct strbuf *out, const char *text, size_t used_width, size_t indent, size_t width)
{
    while (*text) {
        size_t length = width ? printable_get_prefix_length(text, MAX(width - MIN(width, used_width), MIN_NAME_WIDTH))
                              : strlen(text);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : nullptr;
        length = space ? (size_t)(space - text) : length + strcspn(text + length, " ");
        strbuf_append_bytes(out, text, length);
        text += length + strspn(text + length, " ");
        if (*text) {
            strbuf_append_char(out, '\n');
            strbuf_append_repeated(out, ' ', used_width = indent);
        }
    }
    strbuf_append_char(out, '\n');
}

static void append_prose_cells(struct printer *printer, const struct row *row)
{
    struct strbuf *out = &printer->output->text;
    size_t count = 0;
    ARRAY_EACH(column, &printer->columns)
        count += !is_inline_column(printer, column) && column->width;
    ARRAY_EACH(column, &printer->columns) {
        const char *text = format_cell(printer, &table_get_cells(printer->table, row)[column->index]);
        if (is_inline_column(printer, column) || !column->width || !*text)
            continue;
        size_t start = out->length;
        strbuf_append_repeated(out, ' ', printer->indent + PROSE_INDENT);
        if (count > 1)
            strbuf_appendf(out, "%s: ", column->title);
        strbuf_append_wrapped(out, text, out->length - start,
                              printer->indent + PROSE_INDENT + (count > 1 ? COLUMN_GAP : 0), printer->output->width);
    }
}

static void append_header(struct printer *printer)
{
    struct strbuf *out = &printer->output->text;
    for (int is_rule = 0; is_rule < 2; is_rule++) {
        size_t start = out->length;
        strbuf_append_repeated(out, ' ', printer->indent);
        ARRAY_EACH(column, &printer->columns) {
            if (is_inline_column(printer, column) && is_rule) {
                strbuf_append_repeated(out, *column->title ? '-' : ' ', column->width);
                strbuf_append_repeated(out, ' ', COLUMN_GAP);
            } else if (is_inline_column(printer, column)) {
                append_cell(printer, column, &TEXT_CELL(column->title), nullptr);
            }
        }
        end_line(printer, start);
    }
}

void write_text_table(const struct table *table, size_t indent, struct output *output)
{
    struct printer printer = {.table = table, .output = output, .indent = indent};
    struct row_iterator walk = {.table = table};
    bool has_significance_markers = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.items[i];
        struct column_layout layout = {.index = i,
                                       .title =
                                           output->width && column->short_title ? column->short_title : column->title,
                                       .flags = column->flags,
                                       .role = column->role,
                                       .is_number = column->flags & COLUMN_NUMERIC_TEXT};
        bool is_repeat = output->width && (column->flags & COLUMN_REDUNDANT);
        if (!(column->flags & COLUMN_HIDDEN) && !is_repeat)
            ARRAY_PUSH(&printer.columns, layout);
    }
    measure_columns(&printer);
    ARRAY_EACH(column, &printer.columns)
        has_significance_markers |= column->has_significance_marker;
    if (output->width) {
        fit_columns_to_width(&printer);
        collect_long_names(&printer);
    }
    append_header(&printer);
    for (const struct row *row; output_flush(output) && (row = row_iterator_next(&walk));) {
        size_t start = output->text.length;
        strbuf_append_repeated(&output->text, ' ', indent);
        ARRAY_EACH(column, &printer.columns)
            if (is_inline_column(&printer, column))
                append_cell(&printer, column, &table_get_cells(table, row)[column->index], row);
        end_line(&printer, start);
        if (output->width)
            append_prose_cells(&printer, row);
    }
    if (has_significance_markers)
        strbuf_appendf(&output->text, "%*s* beyond sampling noise (3 standard deviations)\n", (int)indent, "");
    ARRAY_EACH(column, &printer.columns)
        distinct_names_release(&column->long_names);
    free(printer.columns.items);
    strbuf_release(&printer.cell);
    strbuf_release(&printer.raw_text);
}
