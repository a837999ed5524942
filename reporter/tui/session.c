#include "reporter/tui/session.h"

#include "base/cli/printable.h"
#include "reporter/tui/display/dialogs.h"

constexpr int SCREEN_LIMIT = 64;
constexpr int CAPTION_LINE_LIMIT = 3;
constexpr int LINES_PER_CAPTION_LINE = 6;
// The default row limit of sample listings: their text is buffered in memory, and there may be millions of samples.
constexpr int LISTED_SAMPLE_LIMIT = 1000;

struct navigation_target get_current_target(struct session *session)
{
    const struct screen *screen = session_get_current_screen(session);
    // The calls screen keeps its focused function, regardless of the cursor position.
    return (struct navigation_target){screen->query->options, &session->arena,
                                      screen->type == &flame_screen ? &flame_screen : nullptr,
                                      screen->type == &calls_screen ? screen->focus : screen_get_selected_row(screen)};
}

struct navigation_target get_report_target(struct session *session, const struct report_type *report)
{
    struct navigation_target target = {session_get_current_screen(session)->query->options, &session->arena};
    target.options.table = default_report_options.table;
    ARRAY_EACH(screen, &session->screens) {
        const struct table_options *table = &(*screen)->query->options.table;
        if (table->report == report && (*screen)->type != &listing_screen && !(*screen)->is_picker)
            target.options.table = *table;
    }
    target.options.table.report = report;
    return target;
}

void navigation_target_append_value(struct navigation_target *target, string_list *list, const char *value)
{
    const char **items = arena_allocate(target->arena, (list->count + 1) * sizeof *items);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count] = arena_copy_string(target->arena, value);
    *list = (string_list){.items = items, .count = list->count + 1};
}

static void remove_screen(struct session *session, size_t index)
{
    struct screen **slot = session->screens.items + index;
    screen_destroy(*slot);
    memmove(slot, slot + 1, (--session->screens.count - index) * sizeof *slot);
}

// Each warning is displayed as a message once. Afterwards it only appears in the warning count.
static void show_new_warning(struct session *session, struct screen *screen)
{
    SCOPED(memory) char *warnings = string_copy(strbuf_get_string(&screen->query->warnings));
    char *remaining_text = warnings;
    for (const char *line; (line = strsep(&remaining_text, "\n")) && *line;)
        if (string_pool_add_new(&session->shown_warnings, line) && !screen->message.length)
            strbuf_append(&screen->message, line);
}

struct error *session_push_screen(struct session *session, const struct navigation_target *target)
{
    SCOPED(browser_query) struct browser_query *query = nullptr;
    struct screen *screen;
    struct report_options options = target->options;
    if (options.table.report->get_sample_attributes && !options.table.limit)
        options.table.limit = LISTED_SAMPLE_LIMIT;
    TRY(browser_query_create(&session->cache, &options, &query));
    TRY(browser_query_select_samples(&session->cache, query));
    const struct screen_type *type = select_screen_type(query);
    if (target->type && query->plan.report == &top_down_report)
        type = target->type;
    TRY(screen_open(type, TAKE(query), &target->focus, &screen));
    show_new_warning(session, screen);
    ARRAY_PUSH(&session->screens, screen);
    if (session->screens.count > SCREEN_LIMIT) // Keep the screen from the command line.
        remove_screen(session, 1);
    return nullptr;
}

struct error *session_replace_screen(struct session *session, const struct navigation_target *target)
{
    TRY(session_push_screen(session, target));
    remove_screen(session, session->screens.count - 2);
    return nullptr;
}

bool session_pop_screen(struct session *session)
{
    if (session->screens.count == 1)
        return false;
    remove_screen(session, session->screens.count - 1);
    return true;
}

void session_append_warnings(const struct session *session, struct strbuf *out)
{
    strbuf_append(out, strbuf_get_string(&session_get_current_screen(session)->query->warnings));
    strbuf_append(out, strbuf_get_string(&session->result_warnings));
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

// Draws at most `line_limit` wrapped lines of `text` at the top or bottom of `area`, and shrinks `area` by them.
static void draw_paragraph(struct area *area, const char *text, size_t line_limit, enum style style, bool is_at_top)
{
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(wrapped_text);
    size_t width = MAX(area->width, 2) - 1;
    strbuf_append_printable(&printable_text, text);
    strbuf_append_wrapped(&wrapped_text, strbuf_get_string(&printable_text), 0, 0, width);
    size_t required_line_count = count_lines(wrapped_text.bytes);
    size_t line_count = MIN(required_line_count, MIN(line_limit, area->height));
    size_t first_line = is_at_top ? area->top : area->top + area->height - line_count;
    char *remaining_text = wrapped_text.bytes;
    for (size_t i = 0; i < line_count; i++) {
        const char *line = strsep(&remaining_text, "\n");
        SCOPED_STRBUF(truncated_line);
        strbuf_append_char(&truncated_line, ' ');
        if (printable_get_width(line) > width || (i + 1 == line_count && line_count < required_line_count))
            strbuf_append_truncated(&truncated_line, line, width);
        else
            strbuf_append(&truncated_line, line);
        terminal_write(first_line + i, 0, area->width, style, truncated_line.bytes);
    }
    area->top += is_at_top ? line_count : 0;
    area->height -= line_count;
}

// Appends the selected function's full name, because rows show only the short name.
static void append_full_name(const struct screen *screen, size_t width, struct strbuf *out)
{
    struct selected_row selected_row = screen_get_selected_row(screen);
    SCOPED_STRBUF(name);
    if (!selected_row_is_in_function(&selected_row))
        return;
    strbuf_append_printable(&name, sample_ref_get_function(&selected_row.sample_ref)->full_name);
    strbuf_append_char(out, ' ');
    strbuf_append_shortened(out, strbuf_get_string(&name), MAX(width, 2) - 1);
}

// Drops hints from the end until the help and quit hints fit in `width`.
static void append_key_hints(const struct screen *screen, size_t width, struct strbuf *out)
{
    static const char trailing_hints[] = "  ? keys  q quit";
    strbuf_appendf(out, " %s", screen->type->hints);
    while (out->length && out->length + strlen(trailing_hints) > width) {
        size_t end = out->length - 1;
        while (end && !string_starts_with(out->bytes + end, "  "))
            end--;
        strbuf_resize(out, end);
    }
    strbuf_append(out, trailing_hints);
}

void session_draw(const struct session *session)
{
    struct screen *screen = session_get_current_screen(session);
    SCOPED_STRBUF(title);
    SCOPED_STRBUF(warnings);
    SCOPED_STRBUF(corner_text);
    SCOPED_STRBUF(hints);
    SCOPED_STRBUF(name);
    size_t width = terminal_erase().width;
    strbuf_append(&title, screen->title.bytes);
    if (screen->type->search_hides_rows && screen->search_text.length)
        strbuf_appendf(&title, ": %zu of %zu rows have '%s'", screen->grid.rows.count, screen->grid.table->rows.count,
                       screen->search_text.bytes);
    session_append_warnings(session, &warnings);
    size_t warning_count = count_lines(strbuf_get_string(&warnings));
    if (warning_count)
        strbuf_appendf(&corner_text, "%zu warning%s: w", warning_count, get_plural_suffix(warning_count));
    append_key_hints(screen, width, &hints);
    struct area area = draw_window_frame(title.bytes, strbuf_get_string(&corner_text), hints.bytes);
    draw_paragraph(&area, strbuf_get_string(&screen->caption),
                   MIN(area.height / LINES_PER_CAPTION_LINE, CAPTION_LINE_LIMIT), STYLE_PLAIN, true);
    if (screen->message.length) {
        draw_paragraph(&area, screen->message.bytes, area.height / 2 + 1, STYLE_NOTICE, false);
    } else if (area.height) {
        append_full_name(screen, width, &name);
        terminal_write(area.top + --area.height, 0, width, STYLE_DIM, strbuf_get_string(&name));
    }
    if (area.height > 1)
        screen_draw(screen, area);
}

void session_release(struct session *session)
{
    ARRAY_EACH(screen, &session->screens)
        screen_destroy(*screen);
    free(session->screens.items);
    query_cache_release(&session->cache);
    arena_release(&session->arena);
    strbuf_release(&session->result_warnings);
    string_pool_release(&session->shown_warnings);
}
