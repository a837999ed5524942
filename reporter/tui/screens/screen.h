// A screen displays the result of one query, and stores the cursor state. Each screen type has a struct whose first
// member is `struct screen`, and a table of operations.
#pragma once

#include "reporter/tui/browser_query.h"
#include "reporter/tui/display/grid.h"

// Identifies the samples of one row.
struct selected_row {
    struct sample_ref sample_ref;
    struct grouping_list grouping; // The keys that the row's samples share. Empty if no row is selected.
};

struct screen {
    const struct screen_type *type;
    struct browser_query *query;
    struct selected_row focus; // The row to select initially, if it exists.
    struct strbuf title, caption;
    struct strbuf search_text;
    struct strbuf message; // Displayed until the next key.
    bool is_picker;        // It selects a filter for the previous screen.
    struct document document;
    struct grid grid; // On the document's table.
};

// An operation that is nullptr defaults to the grid's, or to a no-op.
struct screen_type {
    size_t size;
    const char *hints;
    struct error *(*open)(struct screen *screen);
    void (*draw)(struct screen *screen, struct area area);
    // Returns false if the screen does not handle `key`.
    bool (*handle_key)(struct screen *screen, int key);
    struct selected_row (*get_selected_row)(const struct screen *screen);
    // Searches for the screen's search text. `start_offset` is 0 for a new search, and 1 for the next match. Returns
    // false if nothing matches.
    bool (*find_match)(struct screen *screen, size_t start_offset, bool is_backward);
    void (*release)(struct screen *screen);
    bool search_hides_rows;
};

extern const struct screen_type flat_screen, listing_screen, timeline_screen, tree_screen, flame_screen, calls_screen,
    document_screen;

// Returns the screen type for the query's report. It is never the flame graph, which has no report type.
const struct screen_type *select_screen_type(const struct browser_query *query);
// Takes ownership of `query`, on which browser_query_select_samples must have succeeded.
[[nodiscard]] struct error *screen_open(const struct screen_type *type, struct browser_query *query,
                                        const struct selected_row *focus, struct screen **out);
void screen_draw(struct screen *screen, struct area area);
bool screen_handle_key(struct screen *screen, int key);
struct selected_row screen_get_selected_row(const struct screen *screen);
bool screen_find_match(struct screen *screen, size_t start_offset, bool is_backward);
// Sets the title to `prefix` followed by `name`, which is shortened if necessary.
void screen_set_title(struct screen *screen, const char *prefix, const char *name);
// Sets the title to `name` followed by the grouping keys.
void screen_set_grouping_title(struct screen *screen, const char *name);
void screen_destroy(struct screen *screen);
DEFINE_SCOPED(screen)

struct selected_row selected_row_from_node(const struct aggregate *aggregate, uint32_t node);
// Sets `*key` to the row's key under `grouping`. Returns false if the row's samples may have different keys.
bool selected_row_get_key(const struct selected_row *selected_row, const struct grouping_list *grouping, uint64_t *key);
// Whether the row is a function, or a source line or address in one.
bool selected_row_is_in_function(const struct selected_row *selected_row);

// timeline.c. The first call marks one endpoint and returns false. The second appends a -time-filter value to `range`.
bool timeline_mark_range_endpoint(struct screen *screen, struct strbuf *range);
