#include "reporter/tui/actions/actions.h"

#include "reporter/tui/actions/row_filters.h"

// The new screen inherits the selected row's non-code keys, such as its thread, as filters.
[[nodiscard]] static struct error *push_focused_screen(struct session *session, struct navigation_target *target,
                                                       const struct selected_row *selected_row)
{
    add_selected_row_filters(target, session_get_current_screen(session)->query, selected_row, false);
    target->focus = *selected_row;
    if (selected_row_is_in_function(selected_row))
        grouping_list_add(&target->focus.grouping, &groupings[BY_FUNCTION]);
    return session_push_screen(session, target);
}

struct error *open_calls_screen(struct session *session, int)
{
    struct selected_row selected_row = screen_get_selected_row(session_get_current_screen(session));
    if (!selected_row_is_in_function(&selected_row))
        return error_new("only a function has callers and callees; move to one");
    struct navigation_target target = get_report_target(session, &gprof_report);
    target.options.table.group_by = (string_list){};
    return push_focused_screen(session, &target, &selected_row);
}

// A picker returns to the screen that opened it. Any other screen drills down to a function list.
static struct navigation_target get_drill_down_target(struct session *session)
{
    const struct screen *screen = session_get_current_screen(session);
    if (!screen->is_picker) {
        struct navigation_target target =
            get_report_target(session, screen->type == &flat_screen ? screen->query->plan.report : &hotspots_report);
        target.options.table.group_by = (string_list){};
        return target;
    }
    struct session previous_session = *session;
    previous_session.screens.count--;
    struct navigation_target target = get_current_target(&previous_session);
    target.arena = &session->arena;
    target.options.query = screen->query->options.query;
    return target;
}

struct error *open_selected_row(struct session *session, int key)
{
    struct screen *screen = session_get_current_screen(session);
    struct selected_row selected_row = screen_get_selected_row(screen);
    SCOPED_STRBUF(range);
    if (screen->type == &listing_screen || screen->type == &document_screen)
        return nullptr;
    if (screen->type == &timeline_screen ? !timeline_mark_range_endpoint(screen, &range) : !selected_row.grouping.count)
        return nullptr;
    if (!range.length && selected_row_is_in_function(&selected_row))
        return grouping_list_contains(&selected_row.grouping, BY_SOURCE_LINE) ? open_listing_screen(session, 's')
                                                                              : open_calls_screen(session, key);
    struct navigation_target target = get_drill_down_target(session);
    if (range.length) {
        TRY(query_options_set_time_filter(&target.options.query, arena_copy_string(target.arena, range.bytes)));
    } else {
        add_selected_row_filters(&target, screen->query, &selected_row, false);
        add_selected_row_filters(&target, screen->query, &selected_row, true);
    }
    return screen->is_picker ? session_replace_screen(session, &target) : session_push_screen(session, &target);
}

// Source and disassembly replace each other on the stack, so that one step back leaves both.
[[nodiscard]] static struct error *toggle_listing_mode(struct session *session, int key)
{
    struct navigation_target target = get_current_target(session);
    bool is_by_address =
        grouping_list_contains(&session_get_current_screen(session)->query->context.grouping, BY_ADDRESS);
    bool shows_source = key == 's' && is_by_address;
    target.options.table.group_by = (string_list){};
    if (!shows_source) {
        navigation_target_append_value(&target, &target.options.table.group_by, groupings[BY_ADDRESS].name);
        target.options.table.is_inclusive = false;
    }
    return session_replace_screen(session, &target);
}

struct error *open_listing_screen(struct session *session, int key)
{
    const struct screen *screen = session_get_current_screen(session);
    const struct browser_query *query = screen->query;
    struct selected_row selected_row = screen_get_selected_row(screen);
    if (screen->type == &listing_screen)
        return toggle_listing_mode(session, key);
    struct navigation_target target = {query->options, &session->arena};
    target.options.table = default_report_options.table;
    if (query->plan.value_type_choice == VALUE_TYPES_PER_EVENT)
        target.options.table.report = &hw_events_report;
    target.options.table.metrics = query->options.table.metrics;
    // Under -inclusive, these filters selected rows and not samples.
    ARRAY_EACH(condition, &query->context.row_filters)
        remove_filters(&target, query->context.registry, condition->grouping, nullptr);
    if (key == 'a')
        navigation_target_append_value(&target, &target.options.table.group_by, groupings[BY_ADDRESS].name);
    else
        target.options.table.is_inclusive = query->options.table.is_inclusive;
    if (selected_row_is_in_function(&selected_row))
        add_source_function_pattern(&target, &query->context.profile_set, &selected_row.sample_ref);
    else if (grouping_list_contains(&selected_row.grouping, BY_SOURCE_FILE))
        add_source_file_pattern(&target, &selected_row.sample_ref);
    else
        return error_new("only a function or a file has source and instructions; move to one");
    return push_focused_screen(session, &target, &selected_row);
}

// Resets the options that `report` would reject.
static void reset_unsupported_options(struct report_options *options, const struct report_type *report)
{
    struct query_options *query = &options->query;
    if (!(report->capabilities & CAN_SELECT_EVENT))
        query->event = nullptr;
    if (!(report->capabilities & CAN_HIDE_FRAMES))
        query->hide_patterns = (string_list){};
    if (report->capabilities & CAN_SELECT_MEASURE)
        return;
    if (!string_equals(measure_traits[query->measure].name, measure_traits[report->measure].name))
        query->measure = MEASURE_CPU;
    options->show_as = SHOW_VALUES;
}

[[nodiscard]] static struct error *open_report(struct session *session, const struct report_type *report)
{
    const struct screen *screen = session_get_current_screen(session);
    struct navigation_target target = get_report_target(session, report);
    if (report->menu.follows_cursor || screen->type == &flame_screen)
        target.focus = screen_get_selected_row(screen);
    reset_unsupported_options(&target.options, report);
    return session_push_screen(session, &target);
}

struct error *open_report_by_key(struct session *session, int key)
{
    size_t index = 0;
    while (report_types[index]->menu.key != key)
        index++;
    return open_report(session, report_types[index]);
}

struct error *open_bottom_up_report(struct session *session, int)
{
    return open_report(session, &bottom_up_report);
}

struct error *open_flame_screen(struct session *session, int)
{
    const struct screen *screen = session_get_current_screen(session);
    struct navigation_target target = get_report_target(session, &top_down_report);
    target.type = &flame_screen;
    if (screen->type == &tree_screen && screen->query->plan.report == &top_down_report)
        target.focus = screen_get_selected_row(screen);
    return session_push_screen(session, &target);
}

// As in perf report, the key that added a thread filter also removes it.
struct error *open_picker_screen(struct session *session, int key)
{
    const struct grouping *grouping = &groupings[key == 'S' ? BY_PACKAGE : BY_THREAD];
    struct navigation_target target = get_current_target(session);
    SCOPED_STRBUF(removed_filters);
    if (key != 'r')
        remove_filters(&target, session->cache.registry, grouping, &removed_filters);
    if (removed_filters.length)
        return session_push_screen(session, &target);
    target.options.table = default_report_options.table;
    if (key == 'r')
        target.options.table.report = &timeline_report;
    else
        navigation_target_append_value(&target, &target.options.table.group_by, grouping->name);
    TRY(session_get_current_screen(session)->is_picker ? session_replace_screen(session, &target)
                                                       : session_push_screen(session, &target));
    struct screen *picker = session_get_current_screen(session);
    picker->is_picker = true;
    if (key != 'r' && !picker->message.length)
        strbuf_appendf(&picker->message, "Press Enter on a %s to keep its samples only.", grouping->name);
    return nullptr;
}

struct error *navigate_back(struct session *session, int)
{
    struct screen *screen = session_get_current_screen(session);
    if (screen->search_text.length && screen->type->search_hides_rows) {
        strbuf_resize(&screen->search_text, 0);
        screen_find_match(screen, 0, false);
    } else if (!session_pop_screen(session)) {
        strbuf_append(&screen->message, "This is the first screen. Press q to quit.");
    }
    return nullptr;
}
