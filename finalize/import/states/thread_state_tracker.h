// A state machine that turns one thread's scheduler events into contiguous intervals, which add up to its lifetime:
//
//     start     in        out       wake      in        <- gap ->           out       in        exit
//       | ready | running | blocked | ready   | running | unknown | running | blocked | running |
//
// A state counts only where every buffer that could hold the thread's next event was recording: that of its CPU while
// it runs, and those of all CPUs otherwise. After a gap, a state counts only if the event that ends it implies it.
// Where two events contradict each other and no gap explains that, the time between them is unknown.
#pragma once

#include "finalize/import/states/gap_index.h"
#include "finalize/import/states/sched_event_merger.h"
#include "schema/model/thread_states.h"

enum wakeup_status : uint8_t {
    WAKEUP_NONE,       // Not a wait, or its end was not recorded.
    WAKEUP_RECORDED,   // The wait ends at its wakeup. The ready interval that follows has this status too.
    WAKEUP_UNRECORDED, // The wait ends at a switch-in, so it includes time on the run queue.
};

struct state_interval {
    uint64_t start_time, end_time;
    uint64_t futex; // Its address, or 0.
    enum state_event state;
    enum wait_reason reason;
    int32_t pid, cpu;
    uint32_t stack;              // NO_ID if none was recorded.
    uint32_t waker, waker_stack; // A context and a stack, or NO_ID.
    enum wakeup_status wakeup;
    bool is_ended_by_interrupt; // Then `waker`, if there is one, is the thread in which a softirq ran.
    bool is_open;               // It began before the recording, or outlasted it.
};

// What applies to all threads of a recording.
struct thread_state_config {
    uint64_t start_time, end_time;
    struct gap_index gaps;
    bool has_switches;                                                 // Otherwise only the waits are known.
    bool has_undated_gaps, excludes_new_threads, includes_all_wakeups; // As in struct recording_coverage.
    bool has_futex_exits, hides_preemptions;
    bool has_late_wakeups; // Wakeups are from sched_wakeup, which never precedes the switch-out of its wait.
    ARRAY(uint64_t) last_switch_of_cpu;
};

struct tracked_thread {
    int32_t pid;             // Applies until an event has another.
    uint64_t last_exec_time; // Of its process. An exec ends the other threads, not always with an event.
    struct sched_event_merger *events;
    // The state of a thread without events, and its CPU or -1.
    enum state_event constant_state;
    int32_t constant_cpu;
};

typedef void state_interval_callback(void *context, const struct state_interval *interval);

// Consumes `thread->events`, and calls `callback` for each interval in time order.
void compute_thread_states(const struct thread_state_config *config, const struct tracked_thread *thread,
                           state_interval_callback *callback, void *context);
