#include "reporter/html/lost_spans.h"

// Samples of one buffer can be this far out of order.
constexpr int REORDER_TOLERANCE_NS = 50000;

typedef ARRAY(struct time_span) sample_runs;

static void extend_runs(sample_runs *runs, uint64_t time_ns)
{
    if (runs->count && add_saturating(time_ns, REORDER_TOLERANCE_NS) >= ARRAY_LAST(runs).to_ns)
        ARRAY_LAST(runs).to_ns = MAX(ARRAY_LAST(runs).to_ns, time_ns);
    else
        ARRAY_PUSH(runs, (struct time_span){time_ns, time_ns});
}

[[nodiscard]] static struct error *find_runs(const struct loaded_profile *loaded_profile, uint32_t input,
                                             sample_runs *runs)
{
    const struct profile *profile = &loaded_profile->profile;
    SCOPED_VALUE(chunk_reader) struct chunk_reader reader = {};
    SCOPED(array) stored_samples sample_count = {};
    TRY(chunk_reader_open(&reader, loaded_profile, ALL_TIME));
    ARRAY_EACH(chunk, &reader.chunks) {
        TRY(chunk_reader_read(&reader, chunk, &sample_count));
        ARRAY_EACH(sample, &sample_count) {
            const struct total *total = &profile->totals.rows[sample->total];
            if (profile_get_total_input(profile, total) == input &&
                !role_is_derived(profile_get_total_role(profile, total)))
                extend_runs(runs, sample->time_ns);
        }
    }
    return nullptr;
}

// Returns the last timestamp from `since_ns` on at which the number of overlapping runs is at its maximum.
static uint64_t find_last_peak_overlap_ns(const sample_runs *runs, uint64_t since_ns)
{
    SCOPED(array) ARRAY(uint64_t) starts = {};
    SCOPED(array) ARRAY(uint64_t) ends = {};
    ARRAY_EACH(run, runs) {
        ARRAY_PUSH(&starts, run->from_ns);
        ARRAY_PUSH(&ends, run->to_ns);
    }
    ARRAY_SORT_BY_FIRST(&starts);
    ARRAY_SORT_BY_FIRST(&ends);
    uint64_t last_ns = 0;
    for (size_t ended_count = 0, max_overlap_count = 0; ended_count < ends.count; ended_count++) {
        size_t overlap_count = ARRAY_UPPER_BOUND(&starts, ends.items[ended_count]) - ended_count;
        if (ends.items[ended_count] >= since_ns && overlap_count >= max_overlap_count) {
            max_overlap_count = overlap_count;
            last_ns = ends.items[ended_count];
        }
    }
    return last_ns;
}

static size_t count_threads(const struct profile *profile, uint32_t input)
{
    size_t count = 0;
    for (uint32_t id = 0; id < profile->threads.count; id++)
        count += profile->processes.rows[profile->threads.rows[id].process].input == input;
    return count;
}

struct error *find_lost_span(const struct loaded_profile *loaded_profile, uint32_t input, struct time_span *span)
{
    SCOPED(array) sample_runs runs = {};
    TRY(find_runs(loaded_profile, input, &runs));
    uint64_t end_ns = 0, round_ns = 0;
    ARRAY_EACH(run, &runs) {
        end_ns = MAX(end_ns, run->to_ns);
        round_ns = MAX(round_ns, run->to_ns - run->from_ns);
    }
    // With a single run, the file may be truncated before any other CPU's buffer was flushed.
    bool may_miss_entire_cpus = runs.count == 1 && count_threads(&loaded_profile->profile, input) > 1;
    uint64_t since_ns = end_ns - MIN(end_ns, add_saturating(round_ns, round_ns / 2));
    *span = (struct time_span){may_miss_entire_cpus ? 0 : find_last_peak_overlap_ns(&runs, since_ns), end_ns};
    return nullptr;
}
