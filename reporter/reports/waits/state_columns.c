#include "reporter/reports/waits/state_columns.h"

enum state_value_type { VALUE_RUNNING = 1, VALUE_READY, VALUE_BLOCKED, VALUE_UNKNOWN, VALUE_SAMPLED };

void add_state_value_types(struct report_context *context)
{
    struct value_types *value_types = &context->value_types;
    const struct profile_set *profile_set = &context->profile_set;
    bool counts_samples = measure_traits[context->measure].counts_cpu_time;
    value_types_add_states(value_types, profile_set, "Running Time", STATE_BIT(STATE_RUNNING), counts_samples);
    value_types_add_states(value_types, profile_set, "Preemption Wait Time", READY_STATES, false);
    value_types_add_states(value_types, profile_set, "Wait Time", BLOCKED_STATES, false);
    value_types_add_states(value_types, profile_set, "Unknown Time", STATE_BIT(STATE_UNKNOWN), false);
    bool has_switches = true;
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        has_switches &=
            loaded_profile_count_inputs_with_states(profile_set->profiles[side], STATE_BIT(STATE_RUNNING)) > 0;
    value_types_add_states(value_types, profile_set, "", 0, !has_switches && !counts_samples);
}

// Without context switches, running time is estimated from CPU samples, up to the time in the unknown state.
static uint64_t get_sampled_running_ns(const struct sample_sum *sums)
{
    return sums[VALUE_RUNNING].sample_count ? 0 : MIN(sums[VALUE_SAMPLED].value, sums[VALUE_UNKNOWN].value);
}

static struct cell compute_running_cell(const struct sample_sum *sums)
{
    return COUNT_CELL(CELL_SECONDS, sums[VALUE_RUNNING].value + get_sampled_running_ns(sums));
}

static struct cell compute_unknown_cell(const struct sample_sum *sums)
{
    return COUNT_CELL(CELL_SECONDS, sums[VALUE_UNKNOWN].value - get_sampled_running_ns(sums));
}

void add_state_columns(struct table_builder *builder)
{
    table_builder_add_metric_column(
        builder, "Running Time", "Running", 0,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_running_cell, .unit = CELL_SECONDS});
    table_builder_add_metric_column(builder, "Preemption Wait Time", "Preempted", 0,
                                    (struct metric_column){METRIC_COLUMN_VALUE, VALUE_READY});
    table_builder_add_metric_column(builder, "Wait Time", "Waiting", 0,
                                    (struct metric_column){METRIC_COLUMN_VALUE, VALUE_BLOCKED});
    table_builder_add_metric_column(
        builder, "Unknown Time", "Unknown", 0,
        (struct metric_column){METRIC_COLUMN_DERIVED, .derive = compute_unknown_cell, .unit = CELL_SECONDS});
}
