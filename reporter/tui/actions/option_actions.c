#include "reporter/tui/actions/actions.h"

#include "reporter/tui/actions/row_filters.h"
#include "reporter/tui/display/dialogs.h"
#include "reporter/tui/shell.h"

// Clears the sort and column options, for a change after which the columns that they name may not exist.
static void reset_column_options(struct navigation_target *target)
{
    struct table_options *table = &target->options.table;
    table->sort_ascending = table->sort_descending = table->columns = (string_list){};
}

// As in perf report, applying the module filters that are already active removes them.
[[nodiscard]] static struct error *toggle_module_filters(struct session *session, const string_list *filters,
                                                         const char *error_message)
{
    struct navigation_target target = get_current_target(session);
    SCOPED_STRBUF(removed_filters);
    SCOPED_STRBUF(requested_filters);
    remove_filters(&target, session->cache.registry, &groupings[BY_MODULE], &removed_filters);
    ARRAY_EACH(filter, filters)
        strbuf_appendf(&requested_filters, "%s\n", *filter);
    if (!requested_filters.length && !removed_filters.length)
        return error_new("%s", error_message);
    if (!string_equals(strbuf_get_string(&requested_filters), strbuf_get_string(&removed_filters)))
        ARRAY_EACH(filter, filters)
            navigation_target_append_value(&target, &target.options.query.filters, *filter);
    return session_push_screen(session, &target);
}

static bool is_in_module(const struct selected_row *selected_row)
{
    return selected_row_is_in_function(selected_row) || grouping_list_contains(&selected_row->grouping, BY_MODULE);
}

struct error *toggle_module_filter(struct session *session, int)
{
    struct selected_row selected_row = screen_get_selected_row(session_get_current_screen(session));
    SCOPED(memory)
    char *filter =
        is_in_module(&selected_row) ? format_group_filter(&groupings[BY_MODULE], &selected_row.sample_ref) : nullptr;
    return toggle_module_filters(session, &(string_list){(const char **)&filter, filter ? 1 : 0},
                                 "this row is in no one module; move to a function");
}

struct error *toggle_kernel_filter(struct session *session, int)
{
    const struct profile_set *profile_set = &session->cache.profile_set;
    SCOPED_VALUE(string_pool) struct string_pool unique_filters = {};
    SCOPED(array) string_list filters = {};
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct profile *profile = &profile_set->profiles[side]->profile;
        SCOPED(memory) bool *is_visited = NEW_ARRAY(bool, profile->modules.count);
        for (uint32_t id = 0; id < profile->locations.count; id++) {
            uint32_t module = profile->locations.rows[id].module;
            if (is_visited[module] || !module_is_kernel_code(&profile->modules.rows[module]))
                continue;
            is_visited[module] = true;
            SCOPED(memory)
            char *filter =
                format_group_filter(&groupings[BY_MODULE], &(struct sample_ref){profile_set->profiles[side], id});
            if (string_pool_add_new(&unique_filters, filter))
                ARRAY_PUSH(&filters, string_pool_add(&unique_filters, filter));
        }
    }
    return toggle_module_filters(session, &filters, "no sample is in the kernel");
}

struct error *add_frame_filter(struct session *session, int key)
{
    const struct screen *screen = session_get_current_screen(session);
    const struct profile_set *profile_set = &session->cache.profile_set;
    struct selected_row selected_row = screen_get_selected_row(screen);
    bool targets_module = key == 'X' || (key == 'x' && !selected_row_is_in_function(&selected_row));
    if (!(targets_module ? is_in_module(&selected_row) : selected_row_is_in_function(&selected_row)))
        return error_new("this row is not a function; move to one");
    // Hiding the focused function would leave its listing or calls screen empty.
    bool loses_focus =
        screen->type == &listing_screen || (screen->type == &calls_screen && !screen->grid.scroll.cursor);
    struct navigation_target target =
        key != 'R' && loses_focus ? get_report_target(session, &hotspots_report) : get_current_target(session);
    if (targets_module) {
        SCOPED(memory) char *module = format_group_filter(&groupings[BY_MODULE], &selected_row.sample_ref);
        navigation_target_append_value(&target, &target.options.query.hide_patterns, module);
    } else if (key == 'x') {
        add_function_patterns(&target, &target.options.query.hide_patterns, "function=", profile_set,
                              &selected_row.sample_ref);
    } else {
        target.options.query.root_patterns = (string_list){};
        add_function_patterns(&target, &target.options.query.root_patterns, "", profile_set, &selected_row.sample_ref);
        target.focus = selected_row;
    }
    return session_push_screen(session, &target);
}

struct error *clear_filters(struct session *session, int)
{
    struct navigation_target target = get_current_target(session);
    struct query_options *query = &target.options.query;
    if (!query->filters.count && !query->hide_patterns.count && !query->root_patterns.count && !query->time_filter)
        return error_new("nothing is filtered or hidden");
    query->filters = query->hide_patterns = query->root_patterns = (string_list){};
    query->time_filter = nullptr;
    query->time_span = ALL_TIME;
    return session_push_screen(session, &target);
}

struct error *change_grouping(struct session *session, int)
{
    const struct screen *screen = session_get_current_screen(session);
    SCOPED(array) string_list names = {};
    size_t selected_index = 0;
    grouping_registry_list_names(session->cache.registry, &names);
    for (size_t i = 0; i < names.count; i++)
        if (string_equals(names.items[i], screen->query->context.grouping.items[0]->name))
            selected_index = i;
    if (!dialog_show_menu("Group by", &names, &selected_index))
        return nullptr;
    bool has_groups =
        screen->type != &listing_screen && screen->type != &calls_screen && screen->type != &document_screen;
    struct navigation_target target =
        has_groups ? get_current_target(session) : get_report_target(session, &hotspots_report);
    target.options.table.group_by = (string_list){};
    navigation_target_append_value(&target, &target.options.table.group_by, names.items[selected_index]);
    reset_column_options(&target);
    return session_push_screen(session, &target);
}

// Lists the events that can be selected by name.
[[nodiscard]] static struct error *list_events(const struct session *session, struct value_types *events)
{
    return value_types_add_per_event(events, &session->cache.profile_set, nullptr);
}

static void select_event(struct navigation_target *target, const char *event)
{
    target->options.query.measure = MEASURE_CPU;
    target->options.query.event = arena_copy_string(target->arena, event);
}

struct error *change_measure(struct session *session, int)
{
    static const struct {
        const char *label;
        enum measure measure;
    } measures[] = {{"CPU time", MEASURE_CPU},
                    {"Wait time", MEASURE_WAIT},
                    {"Wall time: running and waiting", MEASURE_WALL},
                    {"Elapsed time", MEASURE_ELAPSED}};
    static const struct {
        const char *label;
        enum show_as show_as;
    } display_modes[] = {
        {"Show as values", SHOW_VALUES}, {"Show as samples", SHOW_SAMPLES}, {"Show as percentages", SHOW_PERCENT}};
    constexpr size_t FIRST_EVENT_INDEX = COUNT_OF(measures) + COUNT_OF(display_modes);
    SCOPED_VALUE(value_types) struct value_types events = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list labels = {};
    struct navigation_target target = get_current_target(session);
    struct query_options *query = &target.options.query;
    size_t index = 0;
    TRY(list_events(session, &events));
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        ARRAY_PUSH(&labels, measures[i].label);
        index = measures[i].measure == query->measure ? i : index;
    }
    for (size_t i = 0; i < COUNT_OF(display_modes); i++)
        ARRAY_PUSH(&labels, display_modes[i].label);
    ARRAY_EACH(value_type, &events.list)
        ARRAY_PUSH(&labels, arena_format(&arena, "Event %s", value_type->event));
    if (!dialog_show_menu("Measure", &labels, &index))
        return nullptr;
    if (index < COUNT_OF(measures)) {
        query->measure = measures[index].measure;
        query->event = nullptr;
    } else if (index < FIRST_EVENT_INDEX) {
        target.options.show_as = display_modes[index - COUNT_OF(measures)].show_as;
    } else {
        select_event(&target, events.list.items[index - FIRST_EVENT_INDEX].event);
    }
    reset_column_options(&target);
    return session_push_screen(session, &target);
}

struct error *cycle_event(struct session *session, int key)
{
    const char *current_event = session_get_current_screen(session)->query->options.query.event;
    SCOPED_VALUE(value_types) struct value_types events = {};
    size_t index = 0;
    TRY(list_events(session, &events));
    if (events.list.count < 2)
        return error_new("no other event was sampled; M has the measures");
    for (size_t i = 0; current_event && i < events.list.count; i++)
        if (string_equals(events.list.items[i].event, current_event))
            index = i;
    index = get_circular_index(index, 1, key == KEYCODE_BACK_TAB, events.list.count);
    struct navigation_target target = get_current_target(session);
    reset_column_options(&target);
    select_event(&target, events.list.items[index].event);
    return session_push_screen(session, &target);
}

struct error *toggle_inclusive_metrics(struct session *session, int)
{
    struct navigation_target target = get_current_target(session);
    target.options.table.is_inclusive = !target.options.table.is_inclusive;
    reset_column_options(&target);
    if (session_get_current_screen(session)->type == &flat_screen)
        target.focus = (struct selected_row){};
    return session_push_screen(session, &target);
}

// Pressing the same digit again reverses the sort order.
struct error *change_sort_order(struct session *session, int key)
{
    const struct screen *screen = session_get_current_screen(session);
    const string_list *descending_columns = &screen->query->options.table.sort_descending;
    const char *title = grid_get_metric_title(&screen->grid, (size_t)(key - '0'));
    if (!title)
        return error_new("there is no column %c of figures; the first is 0", key);
    struct navigation_target target = get_current_target(session);
    bool reverses_order = descending_columns->count && string_equals(descending_columns->items[0], title);
    struct table_options *table = &target.options.table;
    table->sort_ascending = table->sort_descending = (string_list){};
    navigation_target_append_value(&target, reverses_order ? &table->sort_ascending : &table->sort_descending, title);
    if (screen->type == &flat_screen)
        target.focus = (struct selected_row){};
    TRY(session_push_screen(session, &target));
    strbuf_resize(&session_get_current_screen(session)->message, 0);
    strbuf_appendf(&session_get_current_screen(session)->message, "Sorted by %s, %s first.", title,
                   reverses_order ? "smallest" : "largest");
    return nullptr;
}

[[nodiscard]] static struct error *parse_arguments(const struct session *session, const string_list *arguments,
                                                   struct report_options *options)
{
    const struct browser_host *host = session->cache.host;
    return host->parse_arguments(host->context, arguments, options);
}

struct error *change_min_percent(struct session *session, int)
{
    SCOPED_STRBUF(input);
    if (!prompt_for_input(session, "Gather the rows below this percentage: ", &input))
        return nullptr;
    struct navigation_target target = get_current_target(session);
    const char *arguments[] = {"-min-percent", input.bytes};
    target.options.table.min_percent = default_report_options.table.min_percent;
    if (input.length)
        TRY(parse_arguments(session, &(string_list){arguments, COUNT_OF(arguments)}, &target.options));
    return session_push_screen(session, &target);
}

// Typed options are added to the current ones, but a grouping replaces the current grouping, and another report resets
// the table options.
struct error *change_options(struct session *session, int)
{
    SCOPED_STRBUF(input);
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list arguments = {};
    if (!prompt_for_input(session, "More options of report: ", &input) || !input.length)
        return nullptr;
    TRY(shell_split_arguments(input.bytes, &arena, &arguments));
    struct navigation_target target = get_current_target(session);
    struct report_options typed_options = target.options;
    typed_options.table = default_report_options.table;
    TRY(parse_arguments(session, &arguments, &typed_options));
    if (typed_options.table.report != default_report_options.table.report || typed_options.table.source_objects.count) {
        target.options.table = default_report_options.table;
        target.type = nullptr;
    }
    if (typed_options.table.source_objects.count)
        target.focus = (struct selected_row){};
    if (typed_options.table.group_by.count)
        target.options.table.group_by = (string_list){};
    TRY(parse_arguments(session, &arguments, &target.options));
    return session_push_screen(session, &target);
}
