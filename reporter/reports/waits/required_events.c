#include "reporter/reports/waits/required_events.h"

#include "base/os/file.h"
#include "schema/model/symbol_coverage.h"

constexpr double UNKNOWN_PERCENT_LIMIT = 1.0;

struct error *require_input_data(const struct report_context *context, const struct loaded_profile *loaded_profile,
                                 uint32_t matching_input_count, const char *data_description, const char *options)
{
    uint32_t input_count = loaded_profile->profile.inputs.count;
    if (!matching_input_count && loaded_profile_count_v1_inputs(loaded_profile))
        return error_new("%s was made by a release that kept no %s; finalize the raw file again", loaded_profile->name,
                         data_description);
    if (!loaded_profile->profile.contexts.count)
        return error_new("%s has no samples and no %s; -report diagnostics gives the likely cause",
                         loaded_profile->name, data_description);
    if (!matching_input_count)
        return error_new("%s has no %s; record with perf record %s", loaded_profile->name, data_description, options);
    if (matching_input_count < input_count)
        console_log(context->console, MESSAGE_WARNING, "%u of the %u inputs of %s have no %s",
                    input_count - matching_input_count, input_count, loaded_profile->name, data_description);
    return nullptr;
}

[[nodiscard]] static struct error *check_states(const struct report_context *context,
                                                const struct loaded_profile *loaded_profile, state_set states,
                                                const char *data_description, const char *options)
{
    return require_input_data(context, loaded_profile, loaded_profile_count_inputs_with_states(loaded_profile, states),
                              data_description, options);
}

struct error *require_context_switches(const struct report_context *context,
                                       const struct loaded_profile *loaded_profile)
{
    return check_states(context, loaded_profile, STATE_BIT(STATE_RUNNING), "context switches", RECORD_SWITCHES);
}

static bool has_time_samples(const struct loaded_profile *loaded_profile)
{
    for (uint32_t id = 0; id < loaded_profile->profile.contexts.count; id++) {
        const struct event *event =
            &loaded_profile->profile.events.rows[loaded_profile->profile.contexts.rows[id].event];
        if (event->ns_per_count > 0 && !role_is_derived(event->role))
            return true;
    }
    return false;
}

struct error *require_measure_events(const struct report_context *context, const struct loaded_profile *loaded_profile)
{
    if (context->measure == MEASURE_ELAPSED) {
        TRY(require_context_switches(context, loaded_profile));
        return has_time_samples(loaded_profile)
                   ? nullptr
                   : error_new("%s has no samples of CPU time; record with perf record " RECORD_SWITCHES
                               " -e cpu-clock",
                               loaded_profile->name);
    }
    if (!measure_traits[context->measure].selected_states)
        return nullptr;
    return check_states(context, loaded_profile, ALL_STATES, "waits",
                        RECORD_SWITCHES ", or for their stacks and wakers, as root: perf record " RECORD_WAKERS);
}

struct state_sums {
    uint64_t ns_by_state[STATE_COUNT], total_ns;
};

static struct state_sums sum_states(const struct profile *profile)
{
    struct state_sums sums = {};
    for (const struct total *total = profile->totals.rows; total < profile->totals.rows + profile->totals.count;
         total++) {
        enum state_event state = event_get_state(&profile->events.rows[profile->contexts.rows[total->context].event]);
        if (state == STATE_COUNT)
            continue;
        sums.ns_by_state[state] += total->count;
        sums.total_ns += total->count;
    }
    return sums;
}

static void warn_about_missing_wait_data(const struct report_context *context,
                                         const struct loaded_profile *loaded_profile, const struct state_sums *sums)
{
    bool shows_code = grouping_list_filter(&context->grouping, true).count && loaded_profile->module_keys;
    if (!shows_code || !sums->ns_by_state[STATE_BLOCKED] || !sums->ns_by_state[STATE_RUNNING])
        return;
    if (!loaded_profile_has_waits_with_stacks(loaded_profile))
        console_log(context->console, MESSAGE_WARNING,
                    "the waits in %s have no stacks, so try -group-by thread; to see where they were, record as root "
                    "with perf record " RECORD_WAKERS,
                    loaded_profile->name);
    else if (context->options->output.is_for_terminal &&
             loaded_profile_find_attribute(loaded_profile, LABEL_WAKER) == NO_ID)
        console_log(context->console, MESSAGE_WARNING,
                    "a wait in %s lasts until its thread runs again; to see when it ended and who ended it, record "
                    "with perf record " RECORD_WAKERS,
                    loaded_profile->name);
}

void warn_about_thread_states(const struct report_context *context, enum diff_side side)
{
    const struct loaded_profile *loaded_profile = context->profile_set.profiles[side];
    const struct profile *profile = &loaded_profile->profile;
    if (context->measure == MEASURE_CPU || !measure_traits[context->measure].title)
        return;
    struct state_sums sums = sum_states(profile);
    for (uint32_t id = 0; id < profile->diagnostics.count; id++)
        if (string_equals(profile->diagnostics.rows[id].kind, KIND_NAME(WAITS_INEXACT)))
            console_log(context->console, MESSAGE_WARNING, "%s: %s", loaded_profile->name,
                        profile->diagnostics.rows[id].detail);
    double unknown_percent = compute_percent(sums.ns_by_state[STATE_UNKNOWN], sums.total_ns);
    if (sums.ns_by_state[STATE_RUNNING] && unknown_percent >= UNKNOWN_PERCENT_LIMIT)
        console_log(context->console, MESSAGE_WARNING,
                    "for %.0f%% of their lifetime, the state of the threads in %s is unknown, since the recording "
                    "does not cover that time; -report diagnostics lists any lost records",
                    unknown_percent, loaded_profile->name);
    if (!sums.ns_by_state[STATE_RUNNING] && context->measure == MEASURE_STATES)
        console_log(context->console, MESSAGE_WARNING,
                    "%s has waits but no context switches, so running time is taken from its CPU samples; perf "
                    "record " RECORD_SWITCHES " measures it",
                    loaded_profile->name);
    if (sums.ns_by_state[STATE_BLOCKED_IN_SUM])
        console_log(context->console, MESSAGE_WARNING,
                    "%.3f s of the waits in %s were summed by --off-cpu, so they have no count and no time, and a "
                    "timeline or a -time-filter leaves them out",
                    (double)sums.ns_by_state[STATE_BLOCKED_IN_SUM] / NANOSECONDS_PER_SECOND, loaded_profile->name);
    if (context->measure != MEASURE_ELAPSED)
        warn_about_missing_wait_data(context, loaded_profile, &sums);
}
