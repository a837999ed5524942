#include "finalize/import/states/sched_event_merger.h"

HOT_INLINE bool is_run_earlier(const struct merger_run *a, const struct merger_run *b)
{
    return a->time != b->time ? a->time < b->time
                              : a->shapes[a->next->template_id].kind < b->shapes[b->next->template_id].kind;
}

static void add_run(struct sched_event_merger *merger, struct merger_run run)
{
    size_t index = merger->heap.count;
    ARRAY_PUSH(&merger->heap, run);
    for (; index && is_run_earlier(&run, &merger->heap.items[(index - 1) / 2]); index = (index - 1) / 2)
        merger->heap.items[index] = merger->heap.items[(index - 1) / 2];
    merger->heap.items[index] = run;
    merger->next_run_time = 0;
}

void sched_event_merger_add(struct sched_event_merger *merger, const struct sched_event_log *source,
                            const struct thread_sched_events *thread)
{
    const struct packed_sched_event *events = thread->events.items;
    ARRAY_EACH(run, &thread->runs) {
        size_t end = run == &ARRAY_LAST(&thread->runs) ? thread->events.count : run[1].start_index;
        add_run(merger,
                (struct merger_run){run->time, events + run->start_index, events + end, source->templates.rows});
    }
}

void sched_event_merger_reorder(struct sched_event_merger *merger)
{
    struct merger_run *heap = merger->heap.items;
    const struct merger_run *moved_run = heap->next == heap->end ? &heap[--merger->heap.count] : heap;
    // Copies member by member: copying a struct that was just written would stall store forwarding.
    const struct merger_run run = {moved_run->time, moved_run->next, moved_run->end, moved_run->shapes};
    size_t index = 0, count = merger->heap.count;
    for (size_t child = 1; child < count; index = child, child = 2 * child + 1) {
        if (child + 1 < count && is_run_earlier(&heap[child + 1], &heap[child]))
            child++;
        if (!is_run_earlier(&heap[child], &run))
            break;
        heap[index] = heap[child];
    }
    heap[index] = run;
    merger->next_run_time = MIN(count > 1 ? heap[1].time : UINT64_MAX, count > 2 ? heap[2].time : UINT64_MAX);
}
