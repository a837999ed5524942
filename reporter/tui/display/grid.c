#include "reporter/tui/display/grid.h"

#include "base/cli/printable.h"
#include "reporter/output/output.h"

// This many leading rows are formatted with the visible rows, to keep column widths stable during scrolling.
constexpr int WIDTH_SAMPLE_ROW_COUNT = 100;
constexpr int WIDE_TERMINAL_WIDTH = 100;
constexpr int MARGIN = 1;
constexpr int TOTAL_MARGIN_WIDTH = 2 * MARGIN;
constexpr int COLUMN_GAP_WIDTH = 2;
constexpr int RESERVED_NAME_WIDTH = 33;
constexpr int TEXT_SCROLL_STEP = 8;
constexpr int DEFAULT_METRIC_WIDTH = 6;
constexpr int DIFF_METRIC_COUNT = 3; // The two sides and their difference, which are shown together.
constexpr double HOT_PERCENT = 5.0;
constexpr double WARM_PERCENT = 0.5;

static bool is_visible_column(const struct column *column)
{
    return !(column->flags & (COLUMN_HIDDEN | COLUMN_REDUNDANT));
}

// The timeline's bar has no title, and stays at the end.
static bool is_metric_column(const struct column *column)
{
    return is_visible_column(column) && column->role == COLUMN_METRIC && *column->title;
}

// A comparison has many metric columns, so a title such as "Result 1:Total" is split over two lines.
struct split_title {
    const char *upper_line, *lower_line;
};

static const char *get_display_title(const struct column *column)
{
    return column->short_title ? column->short_title : column->title;
}

static bool has_split_title(const struct grid *grid, const struct column *column)
{
    return grid->is_diff && is_metric_column(column) && strchr(get_display_title(column), ':');
}

static struct split_title split_column_title(const struct grid *grid, const struct column *column, struct arena *arena)
{
    const char *title = get_display_title(column);
    if (!has_split_title(grid, column))
        return (struct split_title){"", title};
    size_t length = strcspn(title, ":");
    return (struct split_title){title + length + 1, arena_copy(arena, title, length)};
}

static const char *get_wider_title_line(struct split_title title)
{
    return printable_get_width(title.upper_line) > printable_get_width(title.lower_line) ? title.upper_line
                                                                                         : title.lower_line;
}

size_t grid_get_header_height(const struct grid *grid)
{
    ARRAY_EACH(column, &grid->table->columns)
        if (has_split_title(grid, column))
            return 2;
    return 1;
}

void grid_show_all_rows(struct grid *grid)
{
    grid->rows.count = 0;
    ARRAY_EACH(row, &grid->table->rows)
        ARRAY_PUSH(&grid->rows, *row);
}

// Selects the columns that fit in `width`, reserving space for a name. Returns the number of metric columns.
static size_t select_visible_columns(struct grid *grid, size_t width, id_list *column_indexes)
{
    const struct table *table = grid->table;
    SCOPED_VALUE(arena) struct arena arena = {};
    size_t used_width = RESERVED_NAME_WIDTH, visited_metric_count = 0;
    grid->has_more_metrics = false;
    for (uint32_t i = 0; i < table->columns.count && !grid->has_more_metrics; i++) {
        const struct column *column = &table->columns.items[i];
        if (!is_metric_column(column) || visited_metric_count++ < grid->skipped_metric_count)
            continue;
        used_width +=
            COLUMN_GAP_WIDTH + MAX(printable_get_width(get_wider_title_line(split_column_title(grid, column, &arena))),
                                   DEFAULT_METRIC_WIDTH);
        grid->has_more_metrics = used_width > width && column_indexes->count;
        if (!grid->has_more_metrics)
            ARRAY_PUSH(column_indexes, i);
    }
    if (grid->is_diff && grid->has_more_metrics && column_indexes->count > DIFF_METRIC_COUNT)
        column_indexes->count -= column_indexes->count % DIFF_METRIC_COUNT;
    size_t metric_count = column_indexes->count;
    for (uint32_t i = 0; i < table->columns.count; i++)
        if (is_visible_column(&table->columns.items[i]) && !is_metric_column(&table->columns.items[i]))
            ARRAY_PUSH(column_indexes, i);
    return metric_count;
}

static void copy_row(const struct grid *grid, const struct row *row, const id_list *columns, size_t hidden_guide_width,
                     struct table *window)
{
    struct cell *cells = table_add_row(window, row->depth, row->item);
    for (size_t i = 0; i < columns->count; i++) {
        cells[i] = table_get_cells(grid->table, row)[columns->items[i]];
        if (cells[i].kind != CELL_TEXT || !grid->skipped_text_width ||
            !(window->columns.items[i].flags & COLUMN_VERBATIM))
            continue;
        cells[i].text += printable_get_prefix_length(cells[i].text, grid->skipped_text_width);
    }
    const char *guide = row->guide;
    if (guide && hidden_guide_width) {
        size_t marker_offset = strlen(guide) - MIN(strlen(guide), COLUMN_GAP_WIDTH);
        guide = arena_format(&window->arena, "<%s", guide + MIN(hidden_guide_width, marker_offset));
    }
    ARRAY_LAST(&window->rows).guide = guide;
}

// On a narrow terminal, a long name in an off-screen row must not displace the visible rows' module column.
static void truncate_names(struct table *window, size_t width)
{
    struct row *row = &ARRAY_LAST(&window->rows);
    struct cell *cells = table_get_cells(window, row);
    row->guide = nullptr;
    for (size_t i = 0; i < window->columns.count; i++)
        if (cells[i].kind == CELL_TEXT && window->columns.items[i].role == COLUMN_GROUP)
            cells[i].text =
                arena_copy(&window->arena, cells[i].text, printable_get_prefix_length(cells[i].text, width));
}

// The visible rows come first in `output`, followed by the rows that only determine column widths.
static void format_visible_rows(const struct grid *grid, const id_list *columns, size_t end, struct output *output)
{
    SCOPED_VALUE(table) struct table window = {};
    const char *guide = grid->rows.count ? grid->rows.items[grid->scroll.cursor].guide : nullptr;
    // Scroll a tree left as the cursor's depth increases, to leave space for the names near it.
    size_t guide_width = guide ? strlen(guide) : 0, step = MAX(output->width / 8, 1);
    size_t hidden_guide_width = (MAX(guide_width / step, 1) - 1) * step;
    ARRAY_EACH(index, columns) {
        struct column column = grid->table->columns.items[*index];
        column.short_title = get_wider_title_line(split_column_title(grid, &column, &window.arena));
        ARRAY_PUSH(&window.columns, column);
    }
    for (size_t i = grid->scroll.top; i < end; i++)
        copy_row(grid, &grid->rows.items[i], columns, hidden_guide_width, &window);
    for (size_t i = 0; i < MIN(grid->rows.count, WIDTH_SAMPLE_ROW_COUNT); i++) {
        copy_row(grid, &grid->rows.items[i], columns, hidden_guide_width, &window);
        if (output->width < WIDE_TERMINAL_WIDTH)
            truncate_names(&window, output->width / 2);
    }
    write_text_table(&window, 0, output);
}

// The rule under the titles has a run of dashes for each column.
static size_t get_columns_width(const char *rule, size_t count)
{
    const char *end = rule;
    for (; count; count--) {
        end += strspn(end, " ");
        end += strspn(end, "-");
    }
    return (size_t)(end - rule);
}

// As in perf report, but a comparison has colour only where the sides differ.
static enum style get_heat_style(const struct grid *grid, const struct row *row)
{
    const struct cell *cells = table_get_cells(grid->table, row);
    for (const struct cell *cell = cells; cell < cells + grid->table->columns.count; cell++) {
        if (cell->is_significant)
            return cell_get_number(cell) > 0 ? STYLE_HOT : STYLE_WARM;
        if (cell->kind == CELL_PERCENT && !grid->is_diff && cell->real >= WARM_PERCENT)
            return cell->real >= HOT_PERCENT ? STYLE_HOT : STYLE_WARM;
    }
    return STYLE_PLAIN;
}

static bool is_row_selected(const struct grid *grid, size_t index)
{
    size_t cursor = grid->scroll.cursor, anchor_index = grid->range_anchor_row ? grid->range_anchor_row - 1 : cursor;
    return index >= MIN(cursor, anchor_index) && index <= MAX(cursor, anchor_index);
}

// Draws the lower title line on `line` and the upper one above it, right-aligned to table column `end`.
static void draw_split_title(const struct grid *grid, const struct column *column, size_t line, size_t start,
                             size_t end)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    if (!has_split_title(grid, column))
        return;
    struct split_title title = split_column_title(grid, column, &arena);
    const char *title_lines[] = {title.lower_line, title.upper_line};
    for (size_t i = 0; i < COUNT_OF(title_lines); i++) {
        size_t padding = end - start - MIN(end - start, printable_get_width(title_lines[i]));
        terminal_write(line - i, MARGIN + start, end - start, STYLE_HEADING,
                       arena_format(&arena, "%*s%s", (int)padding, "", title_lines[i]));
    }
}

size_t grid_update_viewport(struct grid *grid, struct area area)
{
    scroll_follow_cursor(&grid->scroll, grid->rows.count, area.height - MIN(area.height, grid_get_header_height(grid)));
    return MIN(grid->rows.count, grid->scroll.top + grid->scroll.height);
}

void grid_draw(struct grid *grid, struct area area)
{
    SCOPED(array) id_list columns = {};
    SCOPED_VALUE(output)
    struct output output = {.width = MAX(area.width, TOTAL_MARGIN_WIDTH + 1) - TOTAL_MARGIN_WIDTH,
                            .is_memory_only = true};
    size_t end = grid_update_viewport(grid, area);
    size_t metric_count = select_visible_columns(grid, output.width, &columns);
    format_visible_rows(grid, &columns, end, &output);
    char *remaining_text = output.text.bytes;
    const char *titles = strsep(&remaining_text, "\n"), *rule = strsep(&remaining_text, "\n");
    size_t line = area.top + grid_get_header_height(grid) - 1, metrics_width = get_columns_width(rule, metric_count);
    terminal_write(line, MARGIN, area.width, STYLE_HEADING, titles);
    for (size_t i = 0; i < metric_count; i++)
        draw_split_title(grid, &grid->table->columns.items[columns.items[i]], line, get_columns_width(rule, i),
                         get_columns_width(rule, i + 1));
    if (grid->skipped_metric_count || grid->skipped_text_width)
        terminal_write(line, 0, 1, STYLE_NOTICE, "<");
    if (grid->has_more_metrics)
        terminal_write(line, area.width - 1, 1, STYLE_NOTICE, ">");
    for (size_t i = grid->scroll.top; i < end && ++line < area.top + area.height; i++) {
        const char *text = strsep(&remaining_text, "\n");
        enum style style = is_row_selected(grid, i) ? STYLE_CURSOR : STYLE_PLAIN;
        terminal_write(line, 0, MARGIN, style, i == grid->scroll.cursor ? ">" : "");
        terminal_write(line, MARGIN, area.width, style, text);
        if (style == STYLE_PLAIN)
            terminal_write(line, MARGIN, metrics_width, get_heat_style(grid, &grid->rows.items[i]), text);
    }
}

static bool has_verbatim_text(const struct table *table)
{
    ARRAY_EACH(column, &table->columns)
        if (column->flags & COLUMN_VERBATIM)
            return true;
    return false;
}

bool grid_handle_key(struct grid *grid, int key)
{
    if (key == KEYCODE_RIGHT || key == '>') {
        if (grid->has_more_metrics)
            grid->skipped_metric_count++;
        else if (has_verbatim_text(grid->table))
            grid->skipped_text_width += TEXT_SCROLL_STEP;
        return true;
    }
    if (key == KEYCODE_LEFT || key == '<') {
        if (grid->skipped_text_width)
            grid->skipped_text_width -= TEXT_SCROLL_STEP;
        else if (grid->skipped_metric_count)
            grid->skipped_metric_count--;
        return true;
    }
    return scroll_handle_key(&grid->scroll, key, grid->rows.count);
}

const struct row *grid_get_cursor_row(const struct grid *grid)
{
    return grid->scroll.cursor < grid->rows.count ? &grid->rows.items[grid->scroll.cursor] : nullptr;
}

bool grid_is_matching_row(const struct grid *grid, const struct row *row, const char *text)
{
    const struct cell *cells = table_get_cells(grid->table, row);
    for (size_t i = 0; i < grid->table->columns.count; i++) {
        SCOPED_STRBUF(cell_text);
        if (grid->table->columns.items[i].role != COLUMN_GROUP)
            continue;
        cell_append_text(&cell_text, &cells[i], NUMBERS_HUMAN_READABLE);
        if (strcasestr(strbuf_get_string(&cell_text), text))
            return true;
    }
    return false;
}

bool grid_find_row(struct grid *grid, const char *text, size_t start_offset, bool is_backward)
{
    for (size_t step = start_offset; step < start_offset + grid->rows.count; step++) {
        size_t index = get_circular_index(grid->scroll.cursor, step, is_backward, grid->rows.count);
        if (grid_is_matching_row(grid, &grid->rows.items[index], text)) {
            scroll_set_cursor(&grid->scroll, index);
            return true;
        }
    }
    return false;
}

const char *grid_get_metric_title(const struct grid *grid, size_t index)
{
    const char *title = nullptr;
    ARRAY_EACH(column, &grid->table->columns) {
        if (!(column->flags & COLUMN_TEXT_ONLY)) // A text-only column is a percentage of the previous one.
            title = column->title;
        if (is_metric_column(column) && index-- == 0)
            return title;
    }
    return nullptr;
}

void grid_describe_cursor_row(const struct grid *grid, struct strbuf *out)
{
    const struct row *row = grid_get_cursor_row(grid);
    for (size_t i = 0; row && i < grid->table->columns.count; i++) {
        const struct column *column = &grid->table->columns.items[i];
        const struct cell *cell = &table_get_cells(grid->table, row)[i];
        SCOPED_STRBUF(line);
        if (cell->kind == CELL_EMPTY || cell->kind == CELL_BAR || (column->flags & COLUMN_REDUNDANT))
            continue;
        strbuf_appendf(&line, "%s: ", column->title);
        cell_append_text(&line, cell, NUMBERS_HUMAN_READABLE);
        strbuf_append_printable(out, line.bytes);
        strbuf_append(out, cell->is_significant ? ", which is beyond sampling noise\n" : "\n");
    }
}

void grid_release(struct grid *grid)
{
    array_cleanup(&grid->rows);
}
