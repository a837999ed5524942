// Any other report, such as the summary, as the text that a terminal would get.
#include "reporter/tui/screens/screen.h"

#include "reporter/tui/display/text_view.h"

#include <ctype.h>

struct document_screen_state {
    struct screen screen;
    struct text_view text_view;
};

static void write_document(const void *content, size_t width, struct strbuf *out)
{
    const struct screen *screen = content;
    SCOPED_VALUE(output) struct output output = {.width = width, .is_memory_only = true};
    text_format.write_document(&screen->document, &screen->query->options.output, &output);
    strbuf_append(out, strbuf_get_string(&output.text));
    const struct row_generator *row_generator = screen->document.table.generator;
    if (row_generator && row_generator->failure)
        strbuf_append(out, "The rows end early, since the result cannot be read.\n");
}

[[nodiscard]] static struct error *open_document(struct screen *screen)
{
    screen->query->options.output.is_for_terminal = true;
    TRY(browser_query_build_report(screen->query, &screen->document));
    strbuf_append(&screen->title, screen->query->plan.report->name);
    *screen->title.bytes = (char)toupper((unsigned char)*screen->title.bytes);
    ((struct document_screen_state *)screen)->text_view = (struct text_view){write_document, screen};
    return nullptr;
}

static void draw_document(struct screen *screen, struct area area)
{
    text_view_draw(&((struct document_screen_state *)screen)->text_view, area);
}

static bool handle_document_key(struct screen *screen, int key)
{
    return text_view_handle_key(&((struct document_screen_state *)screen)->text_view, key);
}

static bool find_in_document(struct screen *screen, size_t start_offset, bool is_backward)
{
    return text_view_find_line(&((struct document_screen_state *)screen)->text_view,
                               strbuf_get_string(&screen->search_text), start_offset, is_backward);
}

static void release_document(struct screen *screen)
{
    text_view_release(&((struct document_screen_state *)screen)->text_view);
}

const struct screen_type document_screen = {.size = sizeof(struct document_screen_state),
                                            .hints = "Esc back  Space more  / search  o hotspots",
                                            .open = open_document,
                                            .draw = draw_document,
                                            .handle_key = handle_document_key,
                                            .find_match = find_in_document,
                                            .release = release_document};
