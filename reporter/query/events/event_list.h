// Selects recorded events by name or by role, in each input of a profile set.
#pragma once

#include "reporter/query/profile_set.h"

struct event_ref {
    const struct event *event;
    const char *title;
    uint32_t id;
    uint32_t position; // The index among its input's events.
    enum diff_side side;
};

// Sorted by side and input, so that one input's events are contiguous.
typedef ARRAY(struct event_ref) event_list;

enum event_scope { SAMPLED_EVENTS, RECORDED_EVENTS };

// A lower rank is preferred. 0 means that the event is unsuitable.
typedef unsigned event_ranker(const struct event *event);
event_ranker rank_time_event;
// Returns nullptr if `operand` is not a role.
event_ranker *find_event_ranker(const char *operand);

event_list profile_set_list_events(const struct profile_set *profile_set, enum event_scope event_scope);
// Returns each input's event family with the lowest nonzero rank.
event_list event_list_select_best(const event_list *list, event_ranker *rank);
// Returns each input's best matches for `name`, or all events if it is nullptr.
event_list event_list_select_by_name(const event_list *list, const char *name);
// Lists the sampled events that match the name `event`. Fails if none matches.
[[nodiscard]] struct error *list_sampled_events(const struct profile_set *profile_set, const char *event,
                                                event_list *list);
// Appends the titles of the events whose samples have the label `attribute`, unless one of them measures time.
void list_event_titles_with_label(const struct profile_set *profile_set, const char *attribute, string_list *titles);
// Returns the index after the last event of the input at `first_index`.
size_t event_list_find_input_end(const event_list *list, size_t first_index);
size_t event_list_count_inputs(const event_list *list);
void event_list_collect_titles(const event_list *list, string_list *titles);
// A second event of the same name counts the same thing again; a hybrid processor's variants do not.
bool event_ref_is_duplicate(const struct event_ref *event_ref);
