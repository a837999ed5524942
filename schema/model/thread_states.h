// The events that stand for a thread's states. No collector samples them. Results store their names.
#pragma once

enum state_event {
    STATE_RUNNING,
    STATE_PREEMPTED,
    STATE_READY, // After its start or a wait, until it has a CPU.
    STATE_BLOCKED,
    STATE_BLOCKED_IN_SUM, // Each sample is any number of waits, and has no time.
    STATE_UNKNOWN,
    STATE_COUNT,
};

static inline const char *get_state_event_name(enum state_event state)
{
    static const char *const names[STATE_COUNT] = {"[running]", "[preempted]",       "[ready]",
                                                   "[blocked]", "[blocked, summed]", "[unknown state]"};
    return names[state];
}

// The attributes of a wait.
#define LABEL_WAIT_REASON "wait-reason"
#define LABEL_WAKER "waker"       // The name of a thread.
#define LABEL_WAKER_ID "waker-id" // Its id.
#define LABEL_WAKER_STACK "waker-stack"
// The name of the thread in which a softirq ended the wait. The waker is then "[Interrupt]", and the id and the stack
// are that thread's. Only the function names on the stack tell whether the thread caused the softirq.
#define LABEL_SOFTIRQ_THREAD "softirq-thread"
#define LABEL_WAKEUP "wakeup"               // "recorded", or "unrecorded" if the wait includes time on the run queue.
#define LABEL_SYNC_OBJECT "sync-object"     // A description, such as the address of a futex.
#define LABEL_SYNC_VARIABLE "sync-variable" // The data location of that address.
// Of CPU time, where the collector tells useful work from the rest.
#define LABEL_TIME_CLASS "time-class"
#define TIME_CLASS_EFFECTIVE "effective"
#define TIME_CLASS_SPIN "spin"
#define TIME_CLASS_OVERHEAD "overhead"
