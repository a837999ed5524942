#include "reporter/reports/table/table.h"

#include "base/cli/options.h"
#include "base/sort.h"

#include <strings.h>

const char *const side_titles[2] = {"Result 1", "Result 2"}, *const side_labels[2] = {"New", "Old"};

size_t table_add_column(struct table *table, const char *title, enum column_role role, unsigned flags)
{
    ARRAY_PUSH(&table->columns,
               (struct column){.title = arena_copy_string(&table->arena, title), .role = role, .flags = flags});
    return table->columns.count - 1;
}

struct cell *table_add_row(struct table *table, uint32_t depth, uint32_t item)
{
    size_t first = table->cells.count;
    ARRAY_RESERVE(&table->cells, first + table->columns.count);
    table->cells.count += table->columns.count;
    ARRAY_PUSH(&table->rows, (struct row){first, depth, item, nullptr});
    return memset(table->cells.items + first, 0, table->columns.count * sizeof(struct cell));
}

void table_relabel_sides(struct table *table)
{
    ARRAY_EACH(column, &table->columns) {
        for (size_t side = 0; side < COUNT_OF(side_titles); side++) {
            size_t length = strlen(side_titles[side]);
            if (string_starts_with(column->title, side_titles[side]) && column->title[length] == ':')
                column->title = arena_format(&table->arena, "%s%s", side_labels[side], column->title + length);
        }
    }
}

void table_list_titles(const struct table *table, string_list *titles)
{
    ARRAY_EACH(column, &table->columns)
        if (!(column->flags & COLUMN_TEXT_ONLY))
            ARRAY_PUSH(titles, column->title);
}

[[nodiscard]] static struct error *make_unknown_column_error(const struct table *table, const char *name)
{
    SCOPED(array) string_list titles = {};
    table_list_titles(table, &titles);
    return error_new_unknown_word("column", name, &titles);
}

bool is_title_match(const char *title, const char *name)
{
    SCOPED(memory) char *spaced_name = string_copy(name);
    for (char *dash = spaced_name; (dash = strchr(dash, '-'));)
        *dash = ' ';
    return strcasecmp(title, name) == 0 || strcasecmp(title, spaced_name) == 0;
}

enum title_match {
    TITLE_MATCH_NONE,
    TITLE_MATCH_DISPLAYED,
    TITLE_MATCH_SUBSTRING,
    TITLE_MATCH_EVENT,
    TITLE_MATCH_EXACT
};

static enum title_match match_column_title(const struct column *column, const char *name)
{
    const char *title = column->title, *colon = strchr(title, ':');
    if (column->flags & COLUMN_TEXT_ONLY)
        return *title && is_title_match(title, name) ? TITLE_MATCH_DISPLAYED : TITLE_MATCH_NONE;
    if (is_title_match(title, name))
        return TITLE_MATCH_EXACT;
    if (colon && strcasecmp(colon + 1, name) == 0)
        return TITLE_MATCH_EVENT;
    if (strcasestr(title, name))
        return TITLE_MATCH_SUBSTRING;
    return column->short_title && is_title_match(column->short_title, name) ? TITLE_MATCH_DISPLAYED : TITLE_MATCH_NONE;
}

[[nodiscard]] static struct error *add_sort_keys(struct table *table, const string_list *names, bool is_descending)
{
    ARRAY_EACH(name, names) {
        struct sort_key key = {.is_descending = is_descending};
        enum title_match best_score = TITLE_MATCH_NONE;
        for (size_t i = 0; i < table->columns.count; i++) {
            enum title_match score = match_column_title(&table->columns.items[i], *name);
            key.column = score > best_score ? i : key.column;
            best_score = MAX(best_score, score);
        }
        if (!best_score)
            return make_unknown_column_error(table, *name);
        ARRAY_PUSH(&table->order, key);
    }
    return nullptr;
}

// `visibility` is COLUMN_HIDDEN or 0.
static void add_default_keys(struct table *table, unsigned visibility)
{
    static const enum column_role roles[] = {COLUMN_METRIC, COLUMN_DETAIL, COLUMN_GROUP};
    for (size_t role = 0; role < COUNT_OF(roles); role++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct column *column = &table->columns.items[i];
            if (column->role == roles[role] && (column->flags & (COLUMN_HIDDEN | COLUMN_TEXT_ONLY)) == visibility)
                ARRAY_PUSH(&table->order, (struct sort_key){i, column->role == COLUMN_METRIC});
        }
    }
}

struct error *table_set_sort_order(struct table *table, const struct table_options *options)
{
    table->order.count = 0;
    if (options) {
        TRY(add_sort_keys(table, &options->sort_descending, true));
        TRY(add_sort_keys(table, &options->sort_ascending, false));
    }
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].flags & COLUMN_PRIMARY_SORT_KEY)
            ARRAY_PUSH(&table->order, (struct sort_key){i, true});
    add_default_keys(table, 0);
    add_default_keys(table, COLUMN_HIDDEN);
    return nullptr;
}

static int compare_rows(const void *left_item, const void *right_item, void *context)
{
    const struct table *table = context;
    const struct cell *a = table_get_cells(table, left_item), *b = table_get_cells(table, right_item);
    ARRAY_EACH(key, &table->order) {
        const struct cell *first = &a[key->column], *second = &b[key->column];
        if (first->kind != second->kind && (table->columns.items[key->column].flags & COLUMN_USER_DEFINED))
            return first->kind == CELL_EMPTY ? 1 : -1;
        int order = cell_compare(first, second);
        if (order)
            return key->is_descending ? -order : order;
    }
    return COMPARE(a, b);
}

struct ranked_row {
    uint64_t rank;
    struct row row;
};

typedef ARRAY(struct ranked_row) ranked_rows;

// Ranks the rows from `first` on by the first sort key. Returns false unless its cells are non-negative integers of one
// kind.
static bool rank_rows(const struct table *table, size_t first, ranked_rows *ranked_entries)
{
    if (!table->order.count)
        return false;
    struct sort_key key = table->order.items[0];
    enum cell_kind kind = table_get_cells(table, &table->rows.items[first])[key.column].kind;
    if (!cell_traits[kind].is_number || cell_traits[kind].is_real)
        return false;
    for (size_t i = first; i < table->rows.count; i++) {
        const struct cell *cell = &table_get_cells(table, &table->rows.items[i])[key.column];
        if (cell->kind != kind || cell->is_negative)
            return false;
        ARRAY_PUSH(ranked_entries,
                   (struct ranked_row){key.is_descending ? ~cell->count : cell->count, table->rows.items[i]});
    }
    return true;
}

// Partial sort of the rows from `first` on: the first `required_count` end up in their final order. compare_rows has
// poor cache locality, so it is used only to break ties in rank.
static void sort_rows_partially(struct table *table, size_t first, size_t required_count)
{
    if (first >= table->rows.count)
        return;
    struct row *rows = table->rows.items + first;
    SCOPED(array) ranked_rows ranked_entries = {};
    if (!rank_rows(table, first, &ranked_entries)) {
        qsort_r(rows, table->rows.count - first, sizeof *rows, compare_rows, table);
        return;
    }
    ARRAY_SORT_RUNS(&ranked_entries, is_first_member_less, nullptr);
    for (size_t start = 0, end = 0; start < ranked_entries.count; start = end) {
        for (; end < ranked_entries.count && ranked_entries.items[end].rank == ranked_entries.items[start].rank; end++)
            rows[end] = ranked_entries.items[end].row;
        if (start < required_count)
            qsort_r(rows + start, end - start, sizeof *rows, compare_rows, table);
    }
}

void table_sort(struct table *table, size_t first)
{
    sort_rows_partially(table, first, SIZE_MAX);
}

void table_sort_and_truncate(struct table *table, size_t count)
{
    size_t width = table->columns.count;
    sort_rows_partially(table, 0, count);
    if (table->rows.count <= count)
        return;
    SCOPED(memory) struct cell *retained_cells = NEW_ARRAY(struct cell, count * width);
    for (size_t i = 0; i < count; i++) {
        memcpy(retained_cells + i * width, table_get_cells(table, &table->rows.items[i]),
               width * sizeof *retained_cells);
        table->rows.items[i].first_cell = i * width;
    }
    memcpy(table->cells.items, retained_cells, count * width * sizeof *retained_cells);
    table->rows.count = count;
    table->cells.count = count * width;
}

void table_sort_by_default(struct table *table)
{
    error_destroy(table_set_sort_order(table, nullptr));
    table_sort(table, 0);
}

struct error *table_sort_by_options(struct table *table, const struct table_options *options)
{
    if (!table_options_has_sort_keys(options))
        return nullptr;
    TRY(table_set_sort_order(table, options));
    table_sort(table, 0);
    return nullptr;
}

struct error *table_sort_and_limit(struct table *table, const struct table_options *options)
{
    TRY(table_sort_by_options(table, options));
    table->rows.count = MIN(table->rows.count, table_options_get_row_limit(options));
    return nullptr;
}

struct error *table_check_titles(const struct table *table)
{
    ARRAY_EACH(column, &table->columns) {
        if (!(column->flags & COLUMN_USER_DEFINED))
            continue;
        ARRAY_EACH(other, &table->columns)
            if (other != column && strcasecmp(other->title, column->title) == 0)
                return error_new_usage("column '%s' already exists; give -metric another title", other->title);
    }
    return nullptr;
}

struct error *table_select_columns(struct table *table, const string_list *requested_titles)
{
    if (!requested_titles->count)
        return nullptr;
    SCOPED(memory) bool *is_requested = NEW_ARRAY(bool, table->columns.count);
    ARRAY_EACH(name, requested_titles) {
        bool is_known = false;
        for (size_t i = 0; i < table->columns.count; i++) {
            const struct column *column = &table->columns.items[i];
            bool matches = !(column->flags & COLUMN_TEXT_ONLY) &&
                           match_column_title(column, *name) >=
                               (column->flags & COLUMN_HIDDEN ? TITLE_MATCH_EXACT : TITLE_MATCH_SUBSTRING);
            is_requested[i] |= matches;
            is_known |= matches;
        }
        if (!is_known)
            return make_unknown_column_error(table, *name);
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        struct column *column = &table->columns.items[i];
        if (is_requested[i])
            column->flags &= ~(unsigned)(COLUMN_OPTIONAL | COLUMN_REDUNDANT);
        is_requested[i] |=
            column->role == COLUMN_GROUP || (i && (column->flags & COLUMN_TEXT_ONLY) && is_requested[i - 1]);
        column->flags = is_requested[i] ? column->flags & ~(unsigned)COLUMN_HIDDEN : column->flags | COLUMN_HIDDEN;
    }
    return nullptr;
}

const struct row *row_iterator_next(struct row_iterator *iterator)
{
    const struct table *table = iterator->table;
    while (table->generator && (!iterator->next_batch || iterator->next_row == table->rows.count)) {
        // Generated rows are a reusable buffer and not logical table state, so the iterator may overwrite them.
        struct table *window = (struct table *)table;
        window->rows.count = window->cells.count = iterator->next_row = 0;
        if (!table->generator->generate(table->generator, iterator->next_batch++))
            return nullptr;
    }
    return iterator->next_row < table->rows.count ? &table->rows.items[iterator->next_row++] : nullptr;
}

void table_release(struct table *table)
{
    if (table->generator) {
        error_destroy(table->generator->failure);
        table->generator->destroy(table->generator);
    }
    free(table->columns.items);
    free(table->rows.items);
    free(table->cells.items);
    free(table->order.items);
    arena_release(&table->arena);
    *table = (struct table){};
}
