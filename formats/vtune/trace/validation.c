// Checks timestamps against each other. Blocks have no sequence numbers, and zstd blocks no checksums, so this is what
// detects reordered, duplicated and corrupt records.
#include "base/os/file.h"
#include "formats/vtune/trace/collection.h"

#include <inttypes.h>

// How far a sample may be outside its thread's lifetime.
constexpr uint64_t LIFETIME_TOLERANCE_NS = NANOSECONDS_PER_SECOND;
// A timestamp this long after all related ones is corrupt.
constexpr uint64_t OUTLIER_DISTANCE_NS = UINT64_C(3600) * NANOSECONDS_PER_SECOND;

// A bound of 0 is unknown, and excludes nothing.
static bool is_in_lifetime(const struct trace_collection *collection, struct trace_time_range lifetime, uint64_t ticks)
{
    return trace_get_elapsed_ns(collection, ticks, lifetime.start) <= LIFETIME_TOLERANCE_NS &&
           (!lifetime.end || trace_get_elapsed_ns(collection, lifetime.end, ticks) <= LIFETIME_TOLERANCE_NS);
}

// The union of the thread's lifetime and its process's, so that one corrupt record does not invalidate every sample.
static struct trace_time_range get_sample_bounds(const struct trace_collection *collection,
                                                 const struct trace_thread *thread)
{
    struct trace_time_range process = collection->processes.items[thread->process_index].lifetime,
                            thread_lifetime = thread->lifetime;
    if (thread->may_be_corrupt && process.start && process.end)
        return process;
    return (struct trace_time_range){thread_lifetime.start && (!process.start || thread_lifetime.start < process.start)
                                         ? thread_lifetime.start
                                         : process.start,
                                     MAX(thread_lifetime.end, process.end)};
}

// Returns the number of samples whose timestamp is an outlier.
static uint64_t discard_time_outliers(const struct trace_collection *collection, struct trace_thread *thread)
{
    struct trace_time_range bounds = get_sample_bounds(collection, thread);
    uint64_t previous_ticks = bounds.start, outlier_count = 0;
    bool follows_discarded = false;
    ARRAY_EACH(sample, &thread->samples) {
        uint64_t distance_ns = trace_host_convert_to_ns(&collection->host, sample->ticks - previous_ticks);
        bool is_isolated = thread->may_be_corrupt && !bounds.end && previous_ticks && distance_ns > OUTLIER_DISTANCE_NS;
        sample->is_discarded =
            distance_ns > LIFETIME_TOLERANCE_NS && (is_isolated || !is_in_lifetime(collection, bounds, sample->ticks));
        outlier_count += sample->is_discarded;
        // A decompressor produces wrong bytes for a while before it fails, and no successor confirms this sample.
        sample->is_discarded |=
            thread->may_be_corrupt && sample != &ARRAY_LAST(&thread->samples) && sample[1].follows_gap;
        sample->follows_gap |= follows_discarded;
        follows_discarded = sample->is_discarded;
        if (!sample->is_discarded) {
            // Consecutive samples that run past the end disprove the end record.
            if (bounds.end && trace_get_elapsed_ns(collection, bounds.end, sample->ticks) > LIFETIME_TOLERANCE_NS)
                bounds.end = 0;
            previous_ticks = sample->ticks;
            ARRAY_PUSH(&thread->ordered_samples, sample);
        }
    }
    return outlier_count;
}

static int compare_samples(const void *left, const void *right)
{
    const struct trace_sample *a = *(struct trace_sample *const *)left, *b = *(struct trace_sample *const *)right;
    return a->ticks != b->ticks ? COMPARE(a->ticks, b->ticks) : COMPARE(a, b);
}

// Sorts `ordered_samples`, and returns the number of positions at which time went backward.
static uint64_t sort_samples(struct trace_thread *thread)
{
    struct trace_sample **samples = thread->ordered_samples.items;
    uint64_t inversion_count = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < thread->ordered_samples.count; i++) {
        if (samples[i]->ticks >= samples[i - 1]->ticks)
            continue;
        is_sorted = false;
        // On Windows, the thread writes its start marker while the sampler is already running.
        inversion_count += i > 1 || (samples[0]->has_address && samples[1]->has_address);
    }
    if (!is_sorted)
        ARRAY_SORT(&thread->ordered_samples, compare_samples);
    for (size_t i = 1; inversion_count && i < thread->ordered_samples.count; i++)
        samples[i]->follows_gap |= samples[i] != samples[i - 1] + 1;
    return inversion_count;
}

// Returns the number of samples that it discards.
static uint64_t discard_duplicates(struct trace_thread *thread)
{
    struct trace_sample **samples = thread->ordered_samples.items;
    size_t count = thread->ordered_samples.count, unique_count = MIN(count, 1);
    for (size_t i = 1; i < count; i++) {
        const struct trace_sample *previous = samples[unique_count - 1];
        samples[i]->is_discarded = samples[i]->ticks == previous->ticks && samples[i]->counter == previous->counter &&
                                   samples[i]->has_address == previous->has_address;
        if (!samples[i]->is_discarded)
            samples[unique_count++] = samples[i];
    }
    thread->ordered_samples.count = unique_count;
    return count - unique_count;
}

// Limits `ticks` to the valid samples and the process's lifetime. Returns false if the end record is an outlier.
static bool compute_thread_span(const struct trace_collection *collection, struct trace_thread *thread)
{
    struct trace_time_range process = collection->processes.items[thread->process_index].lifetime, samples = {};
    if (thread->ordered_samples.count)
        samples = (struct trace_time_range){thread->ordered_samples.items[0]->ticks,
                                            ARRAY_LAST(&thread->ordered_samples)->ticks};
    bool is_end_valid = !process.end || trace_get_elapsed_ns(collection, MAX(process.end, samples.end),
                                                             thread->ticks.end) <= OUTLIER_DISTANCE_NS;
    struct trace_time_range records = thread->ticks;
    thread->ticks = samples;
    if (records.start &&
        (process.start ? is_in_lifetime(collection, (struct trace_time_range){0, process.end}, records.start)
                       : !thread->may_be_corrupt))
        trace_time_range_extend(&thread->ticks, MAX(records.start, process.start));
    if (process.end || !thread->may_be_corrupt)
        trace_time_range_extend(&thread->ticks, process.end ? MIN(records.end, process.end) : records.end);
    return is_end_valid || thread->may_be_corrupt;
}

void trace_thread_validate_samples(struct trace_collection *collection, struct trace_thread *thread)
{
    struct diagnostics *diagnostics = &collection->recording->diagnostics;
    const char *path = trace_thread_get_sample_path(thread);
    uint64_t outlier_count = discard_time_outliers(collection, thread);
    uint64_t inversion_count = sort_samples(thread);
    uint64_t duplicate_count = discard_duplicates(thread);
    thread->may_be_corrupt |= outlier_count > 0;
    if (outlier_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, path, outlier_count,
                        "Discarded %" PRIu64 " sample%s with a timestamp outside the thread's lifetime", outlier_count,
                        get_plural_suffix(outlier_count));
    if (duplicate_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_REPEATED_RANGE, path, duplicate_count,
                        "The file repeats %" PRIu64 " sample%s; each counts once", duplicate_count,
                        get_plural_suffix(duplicate_count));
    else if (inversion_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, path, inversion_count,
                        "Sample timestamps decrease at %" PRIu64 " position%s, so records are reordered or corrupt",
                        inversion_count, get_plural_suffix(inversion_count));
    if (!compute_thread_span(collection, thread))
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, thread->id.path, 1,
                        "Ignored a timestamp that is more than an hour after the end of the process");
}

void trace_process_validate_times(struct trace_collection *collection, struct trace_process *process)
{
    struct trace_time_range threads = {};
    bool have_threads_ended = process->thread_count > 0;
    for (size_t i = process->first_thread; i < process->first_thread + process->thread_count; i++) {
        const struct trace_thread *thread = &collection->threads.items[i];
        trace_time_range_extend(&threads, thread->ticks.start);
        trace_time_range_extend(&threads, thread->ticks.end);
        have_threads_ended &= thread->lifetime.end != 0;
    }
    if (have_threads_ended && trace_get_elapsed_ns(collection, threads.end, process->ticks.end) > OUTLIER_DISTANCE_NS) {
        process->ticks.end = threads.end;
        diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, process->id.path, 1,
                        "Ignored a timestamp that is more than an hour after the end of the last thread");
    }
    trace_time_range_extend(&process->ticks, threads.start);
    trace_time_range_extend(&process->ticks, threads.end);
    ARRAY_EACH(pause, &process->pauses)
        ARRAY_PUSH(
            &collection->pauses,
            (struct vtune_pause){trace_host_convert_to_ns(&collection->host, MAX(pause->start, process->ticks.start)),
                                 trace_host_convert_to_ns(&collection->host, MIN(pause->end, process->ticks.end))});
}
