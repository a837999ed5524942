#include "reporter/query/events/measure.h"

const struct measure_traits measure_traits[MEASURE_COUNT] = {
    [MEASURE_CPU] = {"cpu", "CPU Time", "of CPU time", "sample", 0, 0, true, true},
    [MEASURE_WAIT] = {"wait", "Wait Time", "of waiting", nullptr, BLOCKED_STATES, BLOCKED_STATES},
    [MEASURE_WALL] = {"wall", "Wall Time", "of wall time, over all threads", nullptr, ALL_STATES, ALL_STATES, true,
                      true},
    [MEASURE_ELAPSED] = {"elapsed", "Elapsed Time", "of elapsed time", "sample", 0, 0, true, true},
    [MEASURE_OFF_CPU] = {"wait", "Wait Time", "of waiting", nullptr, BLOCKED_STATES | READY_STATES, BLOCKED_STATES},
    [MEASURE_STATES] = {"lifetime", "Lifetime", "in the lives of all threads", nullptr, ALL_STATES, ALL_STATES, true},
    [MEASURE_BRANCHES] = {"branches", .selects_branches = true},
};

enum state_event event_get_state(const struct event *event)
{
    switch (event->role) {
    case ROLE_RUNNING:
        return STATE_RUNNING;
    case ROLE_READY:
        return string_equals(event->name, get_state_event_name(STATE_PREEMPTED)) ? STATE_PREEMPTED : STATE_READY;
    case ROLE_BLOCKED:
        return string_equals(event->name, get_state_event_name(STATE_BLOCKED)) ? STATE_BLOCKED : STATE_BLOCKED_IN_SUM;
    case ROLE_UNKNOWN_STATE:
        return STATE_UNKNOWN;
    default:
        return STATE_COUNT;
    }
}

uint32_t loaded_profile_count_inputs_with_states(const struct loaded_profile *loaded_profile, state_set states)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED(memory) bool *has_state = NEW_ARRAY(bool, profile->inputs.count);
    uint32_t count = 0;
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        const struct event *event = &profile->events.rows[profile->contexts.rows[id].event];
        if (!has_state[event->input] && state_set_contains_event(states, event)) {
            has_state[event->input] = true;
            count++;
        }
    }
    return count;
}

bool loaded_profile_has_waits_with_stacks(const struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    for (const struct total *total = profile->totals.rows; total < profile->totals.rows + profile->totals.count;
         total++)
        if (profile_get_total_role(profile, total) == ROLE_BLOCKED &&
            profile->modules.rows[profile_get_leaf(profile, total)->module].kind != MODULE_STACK_END)
            return true;
    return false;
}
