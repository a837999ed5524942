// What every report makes and every format renders: typed cells in columns.
#pragma once

#include "reporter/query/cell.h"
#include "reporter/reports/report_options.h"

enum column_role { COLUMN_GROUP, COLUMN_METRIC, COLUMN_DETAIL };

enum column_flags {
    COLUMN_HIDDEN = 1,              // Unless -column gives its whole title.
    COLUMN_TEXT_ONLY = 2,           // Text output only; selected with the preceding column.
    COLUMN_INDENTED = 4,            // By the row's depth.
    COLUMN_PROSE = 8,               // On a terminal it is wrapped below its row.
    COLUMN_OPTIONAL = 16,           // Omitted on a narrow terminal.
    COLUMN_VERBATIM = 32,           // Truncated at the end, without an ellipsis.
    COLUMN_NO_TRUNCATION = 64,      // Never shortened; omitted first on a narrow terminal.
    COLUMN_SHARES_TITLE = 128,      // CSV does not number its title, although an earlier column has it.
    COLUMN_USER_DEFINED = 256,      // The user chose its title. Its empty cells sort last.
    COLUMN_TRUNCATE_END = 512,      // Truncated at the end, with an ellipsis.
    COLUMN_REDUNDANT = 1024,        // Duplicates other columns; omitted on a terminal.
    COLUMN_PRIMARY_SORT_KEY = 2048, // The first key of the default sort order.
    COLUMN_NUMERIC_TEXT = 4096,     // Text cells that are aligned like numbers.
};

struct column {
    const char *title;
    enum column_role role;
    unsigned flags;
    const char *short_title; // For a terminal, or nullptr.
    enum cell_kind unit;     // Of a metric.
};

struct row {
    size_t first_cell;
    uint32_t depth;
    uint32_t item;     // For the report's own use.
    const char *guide; // Tree lines that replace the indent, or nullptr.
};

struct sort_key {
    size_t column;
    bool is_descending;
};

// Generates a table's rows in batches during output, so that they are never all in memory.
struct row_generator {
    // Adds rows to the table, which has been emptied. Batches come in order, from 0. False if there is no such batch.
    bool (*generate)(struct row_generator *generator, size_t batch);
    void (*destroy)(struct row_generator *generator);
    struct error *failure; // The error that ended generation. Owned by the table.
};

struct table {
    ARRAY(struct column) columns;
    ARRAY(struct row) rows;
    ARRAY(struct cell) cells;
    ARRAY(struct sort_key) order;
    struct row_generator *generator; // Owned, or nullptr if `rows` has them all.
    bool is_tree;
    bool has_unitless_numbers; // Without units, and always with a decimal point.
    struct arena arena;
};

size_t table_add_column(struct table *table, const char *title, enum column_role role, unsigned flags);
// Returns the row's cells, which are empty and valid until the next row is added.
struct cell *table_add_row(struct table *table, uint32_t depth, uint32_t item);
// Sets the sort keys: the columns that `options` names, unless it is nullptr, then the metrics, then all other columns.
[[nodiscard]] struct error *table_set_sort_order(struct table *table, const struct table_options *options);
// Sorts the rows from `first` on.
void table_sort(struct table *table, size_t first);
// Sorts, and frees all but the first `count` rows.
void table_sort_and_truncate(struct table *table, size_t count);
// By the metrics, and then all other columns.
void table_sort_by_default(struct table *table);
// Does nothing unless `options` has a sort key.
[[nodiscard]] struct error *table_sort_by_options(struct table *table, const struct table_options *options);
// Like table_sort_by_options, and then truncates the rows to the limit of `options`.
[[nodiscard]] struct error *table_sort_and_limit(struct table *table, const struct table_options *options);
// Whether `name` is the whole title, in any case, and perhaps with dashes for spaces.
bool is_title_match(const char *title, const char *name);
// The side names of a comparison, target first: for machine-readable and for human-readable output.
extern const char *const side_titles[2], *const side_labels[2];
// Puts a side's label in place of its title at the start of each column title. Options no longer find such columns.
void table_relabel_sides(struct table *table);
// The titles that options can name.
void table_list_titles(const struct table *table, string_list *titles);
// Rejects a user-defined title that duplicates another column's.
[[nodiscard]] struct error *table_check_titles(const struct table *table);
[[nodiscard]] struct error *table_select_columns(struct table *table, const string_list *requested_titles);
void table_release(struct table *table);

static inline struct cell *table_get_cells(const struct table *table, const struct row *row)
{
    return table->cells.items + row->first_cell;
}

struct row_iterator {
    const struct table *table;
    size_t next_batch, next_row;
};

// The row is valid until the next call. Returns nullptr at the end.
const struct row *row_iterator_next(struct row_iterator *iterator);
