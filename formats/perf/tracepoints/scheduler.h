// Converts perf's records and samples to sched events, from the most precise source that the recording has:
//
//     switch records     when each thread ran; samples of a switch only add a stack and a reason
//     sched_switch       the same from its fields, as `perf sched record` has them
//     simpleperf's       without switch records, a wait lasts until the thread's next sample
//     --off-cpu          only the waits
#pragma once

#include "formats/perf/records/fast_path.h"
#include "formats/perf/recovery/valid_range.h"
#include "formats/perf/tracepoints/pid_namespace.h"
#include "formats/perf/tracepoints/tracepoints.h"

enum scheduler_role {
    SCHED_ROLE_NONE,
    SCHED_ROLE_SWITCH_OUT_SAMPLE,
    SCHED_ROLE_UNKNOWN_TRACEPOINT, // A tracepoint without a format, which may be sched_switch.
    SCHED_ROLE_SWITCH,
    SCHED_ROLE_WAKING,
    SCHED_ROLE_FUTEX_ENTRY,
    SCHED_ROLE_FUTEX_EXIT,
    SCHED_ROLE_RUNNING_SAMPLE,
    SCHED_ROLE_RUNNING_THEN_OUT,
    SCHED_ROLE_OFF_CPU,
};

constexpr int SCHEDULER_FIELD_LIMIT = 3;

struct scheduler_event {
    enum scheduler_role role;
    bool has_stack, has_payload;
    bool may_be_deferred; // sched_wakeup can fire on the CPU of the woken thread, outside the waker.
    const struct payload_field *fields[SCHEDULER_FIELD_LIMIT];
    const struct pid_namespace *pid_namespace; // nullptr for the initial namespace.
};

struct scheduler {
    struct scheduler_event *events; // One for each event. Set after pass 1.
    struct switch_counts switches;
    struct pid_namespace pid_namespace; // Set before scheduler_init.
    bool has_context_switch_flag;
    bool traces_off_cpu; // From simpleperf's trace_offcpu metadata.
};

HOT_INLINE void scheduler_add_switch(struct perf_sample_id sample_id, uint16_t misc,
                                     struct sched_event_log *sched_events)
{
    struct raw_sched_event sched_event = {.time = sample_id.time,
                                          .pid = sample_id.pid,
                                          .tid = sample_id.tid,
                                          .cpu = sample_id.cpu,
                                          .kind = misc & MISC_SWITCH_OUT ? SCHED_SWITCH_OUT : SCHED_SWITCH_IN,
                                          .reason = misc & MISC_SWITCH_PREEMPTED ? REASON_PREEMPTED : REASON_BLOCKED};
    sched_event_log_add_event(sched_events, &sched_event, NO_ID, NO_ID);
}

// For a fork, exec or exit record, whose body excludes the sample_id.
void scheduler_add_task_record(struct recording *recording, const struct perf_record *record,
                               const struct perf_sample_id *sample_id);
// Call after pass 1, once the recording has its events. Adds the thread state events, if there is a source for them.
void scheduler_init(struct scheduler *scheduler, const struct perf_layout *layout, const struct tracepoint *tracepoints,
                    struct recording *recording);
// Both return the number of entries that they wrote to `sched_events`.
uint32_t scheduler_decode_sample(const struct scheduler_event *event, const struct recording *recording,
                                 const struct perf_sample *sample,
                                 struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT]);
uint32_t scheduler_decode_fast_sample(const struct scheduler_event *event, const struct fast_sample *sample,
                                      struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT]);
