#include "formats/sched_events.h"

static void record_switch_time(struct sched_event_log *event_log, uint16_t cpu, uint64_t time)
{
    while (event_log->last_switch_time_by_cpu.count <= cpu)
        ARRAY_PUSH(&event_log->last_switch_time_by_cpu, 0);
    uint64_t *last_switch_time = &event_log->last_switch_time_by_cpu.items[cpu];
    *last_switch_time = MAX(*last_switch_time, time);
}

// With ==, GCC compares the small members as one word, and stalls while it assembles that word in memory.
HOT_INLINE bool is_same_template(const struct sched_event *a, struct sched_event b)
{
    return !((a->value ^ b.value) | (a->stack ^ b.stack) | (a->cpu ^ b.cpu) | (a->kind ^ b.kind) |
             (a->reason ^ b.reason));
}

HOT_INLINE uint32_t intern_template(struct sched_event_log *event_log, struct thread_sched_events *thread,
                                    struct sched_event event_template)
{
    uint32_t *last_template_id = &thread->last_template_ids[event_template.kind];
    if (!event_log->templates.count || !is_same_template(&event_log->templates.rows[*last_template_id], event_template))
        *last_template_id =
            ID_INTERN(&event_log->templates,
                      &(struct sched_event){0, event_template.value, event_template.stack, event_template.cpu,
                                            event_template.kind, event_template.reason});
    return *last_template_id;
}

static struct thread_sched_events *intern_thread(struct sched_event_log *event_log, int32_t tid)
{
    uint32_t *cached_id = &event_log->thread_id_cache[(uint32_t)tid % COUNT_OF(event_log->thread_id_cache)];
    if (!event_log->threads.count || event_log->threads.rows[*cached_id].tid != tid)
        *cached_id = ID_INTERN(&event_log->threads, &(struct thread_sched_events){.tid = tid});
    return &event_log->threads.rows[*cached_id];
}

static bool can_extend_run(const struct thread_sched_events *thread, const struct raw_sched_event *raw_event)
{
    bool is_in_order = raw_event->time != thread->last_time ? raw_event->time > thread->last_time
                                                            : raw_event->kind >= thread->last_kind;
    return thread->events.count && is_in_order && raw_event->time - thread->last_time <= UINT32_MAX;
}

void sched_event_log_add_event(struct sched_event_log *event_log, const struct raw_sched_event *raw_event,
                               uint32_t waker, uint32_t stack)
{
    struct sched_event event_template = {
        .value = sched_event_has_pid(raw_event->kind) ? (uint64_t)(int64_t)raw_event->pid : raw_event->value,
        .stack = raw_event->has_stack ? stack : NO_ID,
        .cpu = (uint16_t)MIN((uint32_t)raw_event->cpu, SCHED_UNKNOWN_CPU),
        .kind = raw_event->kind,
        .reason = raw_event->reason};
    if (raw_event->kind == SCHED_WAKEUP || raw_event->kind == SCHED_SOFTIRQ_WAKEUP)
        event_template.value = waker;
    if (raw_event->kind == SCHED_SWITCH_IN && event_template.cpu != SCHED_UNKNOWN_CPU)
        record_switch_time(event_log, event_template.cpu, raw_event->time);
    if (raw_event->tid <= 0) // Each CPU's idle task has tid 0, and is not tracked.
        return;
    struct thread_sched_events *thread = intern_thread(event_log, raw_event->tid);
    if (thread->pid <= 0 && sched_event_has_pid(raw_event->kind))
        thread->pid = raw_event->pid;
    if (!can_extend_run(thread, raw_event)) {
        ARRAY_PUSH(&thread->runs, (struct sched_event_run){raw_event->time, thread->events.count});
        thread->last_time = raw_event->time;
    }
    uint32_t delta_ns = (uint32_t)(raw_event->time - thread->last_time),
             template_id = intern_template(event_log, thread, event_template);
    ARRAY_PUSH(&thread->events, (struct packed_sched_event){delta_ns, template_id});
    thread->last_time = raw_event->time;
    thread->last_kind = raw_event->kind;
}

void sched_event_log_release(struct sched_event_log *event_log)
{
    for (uint32_t id = 0; id < event_log->threads.count; id++) {
        free(event_log->threads.rows[id].events.items);
        free(event_log->threads.rows[id].runs.items);
    }
    id_table_release(&event_log->threads.table);
    id_table_release(&event_log->templates.table);
    array_cleanup(&event_log->last_switch_time_by_cpu);
}
