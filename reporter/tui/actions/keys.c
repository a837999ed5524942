#include "reporter/tui/actions/keys.h"

#include "reporter/tui/actions/actions.h"
#include "reporter/tui/display/dialogs.h"

constexpr int KEY_COLUMN_WIDTH = 13;

static key_action show_key_help, show_key_menu, quit_browser;

// A row without a name is a heading. A row without an action documents keys that the screens handle.
static const struct binding {
    const char *name, *help;
    key_action *action;
    int keys[11];
    bool is_hidden_in_menu;
    bool precedes_reports; // The keys from the report descriptors are listed after this row.
} fixed_bindings[] = {
    {nullptr, "Views"},
    {"Enter", "open the row: callers and callees, or narrow to it", open_selected_row, {KEYCODE_ENTER}},
    {"b", "callers and callees of this function", open_calls_screen, {'b'}},
    {"s", "source of this function", open_listing_screen, {'s'}},
    {"a", "instructions of this function", open_listing_screen, {'a'}, .precedes_reports = true},
    {"f", "flame graph", open_flame_screen, {'f'}},
    {"w", "warnings", show_warnings, {'w'}},
    {"v", "the verdict of a comparison", show_diff_summary, {'v'}},
    {"V", "this row in full, with its whole name", show_row_details, {'V'}},
    {"c", "the command line that gives this view", show_command_line, {'c'}},
    {nullptr, "Narrowing"},
    {"t", "keep one thread, or all again", open_picker_screen, {'t'}},
    {"d", "keep this module, or all again", toggle_module_filter, {'d'}},
    {"k", "keep the kernel, or all again", toggle_kernel_filter, {'k'}},
    {"S", "keep one processor package, or all again", open_picker_screen, {'S'}},
    {"r", "keep a range of time, marked on the timeline", open_picker_screen, {'r'}},
    {"R", "make this function the root", add_frame_filter, {'R'}},
    {"x", "hide this function, and charge its callers", add_frame_filter, {'x'}},
    {"X", "hide this module, and charge its callers", add_frame_filter, {'X'}},
    {"u", "undo all filters and hiding", clear_filters, {'u'}},
    {nullptr, "Figures"},
    {"g", "group by something else", change_grouping, {'g'}},
    {"M", "measure something else", change_measure, {'M'}},
    {"Tab", "next event", cycle_event, {KEYCODE_TAB, KEYCODE_BACK_TAB}},
    {"I", "add or take away the inclusive figures", toggle_inclusive_metrics, {'I'}},
    {"0-9", "sort by that column of figures", change_sort_order, {'0', '1', '2', '3', '4', '5', '6', '7', '8', '9'}},
    {"L", "gather the rows below a percentage", change_min_percent, {'L'}},
    {":", "add any options of report, such as -hide 'function=std::*'", change_options, {':'}},
    {nullptr, "Moving"},
    {"Arrows", "move; PgUp, PgDn, Space, Home and End go further"},
    {"< >", "scroll sideways"},
    {"/", "search, in any case", start_search, {'/'}},
    {"n N", "next and previous match", repeat_search, {'n', 'N'}},
    {"+ e E", "open callers; in a tree, one level, this branch or all", open_bottom_up_report, {'+', 'e', 'E'}},
    {"C", "close all of a tree"},
    {"H Tab", "hottest and next hottest line or instruction"},
    {"m", "choose from a menu of these keys", show_key_menu, {'m'}, .is_hidden_in_menu = true},
    {"? h F1", "these keys", show_key_help, {'?', 'h', KEYCODE_HELP}},
    {"Esc", "go back, which also undoes a change", navigate_back, {KEYCODE_ESCAPE, KEYCODE_BACKSPACE}},
    {"q", "quit", quit_browser, {'q', KEYCODE_EOF}, .is_hidden_in_menu = true},
};

struct binding_list {
    ARRAY(struct binding) rows;
    struct arena arena;
};

static struct binding_list binding_list_create(void)
{
    struct binding_list list = {};
    for (size_t i = 0; i < COUNT_OF(fixed_bindings); i++) {
        ARRAY_PUSH(&list.rows, fixed_bindings[i]);
        for (size_t j = 0; fixed_bindings[i].precedes_reports && j < report_type_count; j++) {
            char key = report_types[j]->menu.key;
            if (key)
                ARRAY_PUSH(&list.rows, (struct binding){arena_copy(&list.arena, &key, 1),
                                                        report_types[j]->menu.label,
                                                        open_report_by_key,
                                                        {key}});
        }
    }
    return list;
}

static void binding_list_release(struct binding_list *list)
{
    array_cleanup(&list->rows);
    arena_release(&list->arena);
}

static void write_key_help(const void *, size_t width, struct strbuf *out)
{
    SCOPED_VALUE(binding_list) struct binding_list bindings = binding_list_create();
    ARRAY_EACH(binding, &bindings.rows) {
        if (binding->name)
            strbuf_appendf(out, "   %-*s", KEY_COLUMN_WIDTH - 3, binding->name);
        else
            strbuf_append_char(out, ' ');
        strbuf_append_wrapped(out, binding->help, binding->name ? KEY_COLUMN_WIDTH : 1, KEY_COLUMN_WIDTH, width);
    }
}

[[nodiscard]] static struct error *show_key_help(struct session *, int)
{
    dialog_show_text("Keys", write_key_help, nullptr);
    return nullptr;
}

[[nodiscard]] static struct error *show_key_menu(struct session *session, int)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list labels = {};
    SCOPED(array) id_list keys = {};
    size_t selected_index = 0;
    SCOPED_VALUE(binding_list) struct binding_list bindings = binding_list_create();
    ARRAY_EACH(binding, &bindings.rows) {
        if (!binding->action || binding->name[1] || binding->is_hidden_in_menu)
            continue;
        ARRAY_PUSH(&labels, arena_format(&arena, "%s  %s", binding->name, binding->help));
        ARRAY_PUSH(&keys, *binding->keys);
    }
    if (dialog_show_menu("Menu", &labels, &selected_index) && selected_index < keys.count)
        dispatch_key(session, (int)keys.items[selected_index]);
    return nullptr;
}

[[nodiscard]] static struct error *quit_browser(struct session *session, int)
{
    session->should_quit = true;
    return nullptr;
}

[[nodiscard]] static struct error *run_key_action(struct session *session, int key)
{
    SCOPED_VALUE(binding_list) struct binding_list bindings = binding_list_create();
    ARRAY_EACH(binding, &bindings.rows)
        for (const int *bound_key = binding->keys; *bound_key; bound_key++)
            if (*bound_key == key)
                return binding->action(session, key);
    return error_new("that key does nothing here; ? lists the keys");
}

void dispatch_key(struct session *session, int key)
{
    if (key == KEYCODE_REDRAW)
        return;
    strbuf_resize(&session_get_current_screen(session)->message, 0);
    if (screen_handle_key(session_get_current_screen(session), key))
        return;
    SCOPED(error) struct error *err = run_key_action(session, key);
    if (err)
        strbuf_append(&session_get_current_screen(session)->message, err->message);
}
