#include "reporter/tui/screens/screen.h"

#include "base/cli/printable.h"
#include "reporter/reports/caption.h"

const struct screen_type *select_screen_type(const struct browser_query *query)
{
    static const struct screen_type *const types[] = {[LAYOUT_DOCUMENT] = &document_screen,
                                                      [LAYOUT_FLAT] = &flat_screen,
                                                      [LAYOUT_TREE] = &tree_screen,
                                                      [LAYOUT_CALL_GRAPH] = &calls_screen,
                                                      [LAYOUT_TIMELINE] = &timeline_screen};
    return query->options.table.source_objects.count ? &listing_screen : types[query->plan.report->layout];
}

[[nodiscard]] static struct error *build_screen_caption(struct screen *screen)
{
    const struct browser_query *query = screen->query;
    // Omit the source object from the caption: the title has it, and its full name could fill the screen.
    struct report_context context = query->context;
    struct report_options options = query->options;
    options.table.source_objects.count = 0;
    context.options = &options;
    TRY(build_caption(&context, &screen->caption));
    ARRAY_EACH(pattern, &query->options.query.hide_patterns)
        strbuf_appendf(&screen->caption, "%s%s",
                       pattern == query->options.query.hide_patterns.items ? " Hidden: " : ", ", *pattern);
    if (screen->grid.is_diff && screen->type == &flame_screen)
        strbuf_append(&screen->caption, " Widths are of the newer one. Red or + grew, and blue or - shrank.");
    else if (screen->grid.is_diff && screen->type != &document_screen)
        strbuf_append(&screen->caption, " A * is beyond sampling noise, and v gives the verdict.");
    return nullptr;
}

struct error *screen_open(const struct screen_type *type, struct browser_query *query, const struct selected_row *focus,
                          struct screen **out)
{
    SCOPED(screen) struct screen *screen = memory_allocate_zeroed(1, type->size);
    *screen =
        (struct screen){.type = type,
                        .query = query,
                        .focus = *focus,
                        .grid = {.table = &screen->document.table, .is_diff = report_context_is_diff(&query->context)}};
    TRY(type->open(screen));
    TRY(build_screen_caption(screen));
    // The other members of the focus may point into a subset that is freed before this screen.
    screen->focus.grouping = grouping_list_filter(&focus->grouping, true);
    screen->focus.sample_ref.callsites = nullptr;
    *out = TAKE(screen);
    return nullptr;
}

void screen_draw(struct screen *screen, struct area area)
{
    if (screen->type->draw)
        screen->type->draw(screen, area);
    else
        grid_draw(&screen->grid, area);
}

bool screen_handle_key(struct screen *screen, int key)
{
    return screen->type->handle_key ? screen->type->handle_key(screen, key) : grid_handle_key(&screen->grid, key);
}

struct selected_row screen_get_selected_row(const struct screen *screen)
{
    return screen->type->get_selected_row ? screen->type->get_selected_row(screen) : (struct selected_row){};
}

bool screen_find_match(struct screen *screen, size_t start_offset, bool is_backward)
{
    return screen->type->find_match
               ? screen->type->find_match(screen, start_offset, is_backward)
               : grid_find_row(&screen->grid, strbuf_get_string(&screen->search_text), start_offset, is_backward);
}

void screen_set_title(struct screen *screen, const char *prefix, const char *name)
{
    constexpr int NAME_WIDTH = 40;
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, name);
    strbuf_append(&screen->title, prefix);
    strbuf_append_shortened(&screen->title, strbuf_get_string(&printable_text), NAME_WIDTH);
}

void screen_set_grouping_title(struct screen *screen, const char *name)
{
    const struct grouping_list *grouping = &screen->query->context.grouping;
    strbuf_append(&screen->title, name);
    for (size_t i = 0; i < grouping->count; i++)
        strbuf_appendf(&screen->title, "%s%s", i ? ", " : " by ", grouping->items[i]->name);
}

void screen_destroy(struct screen *screen)
{
    if (!screen)
        return;
    if (screen->type->release)
        screen->type->release(screen);
    grid_release(&screen->grid);
    document_release(&screen->document);
    strbuf_release(&screen->title);
    strbuf_release(&screen->caption);
    strbuf_release(&screen->search_text);
    strbuf_release(&screen->message);
    browser_query_destroy(screen->query);
    free(screen);
}

struct selected_row selected_row_from_node(const struct aggregate *aggregate, uint32_t id)
{
    if (id == AGGREGATE_ROOT || id == NO_ID)
        return (struct selected_row){};
    const struct node *node = &aggregate->nodes.rows[id];
    struct selected_row selected_row = {node->sample_ref, aggregate->root_keys};
    if (node->level)
        selected_row.grouping.count = node->level;
    for (size_t i = 0; !node->level && i < aggregate->frame_keys.count; i++)
        grouping_list_add(&selected_row.grouping, aggregate->frame_keys.items[i]);
    return selected_row;
}

bool selected_row_get_key(const struct selected_row *selected_row, const struct grouping_list *grouping, uint64_t *key)
{
    struct grouping_list combined_grouping = selected_row->grouping;
    for (size_t i = 0; i < grouping->count; i++)
        grouping_list_add(&combined_grouping, grouping->items[i]);
    if (!combined_grouping.count || combined_grouping.count > selected_row->grouping.count)
        return false;
    *key = grouping_list_get_key(grouping, &selected_row->sample_ref);
    return true;
}

bool selected_row_is_in_function(const struct selected_row *selected_row)
{
    static const enum grouping_id function_groupings[] = {BY_FUNCTION, BY_FUNCTION_ONLY, BY_SOURCE_FUNCTION,
                                                          BY_SOURCE_LINE, BY_ADDRESS};
    for (size_t i = 0; i < COUNT_OF(function_groupings); i++)
        if (grouping_list_contains(&selected_row->grouping, function_groupings[i]))
            return true;
    return false;
}
