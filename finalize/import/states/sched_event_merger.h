// A k-way merge of one thread's scheduler events by time. Each source has a few sorted runs, one for each time that the
// recorder drained a buffer, and the runs form a min-heap.
#pragma once

#include "formats/sched_events.h"

struct merger_run {
    uint64_t time; // Of its next event.
    const struct packed_sched_event *next, *end;
    const struct sched_event *shapes;
};

// A zeroed one is empty.
struct sched_event_merger {
    ARRAY(struct merger_run) heap;
    uint64_t next_run_time; // The first run stays the first while its time is below this.
};

void sched_event_merger_add(struct sched_event_merger *merger, const struct sched_event_log *source,
                            const struct thread_sched_events *thread);
// For sched_event_merger_next: sifts the first run down, or removes it if it is exhausted.
void sched_event_merger_reorder(struct sched_event_merger *merger);

// False at the end.
HOT_INLINE bool sched_event_merger_next(struct sched_event_merger *merger, struct sched_event *event)
{
    if (!merger->heap.count)
        return false;
    struct merger_run *first = merger->heap.items;
    const struct sched_event *shape = &first->shapes[first->next++->template_id];
    *event = (struct sched_event){first->time, shape->value, shape->stack, shape->cpu, shape->kind, shape->reason};
    if (first->next == first->end || (first->time += first->next->delta_ns) >= merger->next_run_time)
        sched_event_merger_reorder(merger);
    return true;
}
