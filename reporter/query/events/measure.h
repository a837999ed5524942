// Which time a query counts. A measure selects events, and may scale the periods of their samples.
#pragma once

#include "reporter/query/loaded_profile.h"
#include "schema/model/thread_states.h"

enum measure {
    MEASURE_CPU, // Or any sampled event.
    MEASURE_WAIT,
    MEASURE_WALL,
    MEASURE_ELAPSED,
    // For reports that have a column for each thread state.
    MEASURE_OFF_CPU,
    MEASURE_STATES,
    // It counts no time, so it has no title.
    MEASURE_BRANCHES,
    MEASURE_COUNT,
};

// A bit for each state event.
typedef unsigned state_set;
#define STATE_BIT(state) (1U << (state))
constexpr int BLOCKED_STATES = STATE_BIT(STATE_BLOCKED) | STATE_BIT(STATE_BLOCKED_IN_SUM);
constexpr int READY_STATES = STATE_BIT(STATE_PREEMPTED) | STATE_BIT(STATE_READY);
constexpr int ALL_STATES = STATE_BIT(STATE_COUNT) - 1;

struct measure_traits {
    const char *name, *title;
    const char *quantity_label, *unit; // As in "2 s of CPU time in 40 samples". Without a unit, no count is given.
    state_set selected_states, counted_states; // In the subset, and in the primary value type.
    bool selects_cpu_time, counts_cpu_time, selects_branches;
};

extern const struct measure_traits measure_traits[MEASURE_COUNT];

// Returns STATE_COUNT if the event is not a thread state.
enum state_event event_get_state(const struct event *event);
// Returns the number of inputs with a sample in one of `states`.
uint32_t loaded_profile_count_inputs_with_states(const struct loaded_profile *loaded_profile, state_set states);

// Requires the code tables.
bool loaded_profile_has_waits_with_stacks(const struct loaded_profile *loaded_profile);

static inline bool state_set_contains_event(state_set states, const struct event *event)
{
    return states & STATE_BIT(event_get_state(event));
}

static inline bool measure_selects_derived_event(const struct measure_traits *traits, const struct event *event)
{
    return event->role == ROLE_BRANCH ? traits->selects_branches
                                      : state_set_contains_event(traits->selected_states, event);
}
