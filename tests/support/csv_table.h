// A strict parser for CSV reports.
#pragma once

#include "tests/support/harness.h"

struct csv_table {
    const char **cells; // Row-major; the header row is first.
    size_t column_count, row_count;
};

struct csv_table csv_table_parse(const char *csv_text);
// Runs report with these options.
PRINTF_LIKE(1) struct csv_table run_csv_report(const char *format, ...);
const char *csv_table_get_cell(struct csv_table csv, size_t row, const char *title);
double csv_table_get_number(struct csv_table csv, size_t row, const char *title);
double csv_table_sum_column(struct csv_table csv, const char *title);
// Returns the number of rows that start with `first_cell`.
size_t csv_table_count_rows(struct csv_table csv, const char *first_cell);
// Returns column `title` of the row that starts with `first_cell`. Fails the test unless exactly one row does.
const char *csv_table_find_cell(struct csv_table csv, const char *first_cell, const char *title);
// Formats the first `column_count` cells of each row, as in "a=1 b=2".
const char *csv_table_format_rows(struct csv_table csv, size_t column_count);
// Formats the sample counts of `result` by `grouping` in the same way.
const char *format_sample_counts(const char *result, const char *grouping);
uint64_t get_sample_count(const char *result);
