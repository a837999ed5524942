#include "reporter/query/samples/summed_waits.h"

// The import tracks states by tid, so one of these can span several rows of the thread table.
struct summed_thread {
    uint32_t input;
    int32_t tid;
    uint64_t remaining_ns;             // Of its summed waits.
    struct state_sample first_unknown; // length_ns is 0 if it has none.
    uint64_t earliest_ns;              // The start of the earliest interval that was visited.
};

typedef ID_TABLE(struct summed_thread, remaining_ns) summed_threads;

static enum state_event get_state(const struct profile *profile, uint32_t total)
{
    return event_get_state(&profile->events.rows[profile->contexts.rows[profile->totals.rows[total].context].event]);
}

static struct summed_thread *intern_thread(summed_threads *threads, const struct profile *profile, uint32_t id)
{
    const struct total *total = &profile->totals.rows[id];
    int32_t tid = profile->threads.rows[profile->contexts.rows[total->context].thread].tid;
    return ID_ROW(threads, &(struct summed_thread){profile_get_total_input(profile, total), tid});
}

bool profile_has_summed_waits(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->contexts.count; id++)
        if (event_get_state(&profile->events.rows[profile->contexts.rows[id].event]) == STATE_BLOCKED_IN_SUM)
            return true;
    return false;
}

// Adds the time from start_ns to the thread's earliest visited interval, up to what remains of its summed waits.
static void add_interval(struct summed_thread *thread, uint64_t start_ns, state_samples *intervals)
{
    struct state_sample interval = thread->first_unknown;
    interval.length_ns = MIN(thread->earliest_ns - MIN(start_ns, thread->earliest_ns), thread->remaining_ns);
    interval.time_ns = thread->earliest_ns - interval.length_ns;
    thread->remaining_ns -= interval.length_ns;
    if (interval.length_ns)
        ARRAY_PUSH(intervals, interval);
}

static int compare_chunk_indexes(const void *left, const void *right)
{
    const struct state_sample *a = left, *b = right;
    return a->chunk_index != b->chunk_index ? COMPARE(a->chunk_index, b->chunk_index) : COMPARE(a->time_ns, b->time_ns);
}

// Goes backward in time from each thread's first unknown interval, and fills the gaps between its timed waits.
state_samples summed_waits_find_intervals(const struct profile *profile, state_samples *samples)
{
    SCOPED(id_table) summed_threads threads = {};
    state_samples intervals = {};
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        if (get_state(profile, id) != STATE_BLOCKED_IN_SUM)
            continue;
        struct summed_thread *thread = intern_thread(&threads, profile, id);
        thread->remaining_ns = add_saturating(thread->remaining_ns, profile->totals.rows[id].count);
    }
    ARRAY_SORT_BY_FIRST(samples);
    ARRAY_EACH(sample, samples) {
        struct summed_thread *thread = intern_thread(&threads, profile, sample->total);
        if (!thread->first_unknown.length_ns && get_state(profile, sample->total) == STATE_UNKNOWN) {
            thread->first_unknown = *sample;
            thread->earliest_ns = sample->time_ns;
        }
    }
    for (size_t i = samples->count; i-- > 0;) {
        const struct state_sample *sample = &samples->items[i];
        struct summed_thread *thread = intern_thread(&threads, profile, sample->total);
        if (sample->time_ns >= thread->earliest_ns)
            continue;
        add_interval(thread, add_saturating(sample->time_ns, sample->length_ns), &intervals);
        thread->earliest_ns = sample->time_ns;
    }
    for (uint32_t id = 0; id < threads.count; id++)
        add_interval(&threads.rows[id], 0, &intervals);
    ARRAY_SORT(&intervals, compare_chunk_indexes);
    return intervals;
}
