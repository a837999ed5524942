#include "finalize/import/states/thread_state_tracker.h"

// Without futex exit events, a futex call is assumed to have returned unless the thread blocks within this time.
constexpr uint64_t FUTEX_BLOCK_TIMEOUT_NS = 200000;
// The longest that a context switch is assumed to take, from the decision to block to the switch-out record.
constexpr uint64_t SWITCH_DURATION_LIMIT_NS = 100000;

enum thread_lifecycle : uint8_t { THREAD_UNSEEN, THREAD_ALIVE, THREAD_EXITED };

// What an event implies about the thread's state just before it.
enum prior_state : uint8_t { PRIOR_RUNNING, PRIOR_BLOCKED, PRIOR_OFF_CPU, PRIOR_ANY, PRIOR_CONTRADICTORY };

struct thread_state_tracker {
    const struct thread_state_config *config;
    state_interval_callback *callback;
    void *context;
    enum thread_lifecycle lifecycle;
    struct state_interval current_interval;
    int32_t pid;
    struct sched_event switch_sample, futex_call; // Each has the time 0 if there is none.
    struct sched_event pending_wakeup; // One that may have found the thread running. The next switch decides.
    uint64_t summed_wait_ns;           // Waits without timestamps that are still to be taken from unknown time.
    bool has_racing_wakeup;            // The current wait ended at its start, unless a later wakeup shows otherwise.
    bool has_contradiction;
};

static int32_t get_cpu(const struct sched_event *event)
{
    return event->cpu == SCHED_UNKNOWN_CPU ? -1 : event->cpu;
}

static bool is_running(const struct thread_state_tracker *tracker)
{
    return tracker->current_interval.state == STATE_RUNNING;
}

HOT_INLINE struct gap_extent find_gaps(const struct thread_state_tracker *tracker, int32_t cpu, uint64_t start_time,
                                       uint64_t end_time)
{
    const struct gap_index *gaps = &tracker->config->gaps;
    return start_time < gaps->last_end_time ? gap_index_find(gaps, cpu, start_time, end_time) : (struct gap_extent){};
}

// The gaps before `time` that can hide the end of the current interval.
HOT_INLINE struct gap_extent find_current_gaps(const struct thread_state_tracker *tracker, uint64_t time)
{
    return find_gaps(tracker, is_running(tracker) ? tracker->current_interval.cpu : -1,
                     tracker->current_interval.start_time, time);
}

// Assigns member by member: copying a struct that was just written would stall store forwarding for every event.
static void open_interval(struct thread_state_tracker *tracker, uint64_t time, enum state_event state, int32_t cpu)
{
    struct state_interval *interval = &tracker->current_interval;
    interval->start_time = time;
    interval->state = state;
    interval->reason = REASON_UNKNOWN;
    interval->pid = tracker->pid;
    interval->cpu = cpu;
    interval->futex = 0;
    interval->stack = interval->waker = interval->waker_stack = NO_ID;
    interval->wakeup = WAKEUP_NONE;
    interval->is_ended_by_interrupt = interval->is_open = false;
    tracker->lifecycle = THREAD_ALIVE;
    tracker->has_racing_wakeup = false;
}

// A thread without a start event existed from the start of the recording, in the state that its first event ends.
static void assume_initial_state(struct thread_state_tracker *tracker, enum state_event state, int32_t cpu)
{
    if (tracker->lifecycle != THREAD_UNSEEN)
        return;
    open_interval(tracker, tracker->config->start_time, state, cpu);
    tracker->current_interval.is_open = true;
}

static void emit_unknown_interval(struct thread_state_tracker *tracker, uint64_t start_time, uint64_t end_time)
{
    uint64_t wait_ns = MIN(tracker->summed_wait_ns, end_time - start_time);
    struct state_interval unknown_interval = {
        start_time + wait_ns, end_time,       .state = STATE_UNKNOWN, .pid = tracker->pid, .cpu = -1,
        .stack = NO_ID,       .waker = NO_ID, .waker_stack = NO_ID};
    tracker->summed_wait_ns -= wait_ns;
    if (unknown_interval.end_time > unknown_interval.start_time)
        tracker->callback(tracker->context, &unknown_interval);
}

static void emit_current_interval(struct thread_state_tracker *tracker, uint64_t end_time)
{
    tracker->current_interval.end_time = end_time;
    if (end_time > tracker->current_interval.start_time)
        tracker->callback(tracker->context, &tracker->current_interval);
}

static bool matches_prior_state(const struct thread_state_tracker *tracker, enum prior_state prior_state)
{
    return prior_state == PRIOR_ANY || (prior_state == PRIOR_RUNNING && is_running(tracker)) ||
           (prior_state == PRIOR_OFF_CPU && !is_running(tracker)) ||
           (prior_state == PRIOR_BLOCKED && tracker->current_interval.state == STATE_BLOCKED);
}

// The current state lasts until the first gap, and `prior_state` from the last gap in which it can have begun.
static void close_across_gaps(struct thread_state_tracker *tracker, uint64_t time, enum prior_state prior_state,
                              int32_t cpu, struct gap_extent gaps)
{
    struct state_interval *interval = &tracker->current_interval;
    bool is_trusted = !tracker->config->has_undated_gaps;
    // An initial state is inferred from its end, so it says nothing about the time before a gap.
    bool is_start_known = is_trusted && !interval->is_open && !tracker->has_racing_wakeup;
    uint64_t known_end_time = is_start_known ? gaps.start_time : interval->start_time, known_start_time = time;
    if (is_trusted && (prior_state == PRIOR_RUNNING || prior_state == PRIOR_BLOCKED)) {
        struct gap_extent last_gaps = find_gaps(tracker, prior_state == PRIOR_RUNNING ? cpu : -1, known_end_time, time);
        known_start_time = last_gaps.exists ? last_gaps.end_time : time;
    }
    emit_current_interval(tracker, known_end_time);
    emit_unknown_interval(tracker, known_end_time, known_start_time);
    open_interval(tracker, known_start_time, prior_state == PRIOR_RUNNING ? STATE_RUNNING : STATE_BLOCKED,
                  prior_state == PRIOR_RUNNING ? cpu : -1);
}

// Ends the current interval at `time`, where an event on `cpu` implies `prior_state`. Emits all but the last part, and
// leaves that in `tracker->current` for the caller to annotate and emit. The last part is empty if its state is
// unknown.
HOT_INLINE void close_interval(struct thread_state_tracker *tracker, uint64_t time, enum prior_state prior_state,
                               int32_t cpu)
{
    struct state_interval *interval = &tracker->current_interval;
    if (tracker->lifecycle != THREAD_ALIVE || time <= interval->start_time) {
        interval->start_time = MAX(interval->start_time, time);
        return;
    }
    struct gap_extent gaps = find_current_gaps(tracker, time);
    if (gaps.exists) {
        close_across_gaps(tracker, time, prior_state, cpu, gaps);
        return;
    }
    bool is_consistent = matches_prior_state(tracker, prior_state);
    tracker->has_contradiction |= !is_consistent;
    if (!is_consistent || !tracker->config->has_switches || (interval->is_open && tracker->config->has_undated_gaps)) {
        emit_unknown_interval(tracker, interval->start_time, time);
        interval->start_time = time;
    }
}

HOT_INLINE void end_interval(struct thread_state_tracker *tracker, const struct sched_event *event,
                             enum prior_state prior_state)
{
    close_interval(tracker, event->time, prior_state, get_cpu(event));
    emit_current_interval(tracker, event->time);
}

static void apply_wakeup(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    struct state_interval *interval = &tracker->current_interval;
    assume_initial_state(tracker, STATE_BLOCKED, -1);
    close_interval(tracker, event->time, PRIOR_BLOCKED, -1);
    interval->wakeup = WAKEUP_RECORDED;
    interval->is_ended_by_interrupt = event->kind == SCHED_IRQ_WAKEUP || event->kind == SCHED_SOFTIRQ_WAKEUP;
    if (event->kind == SCHED_WAKEUP || event->kind == SCHED_SOFTIRQ_WAKEUP) {
        interval->waker = (uint32_t)event->value;
        interval->waker_stack = event->stack;
    }
    emit_current_interval(tracker, event->time);
    interval->start_time = event->time;
    interval->state = STATE_READY;
    interval->reason = REASON_WOKEN;
    interval->is_open = tracker->has_racing_wakeup = false;
    tracker->pending_wakeup.time = 0;
}

static void handle_wakeup(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    bool is_state_known = tracker->lifecycle == THREAD_ALIVE && !find_current_gaps(tracker, event->time).exists;
    if (is_state_known && tracker->current_interval.state == STATE_BLOCKED)
        apply_wakeup(tracker, event);
    else if (!is_state_known || is_running(tracker))
        tracker->pending_wakeup = *event;
}

// For when the thread is known not to have been running at the pending wakeup.
static void apply_pending_wakeup(struct thread_state_tracker *tracker, uint64_t time)
{
    struct sched_event wakeup = tracker->pending_wakeup;
    tracker->pending_wakeup.time = 0;
    if (!wakeup.time || find_gaps(tracker, -1, wakeup.time, time).exists)
        return;
    wakeup.time = MIN(wakeup.time, time);
    if (tracker->lifecycle == THREAD_UNSEEN || tracker->current_interval.state == STATE_BLOCKED ||
        find_current_gaps(tracker, wakeup.time).exists)
        apply_wakeup(tracker, &wakeup);
}

// try_to_wake_up() emits sched_waking before it waits for the thread to leave its CPU, so a wakeup from another CPU can
// precede the switch-out of the wait that it ends. An earlier wakeup cancelled a wait before the thread could block.
static bool is_racing_wakeup(const struct thread_state_tracker *tracker, const struct sched_event *switch_out)
{
    const struct sched_event *wakeup = &tracker->pending_wakeup;
    if (!wakeup->time || tracker->config->has_late_wakeups ||
        (wakeup->cpu == switch_out->cpu && wakeup->cpu != SCHED_UNKNOWN_CPU))
        return false;
    uint64_t switch_time = tracker->switch_sample.time ? tracker->switch_sample.time : switch_out->time;
    // If all wakeups are recorded, the true one of a later wait replaces this one.
    return wakeup->time + SWITCH_DURATION_LIMIT_NS >= switch_time ||
           (tracker->config->includes_all_wakeups && !find_gaps(tracker, -1, wakeup->time, switch_out->time).exists);
}

static void assign_futex(struct thread_state_tracker *tracker, const struct sched_event *switch_out)
{
    const struct sched_event *call = &tracker->futex_call;
    bool is_in_call = tracker->config->has_futex_exits || switch_out->time - call->time <= FUTEX_BLOCK_TIMEOUT_NS;
    if (!call->value || !is_in_call || find_gaps(tracker, get_cpu(switch_out), call->time, switch_out->time).exists)
        return;
    tracker->current_interval.futex = call->value;
    if (tracker->current_interval.stack == NO_ID)
        tracker->current_interval.stack = call->stack;
}

static void handle_switch_out(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    assume_initial_state(tracker, STATE_RUNNING, -1);
    if (!is_running(tracker) && event->time == tracker->current_interval.start_time)
        return; // A duplicate record.
    end_interval(tracker, event, PRIOR_RUNNING);
    struct sched_event sample = tracker->switch_sample;
    if (!sample.time || (event->time - sample.time > SWITCH_DURATION_LIMIT_NS &&
                         find_gaps(tracker, get_cpu(event), sample.time, event->time).exists))
        sample = (struct sched_event){.stack = event->stack};
    enum wait_reason record_reason = tracker->config->hides_preemptions ? REASON_UNKNOWN : event->reason;
    bool is_preempted = record_reason == REASON_PREEMPTED || (!record_reason && sample.reason == REASON_PREEMPTED);
    enum wait_reason reason = sample.reason && sample.reason != REASON_PREEMPTED ? sample.reason : record_reason;
    open_interval(tracker, event->time, is_preempted ? STATE_PREEMPTED : STATE_BLOCKED, get_cpu(event));
    tracker->current_interval.reason = is_preempted ? REASON_PREEMPTED : reason;
    tracker->current_interval.stack = sample.stack;
    if (!is_preempted)
        assign_futex(tracker, event);
    // A racing wakeup leaves a wait of 1 ns, so that the wait is still counted.
    tracker->has_racing_wakeup = !is_preempted && is_racing_wakeup(tracker, event);
    tracker->pending_wakeup.time = tracker->has_racing_wakeup ? event->time + 1 : 0;
    tracker->switch_sample.time = 0;
    if (reason == REASON_DEAD)
        tracker->lifecycle = THREAD_EXITED;
}

static void start_running(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    open_interval(tracker, event->time, STATE_RUNNING, get_cpu(event));
    tracker->switch_sample.time = tracker->pending_wakeup.time = 0;
}

static void handle_switch_in(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    if (tracker->pending_wakeup.time)
        apply_pending_wakeup(tracker, event->time);
    if (event->kind == SCHED_SWITCH_IN)
        assume_initial_state(tracker, STATE_BLOCKED, -1);
    if (tracker->lifecycle == THREAD_ALIVE && is_running(tracker)) {
        if (event->kind == SCHED_ON_CPU || event->time == tracker->current_interval.start_time)
            return;
        tracker->futex_call.value = 0;
    }
    close_interval(tracker, event->time, PRIOR_OFF_CPU, get_cpu(event));
    if (tracker->current_interval.state == STATE_BLOCKED)
        tracker->current_interval.wakeup = WAKEUP_UNRECORDED;
    emit_current_interval(tracker, event->time);
    start_running(tracker, event);
}

// After a gap, a sample shows that the thread is running. Elsewhere the switches are more exact.
static void handle_sample(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    uint64_t start_time =
        tracker->lifecycle == THREAD_ALIVE ? tracker->current_interval.start_time : tracker->config->start_time;
    bool may_be_switching_out = tracker->lifecycle == THREAD_ALIVE && !is_running(tracker) &&
                                event->time < start_time + SWITCH_DURATION_LIMIT_NS;
    if (may_be_switching_out)
        return;
    if (find_gaps(tracker, get_cpu(event), start_time, event->time).exists) {
        assume_initial_state(tracker, STATE_RUNNING, -1);
        end_interval(tracker, event, PRIOR_RUNNING);
        start_running(tracker, event);
    } else {
        assume_initial_state(tracker, STATE_RUNNING, get_cpu(event));
        if (tracker->current_interval.is_open && is_running(tracker)) { // It is no longer inferred from its end.
            end_interval(tracker, event, PRIOR_RUNNING);
            start_running(tracker, event);
        }
    }
}

static void handle_accounted_wait(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    if (!event->time) {
        tracker->summed_wait_ns = add_saturating(tracker->summed_wait_ns, event->value);
        return;
    }
    assume_initial_state(tracker, STATE_UNKNOWN, -1);
    end_interval(tracker, event, PRIOR_ANY);
    tracker->current_interval.start_time =
        MAX(tracker->current_interval.start_time, add_saturating(event->time, event->value));
}

static void handle_switch_sample(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    // Of two samples of one switch, each may have what the other lacks.
    struct sched_event *sample = &tracker->switch_sample;
    if (!sample->time || event->stack != NO_ID)
        sample->stack = event->stack;
    if (!sample->time || event->reason)
        sample->reason = event->reason;
    sample->time = event->time;
}

static void handle_event(struct thread_state_tracker *tracker, const struct sched_event *event)
{
    switch ((enum sched_event_kind)event->kind) {
    case SCHED_THREAD_START:
        end_interval(tracker, event, PRIOR_CONTRADICTORY);
        open_interval(tracker, event->time, STATE_READY, get_cpu(event));
        tracker->current_interval.reason = REASON_NEW;
        tracker->pending_wakeup.time = 0;
        break;
    case SCHED_WAKEUP:
    case SCHED_SOFTIRQ_WAKEUP:
    case SCHED_IRQ_WAKEUP:
    case SCHED_DEFERRED_WAKEUP:
        handle_wakeup(tracker, event);
        break;
    case SCHED_RECORDED_WAIT:
        handle_accounted_wait(tracker, event);
        break;
    case SCHED_WAIT_STACK:
        if (tracker->current_interval.state == STATE_BLOCKED && tracker->current_interval.stack == NO_ID)
            tracker->current_interval.stack = event->stack;
        break;
    case SCHED_SWITCH_IN:
    case SCHED_ON_CPU:
        handle_switch_in(tracker, event);
        break;
    case SCHED_EXEC:
        end_interval(tracker, event, PRIOR_RUNNING);
        start_running(tracker, event);
        break;
    case SCHED_SAMPLE:
        handle_sample(tracker, event);
        break;
    case SCHED_FUTEX_CALL:
        tracker->futex_call = *event;
        if (is_running(tracker)) // It has returned from the wait that such a wakeup was for.
            tracker->pending_wakeup.time = 0;
        break;
    case SCHED_PRE_SWITCH_OUT:
        handle_switch_sample(tracker, event);
        break;
    case SCHED_SWITCH_OUT:
        handle_switch_out(tracker, event);
        break;
    case SCHED_THREAD_EXIT:
        assume_initial_state(tracker, STATE_RUNNING, -1);
        end_interval(tracker, event, PRIOR_RUNNING);
        tracker->lifecycle = THREAD_EXITED;
        break;
    }
}

// Whether it seems to be running, although another thread has had its CPU since.
static bool is_displaced(const struct thread_state_tracker *tracker)
{
    size_t cpu = (size_t)tracker->current_interval.cpu;
    return is_running(tracker) && cpu < tracker->config->last_switch_of_cpu.count &&
           tracker->config->last_switch_of_cpu.items[cpu] > tracker->current_interval.start_time;
}

// No event confirms the last interval, and a thread whose events contradict each other may have lost its last ones.
static void close_last_interval(struct thread_state_tracker *tracker, uint64_t last_exec_time)
{
    const struct thread_state_config *config = tracker->config;
    struct state_interval *interval = &tracker->current_interval;
    if (tracker->summed_wait_ns)
        assume_initial_state(tracker, STATE_UNKNOWN, -1);
    // Without a later switch, only a wakeup that raced with the last switch-out is known not to have found it running.
    if (tracker->lifecycle == THREAD_UNSEEN || tracker->has_racing_wakeup)
        apply_pending_wakeup(tracker, config->end_time);
    if (tracker->lifecycle == THREAD_UNSEEN && tracker->pending_wakeup.kind)
        assume_initial_state(tracker, STATE_UNKNOWN, -1);
    if (tracker->lifecycle != THREAD_ALIVE || (interval->reason == REASON_NEW && config->excludes_new_threads))
        return;
    struct gap_extent gaps = find_current_gaps(tracker, config->end_time);
    bool is_unknown = tracker->has_contradiction || tracker->has_racing_wakeup || config->has_undated_gaps ||
                      !config->has_switches || (is_running(tracker) && last_exec_time > interval->start_time) ||
                      (!gaps.exists && is_displaced(tracker));
    uint64_t known_end_time = is_unknown ? interval->start_time : gaps.exists ? gaps.start_time : config->end_time;
    interval->is_open = true;
    emit_current_interval(tracker, known_end_time);
    if (known_end_time < config->end_time)
        emit_unknown_interval(tracker, known_end_time, config->end_time);
}

void compute_thread_states(const struct thread_state_config *config, const struct tracked_thread *thread,
                           state_interval_callback *callback, void *context)
{
    struct thread_state_tracker tracker = {config, callback, context, .pid = thread->pid};
    if (!thread->events->heap.count)
        assume_initial_state(&tracker, thread->constant_state, thread->constant_cpu);
    for (struct sched_event event; sched_event_merger_next(thread->events, &event);) {
        // A thread is switched a few more times while it exits.
        if (tracker.lifecycle == THREAD_EXITED && event.kind != SCHED_THREAD_START && event.kind != SCHED_EXEC)
            continue;
        if (sched_event_has_pid(event.kind) && (int64_t)event.value > 0)
            tracker.pid = (int32_t)event.value;
        handle_event(&tracker, &event);
    }
    close_last_interval(&tracker, thread->last_exec_time);
}
