// Computes each sample's CPU time: what its thread used since the previous sample. The first sample only sets the
// baseline. The sources, in order of preference, are context switches, the thread's counter and the sampling interval.
#include "base/os/file.h"
#include "formats/vtune/trace/switches.h"

#include <inttypes.h>

constexpr uint64_t DEFAULT_INTERVAL_NS = 10'000'000;
constexpr int NS_PER_COUNTER_UNIT = 100;
// A counter advances in steps, but never this far ahead of elapsed time.
constexpr uint64_t MAX_COUNTER_LEAD_NS = 250'000'000;
// CPU time of up to this many intervals in one sample is never evidence of lost samples.
constexpr int MAX_INTERVALS_PER_SAMPLE = 4;

// What happened between a sample and its predecessor.
struct sample_usage {
    uint64_t elapsed_ns, cpu_ns;
    bool is_estimated; // No source gives `cpu_ns`.
    bool is_pause;     // The sample marks a pause or a resumption.
};

struct thread_usage {
    struct trace_collection *collection;
    struct trace_thread *thread;
    struct trace_sample **samples; // In time order.
    struct sample_usage *usages;   // One for each of `samples`.
    size_t count;
    uint64_t interval_ns;
};

static uint64_t convert_counter_to_ns(const struct trace_collection *collection, uint64_t counter)
{
    if (!collection->counts_cycles)
        return MIN(counter, INT64_MAX / NS_PER_COUNTER_UNIT) * NS_PER_COUNTER_UNIT;
    return (uint64_t)MIN((double)counter * NANOSECONDS_PER_SECOND / (double)collection->host.nominal_cpu_hz, 0x1p62);
}

// True if sample `index` or its predecessor is the thread's start marker, whose counter may be unset.
static bool is_next_to_start_marker(struct trace_sample *const *samples, size_t index)
{
    return (index == 1 && !samples[1]->has_address) || (index <= 2 && !samples[index - 1]->has_address);
}

// Windows counters are in cycles or in units of 100 ns, and no record says which. Read as units of 100 ns, cycles
// advance hundreds of times faster than elapsed time.
static bool detect_cycle_counters(const struct trace_collection *collection)
{
    uint64_t increase_count = 0, too_fast_count = 0;
    ARRAY_EACH(thread, &collection->threads) {
        struct trace_sample *const *samples = thread->ordered_samples.items;
        for (size_t i = 1; i < thread->ordered_samples.count; i++) {
            constexpr uint64_t CLOCK_TICK_NS = 15'625'000;
            uint64_t ns =
                convert_counter_to_ns(collection, trace_get_increase(samples[i - 1]->counter, samples[i]->counter));
            uint64_t elapsed_ns = trace_get_elapsed_ns(collection, samples[i - 1]->ticks, samples[i]->ticks);
            // Smaller increases fit either unit, since an idle thread uses few cycles.
            increase_count += ns >= CLOCK_TICK_NS / 2;
            too_fast_count += ns / 2 > elapsed_ns + 2 * CLOCK_TICK_NS;
        }
    }
    return too_fast_count * 20 > increase_count;
}

static void read_counters(struct thread_usage *usage)
{
    const struct trace_collection *collection = usage->collection;
    const struct trace_host *host = &collection->host;
    bool has_counter = false;
    for (size_t i = 0; i < usage->count; i++)
        has_counter |= usage->samples[i]->counter || !host->is_windows;
    has_counter &=
        host->has_description && host->ticks_per_second && (!collection->counts_cycles || host->nominal_cpu_hz);
    struct trace_sample previous = {.ticks = usage->thread->ticks.start};
    for (size_t i = 0; i < usage->count; previous = *usage->samples[i++]) {
        const struct trace_sample *sample = usage->samples[i];
        uint64_t increase = trace_get_increase(previous.counter, sample->counter);
        usage->usages[i] = (struct sample_usage){
            .elapsed_ns = trace_get_elapsed_ns(collection, previous.ticks, sample->ticks),
            .cpu_ns = has_counter ? convert_counter_to_ns(collection, increase) : usage->interval_ns,
            .is_estimated = !has_counter};
    }
}

// A counter that decreases, or outruns elapsed time, is corrupt. The samples around it are treated as following a gap.
static void validate_counters(struct thread_usage *usage)
{
    uint64_t invalid_count = 0;
    for (size_t i = 1; i < usage->count; i++) {
        const struct sample_usage *current = &usage->usages[i];
        if (current->is_estimated || is_next_to_start_marker(usage->samples, i))
            continue;
        bool is_decreasing = usage->samples[i]->counter < usage->samples[i - 1]->counter;
        // A cycle counter's rate is only nominal, so the limit scales with elapsed time.
        if (!is_decreasing && current->cpu_ns / 2 <= current->elapsed_ns + MAX_COUNTER_LEAD_NS)
            continue;
        usage->samples[i]->follows_gap = true;
        usage->samples[i - 1]->follows_gap |= is_decreasing && i > 1;
        invalid_count++;
    }
    if (invalid_count)
        diagnostics_add(&usage->collection->recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE,
                        trace_thread_get_sample_path(usage->thread), invalid_count,
                        "The CPU time counter is corrupt in %" PRIu64 " sample%s; each counts as at most one interval",
                        invalid_count, get_plural_suffix(invalid_count));
}

// A lost block of switches looks like one long wait or one long run that ends in a new block. The counter contradicts
// it. Sets `follows_gap` in such runs, and returns their number.
static uint64_t detect_lost_switches(const struct thread_usage *usage, trace_runs *runs)
{
    uint64_t lost_count = 0;
    size_t first = 0;
    ARRAY_EACH(run, runs) {
        if (!run->starts_block || run->follows_gap)
            continue;
        uint64_t start_ticks = run == runs->items ? 0 : run[-1].end_ticks, counter_ns = 0;
        while (first < usage->count && usage->samples[first]->ticks < start_ticks)
            first++;
        size_t last = first;
        for (; last + 1 < usage->count && usage->samples[last + 1]->ticks <= run->end_ticks; last++)
            counter_ns = add_saturating(counter_ns, usage->usages[last + 1].cpu_ns);
        if (last == first || usage->usages[last].is_estimated)
            continue;
        uint64_t run_ns =
            trace_get_elapsed_ns(usage->collection, trace_runs_sum_ticks(runs, usage->samples[first]->ticks),
                                 trace_runs_sum_ticks(runs, usage->samples[last]->ticks));
        run->follows_gap = MAX(run_ns, counter_ns) / 2 > MIN(run_ns, counter_ns) + MAX_COUNTER_LEAD_NS / 2;
        lost_count += run->follows_gap;
    }
    return lost_count;
}

// Replaces `cpu_ns` for each sample whose interval the context switches cover.
static void read_switches(struct thread_usage *usage)
{
    SCOPED(array) trace_runs runs = {};
    trace_runs_read(usage->collection, usage->thread, &runs);
    if (!runs.count)
        return;
    uint64_t lost_count = detect_lost_switches(usage, &runs);
    if (lost_count)
        diagnostics_add(&usage->collection->recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE,
                        usage->thread->switches.raw_file->path, lost_count,
                        "Context switches are missing in %" PRIu64 " time range%s, so the thread's CPU time counter is "
                        "used there",
                        lost_count, get_plural_suffix(lost_count));
    for (size_t i = 1; i < usage->count; i++) {
        uint64_t start_ticks = usage->samples[i - 1]->ticks, end_ticks = usage->samples[i]->ticks;
        size_t first = trace_runs_find_next(&runs, start_ticks), last = trace_runs_find_next(&runs, end_ticks);
        bool has_gap = false;
        // A run's gap extends from the previous run's end to its own end.
        for (size_t index = first ? first - 1 : 0; index <= last; index++)
            has_gap |= runs.items[index].follows_gap && runs.items[index].end_ticks > start_ticks &&
                       (!index || runs.items[index - 1].end_ticks < end_ticks);
        if (has_gap)
            continue;
        usage->usages[i].is_estimated = false;
        usage->usages[i].cpu_ns = trace_get_elapsed_ns(usage->collection, trace_runs_sum_ticks(&runs, start_ticks),
                                                       trace_runs_sum_ticks(&runs, end_ticks));
    }
}

// On Linux, every later sample at address 0 marks a pause. Windows also writes one as a thread starts.
static void find_pause_markers(struct thread_usage *usage)
{
    const struct trace_collection *collection = usage->collection;
    for (size_t i = 1; i < usage->count; i++)
        usage->usages[i].is_pause =
            !usage->samples[i]->has_address &&
            (!collection->host.is_windows ||
             vtune_pauses_has_overlap(&collection->pauses,
                                      trace_host_convert_to_ns(&collection->host, usage->samples[i - 1]->ticks),
                                      trace_host_convert_to_ns(&collection->host, usage->samples[i]->ticks)));
}

// Blocks have no sequence numbers. A lost one shows as far more CPU time across a block boundary than within any block.
static void detect_lost_samples(struct thread_usage *usage)
{
    uint64_t limit_ns = MAX_INTERVALS_PER_SAMPLE * usage->interval_ns;
    const struct trace_thread *thread = usage->thread;
    struct trace_sample **samples = usage->samples;
    bool has_start_marker = !samples[0]->has_address || (usage->count > 1 && !samples[1]->has_address);
    samples[0]->follows_gap |= !has_start_marker && !usage->collection->pauses.count &&
                               MIN(usage->usages[0].cpu_ns, usage->usages[0].elapsed_ns) > limit_ns;
    for (size_t i = 1; i < usage->count && !thread->may_be_corrupt; i++)
        if (!samples[i]->starts_block && !samples[i]->follows_gap && !usage->usages[i].is_pause)
            limit_ns = MAX(limit_ns, 2 * usage->usages[i].cpu_ns);
    for (size_t i = 1; i < usage->count; i++)
        samples[i]->follows_gap |= (samples[i]->starts_block || thread->may_be_corrupt) && !usage->usages[i].is_pause &&
                                   usage->usages[i].cpu_ns > limit_ns;
}

// A counter advances in steps, so its increase can exceed the elapsed time. The excess goes to earlier samples. A
// sample after a gap gets at most one interval, and the rest is reported as lost.
static void assign_cpu_times(struct thread_usage *usage)
{
    struct trace_collection *collection = usage->collection;
    uint64_t excess_ns = 0, lost_ns = 0;
    for (size_t i = usage->count; i-- > 0;) {
        struct trace_sample *sample = usage->samples[i];
        const struct sample_usage *current = &usage->usages[i];
        uint64_t used_ns = add_saturating(excess_ns, current->cpu_ns);
        uint64_t cpu_ns = current->is_estimated ? current->cpu_ns : MIN(used_ns, current->elapsed_ns);
        excess_ns = used_ns - cpu_ns;
        if (sample->follows_gap) {
            cpu_ns = MIN(current->cpu_ns, usage->interval_ns);
            lost_ns = add_saturating(lost_ns, trace_get_increase(cpu_ns, MIN(current->cpu_ns, current->elapsed_ns)));
            excess_ns = 0;
        }
        if (current->is_pause)
            collection->paused_cpu_ns = add_saturating(collection->paused_cpu_ns, cpu_ns);
        bool is_counted = i ? !current->is_pause : sample->follows_gap && sample->has_address;
        sample->cpu_ns = is_counted ? cpu_ns : TRACE_NOT_COUNTED;
        usage->thread->counted_sample_count += is_counted;
        collection->estimated_sample_count += is_counted && current->is_estimated;
    }
    if (lost_ns >= usage->interval_ns / 10)
        diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_TRACE_TIME_LOST,
                        trace_thread_get_sample_path(usage->thread), 1,
                        "Samples for %.3f s of CPU time are missing from the file",
                        (double)lost_ns / NANOSECONDS_PER_SECOND);
}

static void compute_thread_cpu_times(struct trace_collection *collection, struct trace_thread *thread)
{
    SCOPED(memory) struct sample_usage *usages = NEW_ARRAY(struct sample_usage, thread->ordered_samples.count);
    struct thread_usage usage = {.collection = collection,
                                 .thread = thread,
                                 .samples = thread->ordered_samples.items,
                                 .usages = usages,
                                 .count = thread->ordered_samples.count,
                                 .interval_ns = thread->interval_ns ? thread->interval_ns : collection->interval_ns};
    if (!usage.interval_ns)
        usage.interval_ns = DEFAULT_INTERVAL_NS;
    read_counters(&usage);
    validate_counters(&usage);
    if (thread->switches.raw_file && collection->host.ticks_per_second)
        read_switches(&usage);
    find_pause_markers(&usage);
    detect_lost_samples(&usage);
    assign_cpu_times(&usage);
}

void trace_compute_cpu_times(struct trace_collection *collection)
{
    collection->counts_cycles = collection->host.is_windows && detect_cycle_counters(collection);
    ARRAY_EACH(thread, &collection->threads) {
        if (thread->ordered_samples.count)
            compute_thread_cpu_times(collection, thread);
        ARRAY_EACH(sample, &thread->samples)
            if (sample->is_discarded)
                sample->cpu_ns = TRACE_NOT_COUNTED;
        array_cleanup(&thread->ordered_samples);
    }
}
