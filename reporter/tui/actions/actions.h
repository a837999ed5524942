// Handlers for keys that the current screen does not consume. An error is displayed and leaves the state unchanged.
#pragma once

#include "reporter/tui/session.h"

typedef struct error *key_action(struct session *session, int key);

// navigation.c: open another screen on the same samples.
key_action open_selected_row, open_calls_screen, open_listing_screen, open_report_by_key, open_bottom_up_report,
    open_flame_screen, open_picker_screen, navigate_back;
// option_actions.c: reopen the current screen with other filters or table options.
key_action toggle_module_filter, toggle_kernel_filter, add_frame_filter, clear_filters, change_grouping, change_measure,
    cycle_event, toggle_inclusive_metrics, change_sort_order, change_min_percent, change_options;
// info_actions.c: dialogs and search, which push no screen.
key_action show_row_details, show_command_line, show_warnings, show_diff_summary, start_search, repeat_search;

// info_actions.c. Reads a line of input below the current screen. Returns false if the user cancels.
bool prompt_for_input(struct session *session, const char *prompt, struct strbuf *input);
