#include "reporter/output/diff_summary_table.h"

void diff_summary_table_fill(const struct diff_summary_list *list, struct table *table)
{
    bool has_modules = false, has_notes = false;
    if (!list->count)
        return;
    for (const struct diff_summary_row *row = list->rows; row < list->rows + list->count; row++) {
        has_modules |= *row->module != 0;
        has_notes |= *row->note != 0;
    }
    const char *title = list->title;
    if (list->omitted_count)
        title =
            arena_format(&table->arena, "%s (top %zu of %zu)", title, list->count, list->count + list->omitted_count);
    table_add_column(table, title, COLUMN_GROUP, 0);
    table_add_column(table, "Module", COLUMN_DETAIL, has_modules ? COLUMN_TRUNCATE_END : COLUMN_HIDDEN);
    table_add_column(table, "Difference", COLUMN_METRIC, COLUMN_NUMERIC_TEXT);
    table_add_column(table, "Change", COLUMN_METRIC, COLUMN_NUMERIC_TEXT);
    table_add_column(table, "Share", COLUMN_METRIC, COLUMN_NUMERIC_TEXT);
    table_add_column(table, "Note", COLUMN_DETAIL, has_notes ? COLUMN_PROSE : COLUMN_HIDDEN);
    for (const struct diff_summary_row *row = list->rows; row < list->rows + list->count; row++) {
        struct cell cells[] = {TEXT_CELL(row->name),    TEXT_CELL(row->module), TEXT_CELL(row->difference),
                               TEXT_CELL(row->percent), TEXT_CELL(row->share),  TEXT_CELL(row->note)};
        memcpy(table_add_row(table, 0, 0), cells, sizeof cells);
    }
}
