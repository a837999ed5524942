#include "formats/vtune/trace/switches.h"

// Sorts the runs, removes overlaps and sets `preceding_run_ticks`.
static void normalize_runs(trace_runs *runs)
{
    uint64_t previous_end = 0, run_ticks = 0;
    ARRAY_SORT_BY_FIRST(runs);
    ARRAY_EACH(run, runs) {
        run->start_ticks = MAX(run->start_ticks, previous_end);
        previous_end = run->end_ticks = MAX(run->end_ticks, run->start_ticks);
        run->preceding_run_ticks = run_ticks;
        run_ticks += run->end_ticks - run->start_ticks;
    }
}

void trace_runs_read(struct trace_collection *collection, struct trace_thread *thread, trace_runs *runs)
{
    trace_file_set_expansion_limit(&thread->switches, &collection->expansion_budget);
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(&thread->switches, nullptr);
    struct trace_run run = {};
    uint64_t block_offset = UINT64_MAX, previous_ticks = 0, inversion_count = 0;
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));) {
        if (!record->clock_ticks)
            continue;
        bool starts_block = record->block_offset != block_offset;
        run.starts_block |= starts_block;
        // Within a block, only the lack of a checksum makes a decrease suspect.
        if (record->clock_ticks < previous_ticks &&
            (starts_block || stream.sources[0].block_status != TRACE_BLOCK_VALID))
            inversion_count++;
        block_offset = record->block_offset;
        previous_ticks = record->clock_ticks;
        if ((record->mask & TRACE_HAS_TID) && record->event != TRACE_EVENT_END) {
            run.start_ticks = run.start_ticks ? run.start_ticks : record->clock_ticks;
        } else if (run.start_ticks) {
            run.end_ticks = record->clock_ticks;
            ARRAY_PUSH(runs, run);
            run = (struct trace_run){};
        }
    }
    bool is_intact = trace_stream_finish(&stream, &collection->expansion_budget, collection->recording);
    if (inversion_count)
        diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, thread->switches.raw_file->path,
                        inversion_count, "Timestamps of context switches decrease, so the file is not used");
    // A run that spans a displaced block, or has a corrupt end, would cover time in which the thread was idle.
    if (inversion_count || stream.sources[0].blocks.corruption.gap_count || trace_stream_may_be_corrupt(&stream))
        runs->count = 0;
    if (!runs->count)
        return;
    normalize_runs(runs);
    const struct trace_run *last = &ARRAY_LAST(runs);
    struct trace_run sentinel = {.start_ticks = UINT64_MAX,
                                 .end_ticks = UINT64_MAX,
                                 .preceding_run_ticks = last->preceding_run_ticks + last->end_ticks - last->start_ticks,
                                 .starts_block = true,
                                 .follows_gap = !is_intact || run.start_ticks};
    ARRAY_PUSH(runs, sentinel);
}

size_t trace_runs_find_next(const trace_runs *runs, uint64_t ticks)
{
    size_t index = ARRAY_UPPER_BOUND(runs, ticks);
    return MIN(index, runs->count - 1);
}

uint64_t trace_runs_sum_ticks(const trace_runs *runs, uint64_t ticks)
{
    const struct trace_run *next = &runs->items[trace_runs_find_next(runs, ticks)];
    return next->preceding_run_ticks - (next == runs->items ? 0 : trace_get_increase(ticks, next[-1].end_ticks));
}
