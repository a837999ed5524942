#include "tests/support/csv_table.h"

static const char *parse_cell(const char **csv)
{
    const char *position = *csv;
    SCOPED_STRBUF(cell);
    if (*position == '"') {
        for (position++; *position && (*position != '"' || *++position == '"'); position++)
            strbuf_append_char(&cell, *position);
    } else {
        strbuf_append_bytes(&cell, position, strcspn(position, ",\n\""));
        position += cell.length;
    }
    assert_true(*position == ',' || *position == '\n');
    *csv = position + 1;
    return format_string("%s", strbuf_get_string(&cell));
}

struct csv_table csv_table_parse(const char *csv_text)
{
    struct csv_table csv = {
        .cells =
            allocate_zeroed((count_occurrences(csv_text, ",") + count_occurrences(csv_text, "\n")) * sizeof(char *))};
    size_t count = 0, line_count = 0;
    while (*csv_text) {
        csv.cells[count++] = parse_cell(&csv_text);
        if (csv_text[-1] != '\n')
            continue;
        csv.column_count = line_count++ ? csv.column_count : count;
        assert_int_equal(count, line_count * csv.column_count);
    }
    assert_true(line_count > 0);
    csv.row_count = line_count - 1;
    return csv;
}

struct csv_table run_csv_report(const char *options_format, ...)
{
    SCOPED_STRBUF(options);
    va_list arguments;
    va_start(arguments, options_format);
    strbuf_vappendf(&options, options_format, arguments);
    va_end(arguments);
    return csv_table_parse(expect_status(0, "", "report -format csv %s", options.bytes).out);
}

const char *csv_table_get_cell(struct csv_table csv, size_t row, const char *title)
{
    assert_true(row < csv.row_count);
    for (size_t i = 0; i < csv.column_count; i++)
        if (string_equals(csv.cells[i], title))
            return csv.cells[(row + 1) * csv.column_count + i];
    fail_msg("there is no column '%s'", title);
    return "";
}

double csv_table_get_number(struct csv_table csv, size_t row, const char *title)
{
    return strtod(csv_table_get_cell(csv, row, title), nullptr);
}

double csv_table_sum_column(struct csv_table csv, const char *title)
{
    double sum = 0;
    for (size_t row = 0; row < csv.row_count; row++)
        sum += csv_table_get_number(csv, row, title);
    return sum;
}

size_t csv_table_count_rows(struct csv_table csv, const char *first_cell)
{
    size_t count = 0;
    for (size_t row = 1; row <= csv.row_count; row++)
        count += string_equals(csv.cells[row * csv.column_count], first_cell);
    return count;
}

const char *csv_table_find_cell(struct csv_table csv, const char *first_cell, const char *title)
{
    if (csv_table_count_rows(csv, first_cell) != 1)
        fail_msg("%zu rows are '%s' in %.800s", csv_table_count_rows(csv, first_cell), first_cell,
                 csv_table_format_rows(csv, 1));
    size_t row = 0;
    while (!string_equals(csv.cells[(row + 1) * csv.column_count], first_cell))
        row++;
    return csv_table_get_cell(csv, row, title);
}

const char *csv_table_format_rows(struct csv_table csv, size_t column_count)
{
    SCOPED_STRBUF(formatted_rows);
    for (size_t row = 1; row <= csv.row_count; row++)
        for (size_t i = 0; i < column_count; i++)
            strbuf_append_item(&formatted_rows, i ? "=" : " ", csv.cells[row * csv.column_count + i]);
    return format_string("%s", strbuf_get_string(&formatted_rows));
}

const char *format_sample_counts(const char *result, const char *grouping)
{
    struct csv_table csv = run_csv_report("-r %s -group-by %s -show-as samples -column Samples", result, grouping);
    return csv_table_format_rows(csv, csv.column_count);
}

uint64_t get_sample_count(const char *result)
{
    return (uint64_t)csv_table_sum_column(run_csv_report("-r %s -report modules", result), "Samples");
}
