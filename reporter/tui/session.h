// The navigation stack, whose top screen is displayed. Every change pushes a new screen, so popping undoes it.
#pragma once

#include "reporter/tui/screens/screen.h"

struct session {
    struct query_cache cache;
    struct arena arena; // The strings and lists of every screen's options.
    ARRAY(struct screen *) screens;
    struct strbuf result_warnings; // Printable lines that apply to every query.
    struct string_pool shown_warnings;
    bool should_quit;
};

// The next screen. `type` is nullptr for the default screen of the report. The lists in `options` are shared with
// other screens, so they are replaced and never modified in place.
struct navigation_target {
    struct report_options options;
    struct arena *arena; // The session's.
    const struct screen_type *type;
    struct selected_row focus;
};

// Returns a target equal to the current screen, for the caller to modify.
struct navigation_target get_current_target(struct session *session);
// Returns a target for `report` on the same samples, with the table options that it last had.
struct navigation_target get_report_target(struct session *session, const struct report_type *report);
// Replaces `list`, a member of `route->options`, with a copy that ends with a copy of `value`.
void navigation_target_append_value(struct navigation_target *target, string_list *list, const char *value);

// On failure, the stack is unchanged.
[[nodiscard]] struct error *session_push_screen(struct session *session, const struct navigation_target *target);
// Like session_push_screen, but removes the current screen from the stack.
[[nodiscard]] struct error *session_replace_screen(struct session *session, const struct navigation_target *target);
// Returns false if only the first screen remains.
bool session_pop_screen(struct session *session);
void session_draw(const struct session *session);
// Printable lines.
void session_append_warnings(const struct session *session, struct strbuf *out);
void session_release(struct session *session);

static inline struct screen *session_get_current_screen(const struct session *session)
{
    return ARRAY_LAST(&session->screens);
}
