// The summary's first section: how long the run took, and what its threads did in that time.
#include "reporter/reports/summary/section.h"

#include "base/os/file.h"
#include "schema/model/symbol_coverage.h"

constexpr int WAIT_LIST_LIMIT = 3;
constexpr double IDLE_USAGE = 0.02;
// With recorded waits, the warning can name their causes, so it uses this higher threshold.
constexpr double MOSTLY_IDLE_USAGE = 0.2;
#define IDLE_ELAPSED_NS (NANOSECONDS_PER_SECOND / 2)

// Tasks outside the collector's pid namespace also have pid 0, but their user code is unmapped.
static bool is_idle_task(const struct profile *profile, const struct total *total)
{
    const struct thread *thread = &profile->threads.rows[profile->contexts.rows[total->context].thread];
    return profile->processes.rows[thread->process].pid == 0 &&
           profile->modules.rows[profile_get_leaf(profile, total)->module].kind != MODULE_UNMAPPED;
}

// The sum of the counts of one kind of diagnostic.
static uint64_t sum_diagnostic_counts(const struct profile *profile, const char *kind)
{
    uint64_t sum = 0;
    for (uint32_t id = 0; id < profile->diagnostics.count; id++)
        if (string_equals(profile->diagnostics.rows[id].kind, kind))
            sum = add_saturating(sum, profile->diagnostics.rows[id].count);
    return sum;
}

// Only totals are stored, so filters do not apply.
static void add_pauses(struct summary *summary)
{
    uint64_t paused_ns = sum_diagnostic_counts(&summary->loaded_profile->profile, KIND_NAME(PAUSED_TIME));
    uint64_t cpu_ns = sum_diagnostic_counts(&summary->loaded_profile->profile, KIND_NAME(PAUSED_CPU_TIME));
    if (paused_ns || cpu_ns)
        summary_add_entry(summary, 1, "Paused Time", make_nonzero_cell(CELL_SECONDS, paused_ns));
    if (cpu_ns)
        summary_add_entry(summary, 2, "CPU Time Left Out", COUNT_CELL(CELL_SECONDS, cpu_ns));
}

typedef ID_SET(uint64_t) key_set;

struct cpu_times {
    uint64_t ns_by_class[CLASS_COUNT]; // With CLASS_ANY for all of it.
    uint64_t idle_ns;
};

static struct cpu_times sum_cpu_time(const struct summary *summary)
{
    const struct report_context *context = summary->context;
    const struct subset_side *side = summary_get_side(summary);
    size_t count = context->value_types.list.count, first = summary->side * count;
    SCOPED(memory) struct sample_sum *sums = NEW_ARRAY(struct sample_sum, DIFF_SIDE_COUNT * count);
    SCOPED(memory) struct sample_sum *idle_sums = NEW_ARRAY(struct sample_sum, DIFF_SIDE_COUNT * count);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        const struct sample_group *sample_group = &side->sample_groups.rows[id];
        if (!sample_group->sample_sum.sample_count)
            continue;
        value_types_accumulate(&context->value_types, &context->subset, summary->side, id, sample_group->sample_sum,
                               sums);
        if (is_idle_task(&side->loaded_profile->profile,
                         &side->loaded_profile->profile.totals.rows[sample_group->total]))
            value_types_accumulate(&context->value_types, &context->subset, summary->side, id, sample_group->sample_sum,
                                   idle_sums);
    }
    struct cpu_times times = {{sums[first].value}, idle_sums[first].value};
    for (enum time_class class = CLASS_EFFECTIVE; context->first_class_value_type && class < CLASS_COUNT; class++) {
        size_t index = first + context->first_class_value_type + class - CLASS_EFFECTIVE;
        times.ns_by_class[class] = sums[index].value - idle_sums[index].value;
    }
    return times;
}

static void add_cpu_time(struct summary *summary, const struct cpu_times *times, uint64_t elapsed_ns)
{
    bool has_recorded_classes = loaded_profile_has_recorded_time_classes(summary->loaded_profile);
    uint64_t busy_ns = times->ns_by_class[CLASS_ANY] - times->idle_ns;
    summary_add_entry(summary, 1, "CPU Time", COUNT_CELL(CELL_SECONDS, times->ns_by_class[CLASS_ANY]));
    if (summary->context->value_types.time_is_estimated)
        summary_add_entry(summary, 2, "Source", TEXT_CELL("estimated from cycles that were sampled at a frequency"));
    if (times->idle_ns)
        summary_add_entry(summary, 2, "Idle Time", COUNT_CELL(CELL_SECONDS, times->idle_ns));
    if (has_recorded_classes || times->ns_by_class[CLASS_SPIN] || times->ns_by_class[CLASS_OVERHEAD]) {
        for (enum time_class class = CLASS_EFFECTIVE; class < CLASS_COUNT; class++)
            summary_add_entry(summary, 2, time_class_titles[class],
                              COUNT_CELL(CELL_SECONDS, times->ns_by_class[class]));
        if (!has_recorded_classes)
            summary_add_entry(summary, 2, "Spin and Overhead", TEXT_CELL("inferred from the names of functions"));
    }
    summary_add_entry(summary, 1, "Average CPU Usage",
                      REAL_CELL(CELL_RATIO, elapsed_ns ? (double)busy_ns / (double)elapsed_ns : 0));
}

// Effective CPU time as a percentage of CPU count * elapsed time.
static void add_utilization(struct summary *summary, uint64_t effective_ns)
{
    const struct profile *profile = &summary->loaded_profile->profile;
    struct time_span span = summary->context->subset.span;
    double capacity_ns = 0;
    for (const struct input *input = profile->inputs.rows; input < profile->inputs.rows + profile->inputs.count;
         input++) {
        uint64_t end = MIN(input->elapsed_ns, span.to_ns);
        if (!input->cpu_count)
            return;
        capacity_ns += (double)input->cpu_count * (double)(end - MIN(end, span.from_ns));
    }
    if (capacity_ns > 0)
        summary_add_entry(summary, 1, "Effective CPU Utilization",
                          REAL_CELL(CELL_PERCENT, 100 * (double)effective_ns / capacity_ns));
}

static struct sample_sum sum_states(const struct subset_side *side, state_set states)
{
    struct sample_sum sum = {};
    for (uint32_t id = 0; id < side->sample_groups.count; id++)
        if (state_set_contains_event(states, sample_group_get_event(side, id)))
            sample_sum_add(&sum, side->sample_groups.rows[id].sample_sum);
    return sum;
}

// Running intervals have no stack, so a code filter excludes them all.
static bool has_complete_lifetimes(const struct report_context *context)
{
    ARRAY_EACH(condition, &context->conditions)
        if (condition->grouping->is_code || condition->grouping->is_wait_only || condition->grouping->is_per_sample)
            return false;
    return !context->root_conditions.count;
}

[[nodiscard]] static struct error *add_states(struct summary *summary, const struct subset *states)
{
    const struct subset_side *side = &states->sides[summary->side];
    struct sample_sum blocked_sum = sum_states(side, BLOCKED_STATES),
                      running_time = sum_states(side, STATE_BIT(STATE_RUNNING));
    SCOPED(array) concurrency_histogram runnable_times = {};
    if (!report_context_is_time_metric(summary->context) || !loaded_profile_has_samples(summary->loaded_profile))
        add_utilization(summary, running_time.value);
    summary_add_entry(summary, 1, "Wait Time", COUNT_CELL(CELL_SECONDS, blocked_sum.value));
    if (!sum_states(side, STATE_BIT(STATE_BLOCKED_IN_SUM)).sample_count)
        summary_add_entry(summary, 2, "Wait Count", COUNT_CELL(CELL_COUNT, blocked_sum.sample_count));
    if (!loaded_profile_count_inputs_with_states(summary->loaded_profile, STATE_BIT(STATE_RUNNING)))
        return nullptr;
    TRY(compute_concurrency_times(states, summary->side, STATE_BIT(STATE_RUNNING) | READY_STATES, &runnable_times));
    summary_add_entry(summary, 1, "Preemption Wait Time",
                      COUNT_CELL(CELL_SECONDS, sum_states(side, READY_STATES).value));
    if (has_complete_lifetimes(summary->context))
        summary_add_entry(summary, 1, "Serial Time",
                          COUNT_CELL(CELL_SECONDS, runnable_times.count > 1 ? runnable_times.items[1] : 0));
    return nullptr;
}

static void collect_thread_keys(struct subset_side *side, key_set *threads)
{
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        struct sample_ref sample_ref = subset_get_sample_ref(side, id, false);
        if (side->sample_groups.rows[id].sample_sum.sample_count)
            ID_INTERN(threads, &(uint64_t){grouping_get_key(&groupings[BY_THREAD_ID], &sample_ref)});
    }
}

struct ranked_wait {
    uint64_t inverted_duration; // ~duration, so that the longest wait sorts first.
    uint32_t row;
};

// By function where the waits have stacks, and otherwise by thread.
[[nodiscard]] static struct error *list_top_waits(const struct summary *summary, struct strbuf *out)
{
    SCOPED_VALUE(derived_context) struct derived_context waits = {};
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    SCOPED(array) ARRAY(struct ranked_wait) ranked_entries = {};
    bool has_stacks = loaded_profile_has_waits_with_stacks(summary->loaded_profile);
    TRY(derived_context_create(summary->context, MEASURE_WAIT, &waits));
    TRY(report_context_query_rows(&waits.context, GROUPED_BY(has_stacks ? BY_FUNCTION : BY_THREAD), &rows));
    AGGREGATE_EACH_CHILD(row, &rows, AGGREGATE_ROOT)
        if (aggregate_get_self(&rows, row)[summary->side].value)
            ARRAY_PUSH(&ranked_entries,
                       (struct ranked_wait){~aggregate_get_self(&rows, row)[summary->side].value, row});
    ARRAY_SORT_BY_FIRST(&ranked_entries);
    for (size_t i = 0; i < MIN(ranked_entries.count, WAIT_LIST_LIMIT); i++) {
        strbuf_append(out, i            ? ", "
                           : has_stacks ? " Its threads waited longest in "
                                        : " The threads that waited longest are ");
        aggregate_append_label(&rows, ranked_entries.items[i].row, out);
        strbuf_appendf(out, " (%.2f s)", (double)~ranked_entries.items[i].inverted_duration / NANOSECONDS_PER_SECOND);
    }
    if (ranked_entries.count)
        strbuf_append(out, has_stacks ? ". -report waits has the rest."
                                      : ". To see where, record as root with perf record " RECORD_WAKERS);
    return nullptr;
}

static void append_launcher_advice(const struct profile *profile, struct strbuf *warning)
{
    SCOPED(array) string_list names = {};
    SCOPED_STRBUF(name_list);
    for (uint32_t id = 0; id < profile->processes.count; id++)
        ARRAY_PUSH(&names, profile->processes.rows[id].name);
    strbuf_append_distinct_values(&name_list, &names);
    strbuf_appendf(
        warning,
        " The processes sampled were: %s. If that is a launcher, such as ssh, srun or mpirun, record the program "
        "itself, on the machine where it runs. To see what it waited for, record with " RECORD_SWITCHES ".",
        strbuf_get_string(&name_list));
}

[[nodiscard]] static struct error *add_idle_warning(struct summary *summary, uint64_t cpu_ns, uint64_t elapsed_ns)
{
    const struct profile *profile = &summary->loaded_profile->profile;
    bool has_waits = loaded_profile_count_inputs_with_states(summary->loaded_profile, BLOCKED_STATES);
    double usage = (double)cpu_ns / (double)MAX(elapsed_ns, 1);
    if (summary->context->subset.is_filtered || summary->context->options->table.hides_issues ||
        elapsed_ns < IDLE_ELAPSED_NS || usage >= (has_waits ? MOSTLY_IDLE_USAGE : IDLE_USAGE) || !profile->totals.count)
        return nullptr;
    SCOPED_STRBUF(warning);
    strbuf_appendf(&warning, "This profile is %s idle: %.2f s of CPU in %.1f s elapsed.",
                   usage < IDLE_USAGE ? "nearly" : "mostly", (double)cpu_ns / NANOSECONDS_PER_SECOND,
                   (double)elapsed_ns / NANOSECONDS_PER_SECOND);
    if (has_waits)
        TRY(list_top_waits(summary, &warning));
    else
        append_launcher_advice(profile, &warning);
    summary_add_entry(summary, 1, "Warning", summary_make_text_cell(summary, &warning));
    return nullptr;
}

struct error *summary_add_times(struct summary *summary)
{
    struct report_context *context = summary->context;
    const struct report_options *options = context->options;
    SCOPED(id_table) key_set threads = {};
    SCOPED_VALUE(derived_context) struct derived_context states = {};
    struct cpu_times times = sum_cpu_time(summary);
    uint64_t end = MIN(loaded_profile_get_elapsed_ns(summary->loaded_profile), options->query.time_span.to_ns),
             elapsed_ns = end - MIN(end, options->query.time_span.from_ns);
    uint64_t busy_ns = times.ns_by_class[CLASS_ANY] - times.idle_ns;
    bool has_cpu_time = report_context_is_time_metric(context);
    summary_add_entry(summary, 0, "Elapsed Time", COUNT_CELL(CELL_SECONDS, elapsed_ns));
    if (has_cpu_time)
        add_cpu_time(summary, &times, elapsed_ns);
    if (has_cpu_time && loaded_profile_has_samples(summary->loaded_profile))
        add_utilization(summary, times.ns_by_class[CLASS_EFFECTIVE]);
    collect_thread_keys(summary_get_side(summary), &threads);
    if (loaded_profile_count_inputs_with_states(summary->loaded_profile, ALL_STATES)) {
        TRY(derived_context_create(context, MEASURE_STATES, &states));
        struct subset_side *side = &states.context.subset.sides[summary->side];
        uint64_t running_time = sum_states(side, STATE_BIT(STATE_RUNNING)).value;
        TRY(add_states(summary, &states.context.subset));
        collect_thread_keys(side, &threads);
        busy_ns = MAX(busy_ns, running_time);
        has_cpu_time |= running_time > 0;
    }
    summary_add_entry(summary, 1, "Total Thread Count", COUNT_CELL(CELL_COUNT, threads.count));
    add_pauses(summary);
    return has_cpu_time ? add_idle_warning(summary, busy_ns, elapsed_ns) : nullptr;
}
