#include "finalize/import/states/states.h"

#include "base/os/file.h"
#include "base/os/parallel.h"
#include "finalize/import/states/thread_state_tracker.h"

#include <inttypes.h>

constexpr int INTERVAL_CACHE_CPU_COUNT = 4;

enum wait_label {
    WAIT_LABEL_REASON,
    WAIT_LABEL_WAKER,
    WAIT_LABEL_WAKER_ID,
    WAIT_LABEL_WAKER_STACK,
    WAIT_LABEL_SOFTIRQ_THREAD,
    WAIT_LABEL_SYNC_OBJECT,
    WAIT_LABEL_SYNC_VARIABLE,
    WAIT_LABEL_WAKEUP,
    WAIT_LABEL_COUNT
};
static const char *const label_names[WAIT_LABEL_COUNT] = {LABEL_WAIT_REASON,   LABEL_WAKER,          LABEL_WAKER_ID,
                                                          LABEL_WAKER_STACK,   LABEL_SOFTIRQ_THREAD, LABEL_SYNC_OBJECT,
                                                          LABEL_SYNC_VARIABLE, LABEL_WAKEUP};
static const char *const reason_names[REASON_COUNT] = {[REASON_UNKNOWN] = "unknown", [REASON_DEAD] = "dead",
                                                       [REASON_BLOCKED] = "blocked", [REASON_SLEEP] = "sleep",
                                                       [REASON_DISK] = "disk",       [REASON_IDLE] = "idle",
                                                       [REASON_STOPPED] = "stopped", [REASON_PREEMPTED] = "preempted",
                                                       [REASON_WOKEN] = "woken",     [REASON_NEW] = "new"};

struct thread_entry {
    int32_t tid;
    int32_t pid;         // -1 if only another thread's scheduler event refers to it.
    int32_t sampled_cpu; // That of one of its samples, or -1.
    uint64_t last_exec_time;
    bool has_samples;
};

struct state_pass {
    struct thread_state_config config;
    uint32_t keys[WAIT_LABEL_COUNT];
    uint32_t unrecorded_stack;
    struct recording *recording;
    ARRAY(struct sched_event_log *) sources;
    ID_TABLE(struct thread_entry, pid) threads;
    atomic_uint next_thread;
};

// Caches the total id of the last interval of one state. Most intervals have the attributes of the previous one.
struct cached_interval {
    struct state_interval interval;
    uint64_t valid_until;
    uint32_t total;
};

struct wait_stats {
    uint64_t open_count, guessed_futex_count, unrecorded_wakeup_count;
    uint64_t wait_ns, unrecorded_wakeup_ns;
};

struct state_worker {
    struct state_pass *pass;
    struct import_thread *import_thread;
    int32_t tid;
    struct cached_interval interval_cache[STATE_COUNT][INTERVAL_CACHE_CPU_COUNT];
    struct wait_stats stats;
};

void add_wait_attributes(struct recording *recording)
{
    for (size_t i = 0; recording->state_source && i < WAIT_LABEL_COUNT; i++)
        recording_add_attribute(recording, label_names[i]);
}

static uint32_t add_label(const struct state_worker *worker, uint32_t labels, enum wait_label label, uint64_t value,
                          const char *text)
{
    return SHARED_INTERN(&worker->import_thread->shared_tables->labels,
                         &(struct shared_label){value, text, labels, worker->pass->keys[label]});
}

static uint32_t add_waker(const struct state_worker *worker, uint32_t labels, const struct state_interval *interval)
{
    const struct shared_tables *shared_tables = worker->import_thread->shared_tables;
    if (interval->is_ended_by_interrupt)
        labels = add_label(worker, labels, WAIT_LABEL_WAKER, 0, "[Interrupt]");
    if (interval->waker == NO_ID)
        return labels;
    const struct shared_context *waker = SHARED_ROW(&shared_tables->contexts, interval->waker);
    const char *name = waker->thread == NO_ID ? nullptr : shared_tables->tracker->thread_names.items[waker->thread];
    if (!name || !*name)
        name = waker->tid < 0 ? "[Exiting thread]" : waker->tid ? "[Unknown]" : "swapper";
    labels = add_label(worker, labels, interval->is_ended_by_interrupt ? WAIT_LABEL_SOFTIRQ_THREAD : WAIT_LABEL_WAKER,
                       0, name);
    if (waker->tid >= 0)
        labels = add_label(worker, labels, WAIT_LABEL_WAKER_ID, (uint64_t)waker->tid, nullptr);
    return interval->waker_stack == NO_ID
               ? labels
               : add_label(worker, labels, WAIT_LABEL_WAKER_STACK, interval->waker_stack, nullptr);
}

static uint32_t intern_wait_labels(const struct state_worker *worker, const struct task_state *task,
                                   const struct state_interval *interval)
{
    uint32_t labels = NO_ID;
    if (interval->reason || interval->state == STATE_BLOCKED)
        labels = add_label(worker, labels, WAIT_LABEL_REASON, 0, reason_names[interval->reason]);
    labels = add_waker(worker, labels, interval);
    if (interval->wakeup)
        labels = add_label(worker, labels, WAIT_LABEL_WAKEUP, 0,
                           interval->wakeup == WAKEUP_RECORDED ? "recorded" : "unrecorded");
    if (!interval->futex)
        return labels;
    uint32_t variable = import_thread_intern_data_stack(worker->import_thread, task, interval->futex);
    labels = add_label(worker, labels, WAIT_LABEL_SYNC_OBJECT, interval->futex, nullptr);
    return variable == NO_ID ? labels : add_label(worker, labels, WAIT_LABEL_SYNC_VARIABLE, variable, nullptr);
}

static bool has_same_attributes(const struct state_interval *a, const struct state_interval *b)
{
    return a->stack == b->stack && a->cpu == b->cpu && a->reason == b->reason && a->waker == b->waker &&
           a->waker_stack == b->waker_stack && a->futex == b->futex && a->pid == b->pid && a->wakeup == b->wakeup &&
           a->is_ended_by_interrupt == b->is_ended_by_interrupt;
}

static void add_interval(void *context, const struct state_interval *interval)
{
    struct state_worker *worker = context;
    struct cached_interval *cache_entry =
        &worker->interval_cache[interval->state][(uint32_t)interval->cpu % INTERVAL_CACHE_CPU_COUNT];
    struct shared_tables *shared_tables = worker->import_thread->shared_tables;
    if (interval->start_time >= cache_entry->valid_until || !has_same_attributes(interval, &cache_entry->interval)) {
        struct raw_sample sample = {.time = interval->start_time,
                                    .event = shared_tables->first_state_event + interval->state,
                                    .pid = interval->pid,
                                    .tid = worker->tid,
                                    .cpu = interval->cpu};
        const struct task_state *task = import_thread_get_task_state(worker->import_thread, &sample);
        uint32_t stack = interval->stack == NO_ID ? worker->pass->unrecorded_stack : interval->stack;
        *cache_entry =
            (struct cached_interval){*interval, task->end_time,
                                     import_thread_intern_total(worker->import_thread, &sample,
                                                                intern_wait_labels(worker, task, interval), stack)};
    }
    import_thread_add_state_interval(worker->import_thread, interval->start_time,
                                     interval->end_time - interval->start_time, cache_entry->total);
    if (interval->state != STATE_BLOCKED)
        return;
    struct wait_stats *stats = &worker->stats;
    uint64_t duration_ns = interval->end_time - interval->start_time;
    stats->open_count += interval->is_open;
    stats->guessed_futex_count += interval->futex && !worker->pass->config.has_futex_exits;
    stats->unrecorded_wakeup_count += interval->wakeup == WAKEUP_UNRECORDED;
    stats->wait_ns += duration_ns;
    stats->unrecorded_wakeup_ns += interval->wakeup == WAKEUP_UNRECORDED ? duration_ns : 0;
}

// Returns the thread's pid, which is 0 or less if it is unknown.
static int32_t add_thread_events(const struct state_pass *pass, const struct thread_entry *thread,
                                 struct sched_event_merger *merger)
{
    int32_t pid = thread->pid;
    ARRAY_EACH(source, &pass->sources) {
        uint32_t id = ID_FIND(&(*source)->threads, &(struct thread_sched_events){.tid = thread->tid});
        if (id == NO_ID)
            continue;
        const struct thread_sched_events *source_thread = &(*source)->threads.rows[id];
        sched_event_merger_add(merger, *source, source_thread);
        pid = pid > 0 ? pid : source_thread->pid;
    }
    return pid;
}

// Whether a thread without scheduler events was traced, and so kept one state throughout.
static bool has_constant_state(const struct state_pass *pass, const struct thread_entry *thread)
{
    struct recording_coverage *coverage = &pass->recording->coverage;
    size_t cpu = (size_t)thread->sampled_cpu;
    if (pass->recording->state_source == STATES_FROM_WAITS)
        return thread->has_samples;
    if (pass->recording->state_source == STATES_FROM_ALL_SWITCHES)
        return thread->has_samples || !coverage->target_tids.count ||
               ID_FIND(&coverage->target_tids, &thread->tid) != NO_ID;
    bool has_switch_on_cpu = cpu < pass->config.last_switch_of_cpu.count && pass->config.last_switch_of_cpu.items[cpu];
    return thread->has_samples && coverage->includes_all_threads && !has_switch_on_cpu;
}

static uint64_t find_last_exec_time(struct state_pass *pass, int32_t pid, int32_t tid)
{
    uint32_t leader = pid == tid ? NO_ID : ID_FIND(&pass->threads, &(struct thread_entry){.tid = pid});
    return leader == NO_ID ? 0 : pass->threads.rows[leader].last_exec_time;
}

static void *run_worker(void *item)
{
    // Work on a copy, to avoid false sharing between adjacent array elements.
    struct state_worker local_worker = *(struct state_worker *)item, *worker = &local_worker;
    struct state_pass *pass = worker->pass;
    struct sched_event_merger merger = {};
    for (uint32_t id; (id = atomic_fetch_add(&pass->next_thread, 1)) < pass->threads.count;) {
        const struct thread_entry *thread = &pass->threads.rows[id];
        merger.heap.count = 0;
        int32_t pid = add_thread_events(pass, thread, &merger);
        if (pid <= 0) // The thread is not traced: only other threads' events refer to it.
            continue;
        worker->tid = thread->tid;
        memset(worker->interval_cache, 0, sizeof worker->interval_cache);
        struct tracked_thread tracked_thread = {pid, find_last_exec_time(pass, pid, thread->tid), &merger,
                                                thread->has_samples ? STATE_RUNNING : STATE_BLOCKED,
                                                pass->config.has_switches ? thread->sampled_cpu : -1};
        if (merger.heap.count || has_constant_state(pass, thread))
            compute_thread_states(&pass->config, &tracked_thread, add_interval, worker);
    }
    free(merger.heap.items);
    import_thread_flush(worker->import_thread);
    *(struct state_worker *)item = local_worker;
    return nullptr;
}

static struct thread_entry *get_thread(struct state_pass *pass, int32_t tid)
{
    return ID_ROW(&pass->threads, &(struct thread_entry){.tid = tid, .pid = -1, .sampled_cpu = -1});
}

static void list_threads(struct state_pass *pass, const struct recording *recording,
                         const struct shared_tables *shared_tables)
{
    ARRAY_EACH(event, &recording->sideband_events) {
        if (event->kind == SIDEBAND_MMAP || event->kind == SIDEBAND_MUNMAP || event->tid <= 0)
            continue;
        struct thread_entry *thread = get_thread(pass, event->tid);
        thread->pid = event->pid;
        if (event->kind == SIDEBAND_EXEC)
            thread->last_exec_time = MAX(thread->last_exec_time, event->time);
    }
    for (uint32_t id = 0; id < shared_tables->contexts.table.count; id++) {
        const struct shared_context *context = SHARED_ROW(&shared_tables->contexts, id);
        if (context->tid <= 0)
            continue;
        struct thread_entry *thread = get_thread(pass, context->tid);
        thread->has_samples = true;
        thread->sampled_cpu = MAX(thread->sampled_cpu, context->cpu);
        thread->pid = MAX(thread->pid, context->pid);
    }
}

static void add_source(struct state_pass *pass, struct sched_event_log *source)
{
    ARRAY_PUSH(&pass->sources, source);
    for (uint32_t id = 0; id < source->threads.count; id++)
        get_thread(pass, source->threads.rows[id].tid);
    for (size_t cpu = 0; cpu < source->last_switch_time_by_cpu.count; cpu++) {
        if (cpu == pass->config.last_switch_of_cpu.count)
            ARRAY_PUSH(&pass->config.last_switch_of_cpu, 0);
        uint64_t *last_switch_time = &pass->config.last_switch_of_cpu.items[cpu];
        *last_switch_time = MAX(*last_switch_time, source->last_switch_time_by_cpu.items[cpu]);
    }
}

static void add_run_queue_diagnostic(struct recording *recording, const struct wait_stats *stats)
{
    constexpr double MIN_REPORTED_PERCENT = 1;
    double percent = stats->wait_ns ? 100 * (double)stats->unrecorded_wakeup_ns / (double)stats->wait_ns : 0;
    if (percent < MIN_REPORTED_PERCENT)
        return;
    const char *advice = recording->coverage.includes_all_wakeups ? ""
                         : recording->wakeup_source ? "; -a records the wakeups by timers and other processes"
                         : recording->coverage.includes_all_threads
                             ? "; -e sched:sched_waking records wakeups"
                             : "; -a -e sched:sched_waking records wakeups, as root";
    diagnostics_add(&recording->diagnostics, DIAGNOSTIC_WAITS_INEXACT, recording->name, stats->unrecorded_wakeup_count,
                    "%.3f s (%.0f%%) of Wait Time is in %" PRIu64
                    " wait%s without a recorded wakeup, and includes time on the run queue%s",
                    (double)stats->unrecorded_wakeup_ns / NANOSECONDS_PER_SECOND, percent,
                    stats->unrecorded_wakeup_count, get_plural_suffix(stats->unrecorded_wakeup_count), advice);
}

static void add_diagnostics(struct recording *recording, const struct state_worker *workers, size_t count)
{
    struct wait_stats total = {};
    for (const struct state_worker *worker = workers; worker < workers + count; worker++) {
        total.open_count += worker->stats.open_count;
        total.guessed_futex_count += worker->stats.guessed_futex_count;
        total.unrecorded_wakeup_count += worker->stats.unrecorded_wakeup_count;
        total.wait_ns += worker->stats.wait_ns;
        total.unrecorded_wakeup_ns += worker->stats.unrecorded_wakeup_ns;
    }
    add_run_queue_diagnostic(recording, &total);
    if (total.open_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_WAITS_OPEN, recording->name, total.open_count,
                        "%" PRIu64 " wait%s began before the recording or outlasted it", total.open_count,
                        get_plural_suffix(total.open_count));
    if (total.guessed_futex_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_WAITS_INEXACT, recording->name, total.guessed_futex_count,
                        "The ends of futex calls were not recorded, so a wait is taken to be for the futex of a call "
                        "just before it; -e syscalls:sys_exit_futex makes that certain");
}

void derive_thread_states(struct recording *recording, struct import_thread *const *import_threads, size_t thread_count)
{
    struct shared_tables *shared_tables = import_threads[0]->shared_tables;
    const struct recording_coverage *coverage = &recording->coverage;
    struct state_pass pass = {.config = {.start_time = recording->first_time,
                                         .end_time = MAX(recording->last_time, coverage->detach_time),
                                         .has_switches = recording->state_source != STATES_FROM_WAITS,
                                         .has_undated_gaps = coverage->has_undated_gaps,
                                         .excludes_new_threads = coverage->excludes_new_threads,
                                         .includes_all_wakeups = coverage->includes_all_wakeups,
                                         .has_futex_exits = recording->capabilities.has_futex_exits,
                                         .hides_preemptions = recording->capabilities.hides_preemptions,
                                         .has_late_wakeups = recording->wakeup_source == WAKEUPS_FROM_SCHED_WAKEUP},
                              .recording = recording};
    SCOPED(memory) struct state_worker *workers = NEW_ARRAY(struct state_worker, thread_count);
    struct shared_location unrecorded_location = {STACK_END_UNRECORDED, MODULE_TABLE_STACK_END};
    pass.unrecorded_stack = SHARED_INTERN(
        &shared_tables->stacks, &(struct stack){NO_ID, SHARED_INTERN(&shared_tables->locations, &unrecorded_location)});
    for (size_t i = 0; i < WAIT_LABEL_COUNT; i++)
        pass.keys[i] = recording_add_attribute(recording, label_names[i]);
    gap_index_build(&pass.config.gaps, coverage);
    add_source(&pass, &recording->sched_events);
    for (size_t i = 0; i < thread_count; i++) {
        add_source(&pass, &import_threads[i]->sink.sched_events);
        workers[i] = (struct state_worker){.pass = &pass, .import_thread = import_threads[i]};
    }
    list_threads(&pass, recording, shared_tables);
    parallel_run(run_worker, workers, thread_count, sizeof *workers);
    add_diagnostics(recording, workers, thread_count);
    sched_event_log_release(&recording->sched_events);
    free(pass.config.last_switch_of_cpu.items);
    gap_index_release(&pass.config.gaps);
    free(pass.sources.items);
    id_table_release(&pass.threads.table);
}
