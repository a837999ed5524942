#include "reporter/tui/actions/actions.h"

#include "reporter/output/compare.h"
#include "reporter/tui/display/dialogs.h"
#include "reporter/tui/shell.h"

struct error *show_row_details(struct session *session, int)
{
    SCOPED_STRBUF(text);
    grid_describe_cursor_row(&session_get_current_screen(session)->grid, &text);
    if (!text.length)
        return error_new("there is no row here");
    dialog_show_text("The whole row", text_view_write_wrapped, text.bytes);
    return nullptr;
}

static void write_command(const void *content, size_t width, struct strbuf *out)
{
    const struct session *session = content;
    const struct screen *screen = session_get_current_screen(session);
    const struct browser_host *host = session->cache.host;
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) option_arguments arguments = {};
    const char *hint = nullptr;
    host->list_arguments(host->context, &screen->query->options, &arena, &arguments);
    shell_append_command(out, &arguments, width);
    if (screen->type == &flame_screen)
        hint = "That prints the tree. For a picture, add -format svg -report-output flame.svg.";
    else if (screen->type == &calls_screen)
        hint = "That prints an entry like this one for each function.";
    else if (screen->type->search_hides_rows && screen->search_text.length)
        hint = "That also prints the rows that the search hides.";
    if (!hint)
        return;
    strbuf_append_char(out, '\n');
    text_view_write_wrapped(hint, width, out);
}

struct error *show_command_line(struct session *session, int)
{
    dialog_show_text("The command line that gives this view", write_command, session);
    return nullptr;
}

struct error *show_warnings(struct session *session, int)
{
    SCOPED_STRBUF(warnings);
    session_append_warnings(session, &warnings);
    dialog_show_text("Warnings", text_view_write_wrapped, warnings.length ? warnings.bytes : "There are none.");
    return nullptr;
}

static void write_diff_summary(const void *document, size_t width, struct strbuf *out)
{
    SCOPED_VALUE(output) struct output output = {.width = width, .is_memory_only = true};
    text_format.write_document(document, &default_report_options.output, &output);
    strbuf_append(out, strbuf_get_string(&output.text));
}

struct error *show_diff_summary(struct session *session, int)
{
    SCOPED_VALUE(document) struct document document = {};
    TRY(summarize_diff(&session_get_current_screen(session)->query->context, &document.diff_summary));
    if (!document.diff_summary.headline)
        return error_new("only a comparison has a verdict; start with -r NEW -r OLD");
    dialog_show_text("Verdict", write_diff_summary, &document);
    return nullptr;
}

static void draw_session(void *session, const char *)
{
    session_draw(session);
}

bool prompt_for_input(struct session *session, const char *prompt, struct strbuf *input)
{
    return dialog_read_line(prompt, draw_session, session, input);
}

static bool set_search_text(struct screen *screen, const char *text)
{
    strbuf_resize(&screen->search_text, 0);
    strbuf_append(&screen->search_text, text);
    return screen_find_match(screen, 0, false);
}

// Row filtering is reversible, so it is updated on each keystroke.
static void draw_incremental_search(void *session, const char *typed_text)
{
    struct screen *screen = session_get_current_screen(session);
    if (screen->type->search_hides_rows && !string_equals(typed_text, strbuf_get_string(&screen->search_text)))
        set_search_text(screen, typed_text);
    session_draw(session);
}

[[nodiscard]] static struct error *create_no_match_error(const struct screen *screen)
{
    return error_new("nothing here has '%s'", strbuf_get_string(&screen->search_text));
}

struct error *start_search(struct session *session, int)
{
    struct screen *screen = session_get_current_screen(session);
    SCOPED_STRBUF(input);
    if (!dialog_read_line("Search: ", draw_incremental_search, session, &input))
        strbuf_resize(&input, 0);
    return set_search_text(screen, strbuf_get_string(&input)) || !input.length ? nullptr
                                                                               : create_no_match_error(screen);
}

struct error *repeat_search(struct session *session, int key)
{
    struct screen *screen = session_get_current_screen(session);
    if (!screen->search_text.length)
        return start_search(session, key);
    return screen_find_match(screen, 1, key == 'N') ? nullptr : create_no_match_error(screen);
}
