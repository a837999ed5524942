// Scheduler events, stored by thread and delta-encoded. Readers add them in any order, and the importer converts the
// events of each thread to state intervals that cover its lifetime.
#pragma once

#include "base/array.h"
#include "base/id_table.h"

// Events of one thread with equal timestamps are processed in this order. "The sample" is the one that has the event.
enum sched_event_kind : uint8_t {
    SCHED_THREAD_START,    // The thread is created, and is runnable.
    SCHED_WAKEUP,          // Wakeup by the thread of the sample.
    SCHED_SOFTIRQ_WAKEUP,  // Wakeup by a softirq that runs on the stack of the sample.
    SCHED_IRQ_WAKEUP,      // Wakeup by a hardware interrupt.
    SCHED_DEFERRED_WAKEUP, // Wakeup by the thread's CPU, on behalf of an unknown waker.
    SCHED_RECORDED_WAIT,   // A wait of `value` ns that the reader emitted as a sample. With `time` 0, a sum of waits.
    SCHED_WAIT_STACK,      // The wait that ends now has the stack of the sample.
    SCHED_SWITCH_IN,       // Switch-in.
    SCHED_EXEC,            // The thread is running, and calls exec.
    SCHED_ON_CPU,          // The thread is running.
    SCHED_SAMPLE,          // The thread has a sample. Only recordings with gaps have this kind.
    SCHED_FUTEX_CALL,      // A wait on the futex at address `value` starts; 0 for any other futex operation.
    SCHED_PRE_SWITCH_OUT,  // Precedes a switch-out, with the stack of the sample and an optional `reason`.
    SCHED_SWITCH_OUT,      // Switch-out.
    SCHED_THREAD_EXIT,
};
constexpr int SCHED_EVENT_KIND_COUNT = SCHED_THREAD_EXIT + 1;

enum wait_reason : uint8_t {
    REASON_UNKNOWN,
    REASON_BLOCKED, // The cause is not recorded.
    REASON_SLEEP,
    REASON_DISK,
    REASON_IDLE,
    REASON_STOPPED,
    REASON_PREEMPTED,
    REASON_WOKEN, // Runnable after a wakeup, and waiting for a CPU.
    REASON_NEW,
    REASON_DEAD, // The final switch-out of an exited thread.
    REASON_COUNT,
};

struct raw_sched_event {
    uint64_t time, value;
    int32_t pid, tid, cpu; // -1 when not recorded.
    enum sched_event_kind kind;
    enum wait_reason reason;
    bool has_stack; // The stack of its sample is used for the wait.
};

// The data from which thread states are derived.
enum state_source {
    STATES_NONE,
    STATES_FROM_WAITS,        // Waits only, which the reader emits as samples of the state events.
    STATES_FROM_SWITCHES,     // Context switches of some threads.
    STATES_FROM_ALL_SWITCHES, // Those of every recorded thread, so a thread without any never changed state.
};

enum wakeup_source : uint8_t { WAKEUPS_NONE, WAKEUPS_FROM_SCHED_WAKING, WAKEUPS_FROM_SCHED_WAKEUP };

constexpr int SCHED_UNKNOWN_CPU = UINT16_MAX;

// A decoded event of one thread.
struct sched_event {
    uint64_t time;
    // For a wakeup, the importer's id of the waker; if sched_event_has_pid(kind), the pid or -1; otherwise the raw
    // `value`.
    uint64_t value;
    uint32_t stack; // The importer's stack id, or NO_ID.
    uint16_t cpu;
    enum sched_event_kind kind;
    enum wait_reason reason;
};

static_assert(sizeof(struct sched_event) == 24, "It is a hash key, so it must have no padding");

// A context switch has three events, most of which differ from an earlier event only in their timestamp.
struct packed_sched_event {
    uint32_t delta_ns;    // Nanoseconds since the previous event of its run.
    uint32_t template_id; // An id in `templates`.
};

// A sorted run of events. It ends where the next run starts.
struct sched_event_run {
    uint64_t time;
    size_t start_index;
};

struct thread_sched_events {
    int32_t tid;
    int32_t pid; // 0 or less if no event has a pid.
    ARRAY(struct packed_sched_event) events;
    ARRAY(struct sched_event_run) runs;
    uint64_t last_time;
    uint32_t last_template_ids[SCHED_EVENT_KIND_COUNT];
    enum sched_event_kind last_kind;
};

// A zero-initialized log is empty.
struct sched_event_log {
    ID_TABLE_KEYED(struct thread_sched_events, sizeof(int32_t)) threads;
    uint32_t thread_id_cache[64];
    ID_SET(struct sched_event) templates; // Distinct events, with `time` set to 0.
    ARRAY(uint64_t) last_switch_time_by_cpu;
};

static inline bool sched_event_has_pid(enum sched_event_kind kind)
{
    return kind != SCHED_WAKEUP && kind != SCHED_SOFTIRQ_WAKEUP && kind != SCHED_RECORDED_WAIT &&
           kind != SCHED_FUTEX_CALL;
}

// `waker` and `stack` are the importer's context id and stack id for the sample that has the event.
void sched_event_log_add_event(struct sched_event_log *event_log, const struct raw_sched_event *raw_event,
                               uint32_t waker, uint32_t stack);
void sched_event_log_release(struct sched_event_log *event_log);
