// Converts the lists of a diff summary to tables, for the text and Markdown formats.
#pragma once

#include "reporter/diff/diff_summary.h"
#include "reporter/reports/table/table.h"

// `table` gets no columns if `list` is empty. Its cells point into `list`.
void diff_summary_table_fill(const struct diff_summary_list *list, struct table *table);
