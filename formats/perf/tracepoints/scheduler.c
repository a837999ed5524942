#include "formats/perf/tracepoints/scheduler.h"

enum { PREVIOUS_TID, PREVIOUS_STATE, NEXT_TID };
enum { WOKEN_TID, TRACE_FLAGS, TARGET_CPU };
enum { FUTEX_ADDRESS, FUTEX_OPERATION };
constexpr int IN_HARD_INTERRUPT = 0x08;
constexpr int IN_SOFT_INTERRUPT = 0x10;
constexpr int IN_NMI = 0x40;

// If two tracepoints have the same role, the first is used.
static const struct tracepoint_descriptor {
    const char *name;
    enum scheduler_role role;
    const char *fields[SCHEDULER_FIELD_LIMIT];
} tracepoint_descriptors[] = {
    {"sched:sched_switch", SCHED_ROLE_SWITCH, {"prev_pid", "prev_state", "next_pid"}},
    {"sched:sched_waking", SCHED_ROLE_WAKING, {"pid", "common_flags"}},
    {"sched:sched_wakeup", SCHED_ROLE_WAKING, {"pid", "common_flags"}},
    {"syscalls:sys_enter_futex", SCHED_ROLE_FUTEX_ENTRY, {"uaddr", "op"}},
    {"syscalls:sys_exit_futex", SCHED_ROLE_FUTEX_EXIT},
};

void scheduler_add_task_record(struct recording *recording, const struct perf_record *record,
                               const struct perf_sample_id *sample_id)
{
    struct raw_sched_event sched_event = {
        .time = sample_id->time,
        .pid = (int32_t)cursor_read_u32_at(record->body, 0),
        .tid = (int32_t)cursor_read_u32_at(record->body, record->type == RECORD_COMM ? 4 : 8),
        .cpu = sample_id->cpu,
        .kind = record->type == RECORD_FORK ? SCHED_THREAD_START : SCHED_THREAD_EXIT};
    if (record->type == RECORD_COMM)
        sched_event.kind = SCHED_EXEC;
    if (sched_event.time)
        sched_event_log_add_event(&recording->sched_events, &sched_event, NO_ID, NO_ID);
}

static bool has_sched_role(const struct scheduler *scheduler, size_t count, enum scheduler_role role)
{
    for (size_t i = 0; i < count; i++)
        if (scheduler->events[i].role == role)
            return true;
    return false;
}

static void match_tracepoint(const struct tracepoint_descriptor *descriptor, const struct tracepoint *tracepoint,
                             struct scheduler_event *event)
{
    if (!tracepoint->name || !string_equals(tracepoint->name, descriptor->name))
        return;
    for (size_t i = 0; i < SCHEDULER_FIELD_LIMIT && descriptor->fields[i]; i++)
        if (!(event->fields[i] = payload_find_field(&tracepoint->fields, descriptor->fields[i])) ||
            event->fields[i]->form == VALUE_TEXT)
            return;
    event->role = descriptor->role;
    event->may_be_deferred = string_equals(descriptor->name, "sched:sched_wakeup");
    const struct payload_field *target_cpu =
        event->may_be_deferred ? payload_find_field(&tracepoint->fields, "target_cpu") : nullptr;
    if (target_cpu && target_cpu->form != VALUE_TEXT)
        event->fields[TARGET_CPU] = target_cpu;
}

static enum scheduler_role infer_scheduler_role(const struct perf_event *event, const struct tracepoint *tracepoint,
                                                const char *name)
{
    if (perf_event_is_software(event, SOFTWARE_CONTEXT_SWITCHES) || string_starts_with(name, "sched:sched_switch"))
        return SCHED_ROLE_SWITCH_OUT_SAMPLE;
    if (perf_event_is_software(event, SOFTWARE_BPF_OUTPUT))
        return !event->name || string_starts_with(name, "offcpu-time") ? SCHED_ROLE_OFF_CPU : SCHED_ROLE_NONE;
    return event->type == TYPE_TRACEPOINT && !tracepoint->name && !event->name ? SCHED_ROLE_UNKNOWN_TRACEPOINT
                                                                               : SCHED_ROLE_NONE;
}

static void assign_event_roles(struct scheduler *scheduler, const struct perf_layout *layout,
                               const struct tracepoint *tracepoints, const struct recording *recording)
{
    size_t count = layout->events.count;
    scheduler->events = NEW_ARRAY(struct scheduler_event, count);
    for (const struct tracepoint_descriptor *descriptor = tracepoint_descriptors;
         descriptor < tracepoint_descriptors + COUNT_OF(tracepoint_descriptors); descriptor++)
        for (size_t i = has_sched_role(scheduler, count, descriptor->role) ? count : 0; i < count; i++)
            match_tracepoint(descriptor, &tracepoints[i], &scheduler->events[i]);
    for (size_t i = 0; i < count; i++) {
        const struct perf_event *event = &layout->events.items[i];
        scheduler->events[i].has_stack = event->sample_type & (SAMPLE_CALLCHAIN | SAMPLE_STACK_USER);
        scheduler->events[i].pid_namespace =
            scheduler->pid_namespace.mappings.count ? &scheduler->pid_namespace : nullptr;
        scheduler->events[i].has_payload = event->sample_type & SAMPLE_RAW;
        if (!scheduler->events[i].role)
            scheduler->events[i].role = infer_scheduler_role(event, &tracepoints[i], recording->events.items[i].name);
    }
}

// Before Linux 4.17, a switch record does not distinguish a preemption from a wait.
static void check_preemption_support(const struct scheduler *scheduler, struct recording *recording)
{
    char *version_suffix = "";
    long major = recording->kernel_release ? strtol(recording->kernel_release, &version_suffix, 10) : 0;
    long minor = *version_suffix == '.' ? strtol(version_suffix + 1, nullptr, 10) : 0;
    if (scheduler->switches.preemption_count || !major || major * 100 + minor >= 417)
        return;
    recording->capabilities.hides_preemptions = true;
    diagnostics_add(&recording->diagnostics, DIAGNOSTIC_WAITS_INEXACT, recording->name, 1,
                    "The switch records of Linux %ld.%ld do not tell a preemption from a wait, so both count as waits "
                    "unless sched:sched_switch was recorded too",
                    major, minor);
}

static void use_samples_as_switches(struct scheduler *scheduler, size_t count, struct recording *recording)
{
    for (struct scheduler_event *event = scheduler->events; event < scheduler->events + count; event++)
        event->role = event->role == SCHED_ROLE_SWITCH_OUT_SAMPLE || event->role == SCHED_ROLE_SWITCH
                          ? SCHED_ROLE_RUNNING_THEN_OUT
                          : SCHED_ROLE_RUNNING_SAMPLE;
    diagnostics_add(&recording->diagnostics, DIAGNOSTIC_WAITS_INEXACT, recording->name, 1,
                    "There are no switch records, so each wait lasts until its thread's next sample, and includes "
                    "some running");
}

static enum state_source select_state_source(struct scheduler *scheduler, const struct perf_layout *layout,
                                             struct recording *recording)
{
    size_t count = layout->events.count;
    ARRAY_EACH(event, &layout->events)
        scheduler->has_context_switch_flag |= perf_event_has_flag(event, ATTR_CONTEXT_SWITCH);
    if (!recording->last_time)
        return STATES_NONE;
    if (scheduler->switches.total_count || scheduler->has_context_switch_flag) {
        for (struct scheduler_event *event = scheduler->events; event < scheduler->events + count; event++)
            event->role = event->role == SCHED_ROLE_SWITCH ? SCHED_ROLE_SWITCH_OUT_SAMPLE : event->role;
        check_preemption_support(scheduler, recording);
        return scheduler->switches.cpu_wide_count ? STATES_FROM_SWITCHES : STATES_FROM_ALL_SWITCHES;
    }
    if (scheduler->traces_off_cpu) {
        use_samples_as_switches(scheduler, count, recording);
        return STATES_FROM_SWITCHES;
    }
    if (has_sched_role(scheduler, count, SCHED_ROLE_OFF_CPU))
        return STATES_FROM_WAITS;
    return has_sched_role(scheduler, count, SCHED_ROLE_SWITCH) ? STATES_FROM_SWITCHES : STATES_NONE;
}

void scheduler_init(struct scheduler *scheduler, const struct perf_layout *layout, const struct tracepoint *tracepoints,
                    struct recording *recording)
{
    size_t count = layout->events.count;
    assign_event_roles(scheduler, layout, tracepoints, recording);
    enum state_source source = select_state_source(scheduler, layout, recording);
    for (struct scheduler_event *event = scheduler->events; event < scheduler->events + count; event++)
        if (source == STATES_NONE || (source == STATES_FROM_WAITS && event->role != SCHED_ROLE_OFF_CPU))
            event->role = SCHED_ROLE_NONE;
    for (const struct scheduler_event *event = scheduler->events; event < scheduler->events + count; event++)
        if (event->role == SCHED_ROLE_WAKING)
            recording->wakeup_source = event->may_be_deferred ? WAKEUPS_FROM_SCHED_WAKEUP : WAKEUPS_FROM_SCHED_WAKING;
    recording->capabilities.has_futex_exits = has_sched_role(scheduler, count, SCHED_ROLE_FUTEX_EXIT);
    if (source != STATES_NONE)
        recording_add_state_events(recording, source);
}

// Only the lowest two bits are the same in every kernel; other states are decoded by their letter in the tracepoint
// format.
static enum wait_reason decode_task_state(const struct payload_field *field, uint64_t state)
{
    static const uint8_t reasons_by_state[] = {REASON_PREEMPTED, REASON_SLEEP, REASON_DISK};
    static const char letters[] = "RSDIPTtXZx";
    static const uint8_t reasons_by_letter[] = {REASON_PREEMPTED, REASON_SLEEP,   REASON_DISK,    REASON_IDLE,
                                                REASON_IDLE,      REASON_STOPPED, REASON_STOPPED, REASON_DEAD,
                                                REASON_DEAD,      REASON_DEAD};
    if (state < COUNT_OF(reasons_by_state))
        return reasons_by_state[state];
    SCOPED_STRBUF(name);
    const char *letter =
        enum_names_format_value(field->enum_names, state, &name) ? strchr(letters, *name.bytes) : nullptr;
    return letter ? reasons_by_letter[letter - letters] : REASON_BLOCKED;
}

HOT_INLINE enum wait_reason read_wait_reason(const struct payload_field *field, struct cursor payload)
{
    uint64_t state = field ? payload_read_number(field, &payload) : 0;
    return !field || payload.overrun ? REASON_UNKNOWN : decode_task_state(field, state);
}

// sched_switch has the running thread's id twice, as common_pid and as prev_pid. Its layout varies only in the size of
// the common header (8 bytes; more with lazy preemption or lock depth) and of prev_state, which is a long.
static bool has_sched_switch_layout(struct cursor payload)
{
    constexpr size_t COMMON_TID_OFFSET = 4;
    constexpr size_t COMM_SIZE = 16;
    constexpr size_t TASK_SIZE = COMM_SIZE + 8; // comm, pid and prio.
    for (size_t header_size = 8; header_size <= 16; header_size += 4) {
        if (cursor_read_u32_at(payload, header_size + COMM_SIZE) != cursor_read_u32_at(payload, COMMON_TID_OFFSET))
            continue;
        for (size_t long_size = 4; long_size <= 8; long_size += 4) {
            size_t size = header_size + TASK_SIZE;
            size += -size % long_size + long_size + TASK_SIZE;
            if (cursor_get_remaining(&payload) ==
                size + -(size + 4) % 8) // perf aligns the payload with its 4-byte size prefix.
                return true;
        }
    }
    return false;
}

// Reads a thread id from the payload, and returns it as the recording's samples have it.
HOT_INLINE int32_t read_tid(const struct scheduler_event *event, size_t field, struct cursor *payload, uint64_t time)
{
    int32_t tid = (int32_t)payload_read_number(event->fields[field], payload);
    return event->pid_namespace ? pid_namespace_find_local_tid(event->pid_namespace, tid, time) : tid;
}

static bool is_futex_wait_operation(uint64_t operation)
{
    constexpr int WAIT = 0;
    constexpr int LOCK_PI = 6;
    constexpr int WAIT_BITSET = 9;
    constexpr int WAIT_REQUEUE_PI = 11;
    constexpr int LOCK_PI2 = 13;
    constexpr int COMMAND_MASK = 0x7f;
    uint64_t command = operation & COMMAND_MASK;
    return command == WAIT || command == LOCK_PI || command == WAIT_BITSET || command == WAIT_REQUEUE_PI ||
           command == LOCK_PI2;
}

// After its exit, a thread's samples have no tid, and only the payload identifies the thread.
HOT_INLINE uint32_t decode_switch(const struct scheduler_event *event, struct cursor payload,
                                  struct raw_sched_event *sched_events)
{
    sched_events[0].kind = SCHED_SWITCH_OUT;
    sched_events[0].tid = read_tid(event, PREVIOUS_TID, &payload, sched_events[0].time);
    sched_events[0].reason = (uint8_t)read_wait_reason(event->fields[PREVIOUS_STATE], payload);
    sched_events[1] = (struct raw_sched_event){
        .time = sched_events[0].time, .pid = -1, .cpu = sched_events[0].cpu, .kind = SCHED_SWITCH_IN};
    sched_events[1].tid = read_tid(event, NEXT_TID, &payload, sched_events[0].time);
    return payload.overrun ? 0 : 2;
}

// The target CPU completes a deferred wakeup in an inter-processor interrupt or in its idle loop. A timer on that CPU
// looks the same. `sched_event` still has the sample's thread and CPU.
static bool is_deferred_wakeup(const struct scheduler_event *event, struct cursor payload, uint64_t flags,
                               const struct raw_sched_event *sched_event)
{
    const struct payload_field *target_cpu = event->fields[TARGET_CPU];
    bool may_be_on_target_cpu =
        !target_cpu || sched_event->cpu < 0 || (int32_t)payload_read_number(target_cpu, &payload) == sched_event->cpu;
    return may_be_on_target_cpu && ((flags & IN_HARD_INTERRUPT) || (!sched_event->tid && !(flags & IN_SOFT_INTERRUPT)));
}

HOT_INLINE uint32_t decode_wakeup(const struct scheduler_event *event, struct cursor payload,
                                  struct raw_sched_event *sched_event)
{
    uint64_t flags = payload_read_number(event->fields[TRACE_FLAGS], &payload);
    sched_event->kind = flags & (IN_HARD_INTERRUPT | IN_NMI) ? SCHED_IRQ_WAKEUP : SCHED_WAKEUP;
    if (sched_event->kind == SCHED_WAKEUP && (flags & IN_SOFT_INTERRUPT))
        sched_event->kind = event->has_stack ? SCHED_SOFTIRQ_WAKEUP : SCHED_IRQ_WAKEUP;
    if (event->may_be_deferred && is_deferred_wakeup(event, payload, flags, sched_event))
        sched_event->kind = SCHED_DEFERRED_WAKEUP;
    sched_event->pid = -1;
    sched_event->tid = read_tid(event, WOKEN_TID, &payload, sched_event->time);
    return !payload.overrun;
}

static uint32_t decode_off_cpu_sample(const struct recording *recording, const struct perf_sample *sample,
                                      struct raw_sched_event *sched_event)
{
    sched_event->has_stack = true;
    sched_event->kind = SCHED_WAIT_STACK;
    if (recording->state_source != STATES_FROM_WAITS)
        return sample->is_wait && sample->time;
    sched_event->kind = SCHED_RECORDED_WAIT;
    sched_event->value = sample->period;
    sched_event->time = sample->time ? sample->time - MIN(sample->period, sample->time - 1) : 0;
    return sample->is_wait;
}

// The caller initializes the first entry as a switch-out sample.
HOT_INLINE uint32_t decode_sched_events(const struct scheduler_event *event, struct cursor payload,
                                        struct raw_sched_event *sched_events)
{
    switch (event->role) {
    case SCHED_ROLE_SWITCH_OUT_SAMPLE:
        sched_events[0].reason = (uint8_t)read_wait_reason(event->fields[PREVIOUS_STATE], payload);
        return 1;
    case SCHED_ROLE_UNKNOWN_TRACEPOINT:
        return has_sched_switch_layout(payload);
    case SCHED_ROLE_SWITCH:
        return decode_switch(event, payload, sched_events);
    case SCHED_ROLE_WAKING:
        return decode_wakeup(event, payload, sched_events);
    case SCHED_ROLE_FUTEX_ENTRY:
        if (is_futex_wait_operation(payload_read_number(event->fields[FUTEX_OPERATION], &payload)))
            sched_events[0].value = payload_read_number(event->fields[FUTEX_ADDRESS], &payload);
        sched_events[0].kind = SCHED_FUTEX_CALL;
        return 1;
    case SCHED_ROLE_FUTEX_EXIT:
        sched_events[0].kind = SCHED_FUTEX_CALL;
        return 1;
    case SCHED_ROLE_RUNNING_SAMPLE:
    case SCHED_ROLE_RUNNING_THEN_OUT:
        sched_events[1] = sched_events[0];
        sched_events[0].kind = SCHED_ON_CPU;
        sched_events[1].kind = SCHED_SWITCH_OUT;
        return event->role == SCHED_ROLE_RUNNING_SAMPLE ? 1 : 2;
    default:
        return 0;
    }
}

uint32_t scheduler_decode_sample(const struct scheduler_event *event, const struct recording *recording,
                                 const struct perf_sample *sample,
                                 struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT])
{
    sched_events[0] = (struct raw_sched_event){
        sample->time, 0, sample->pid, sample->tid, sample->cpu, SCHED_PRE_SWITCH_OUT, REASON_UNKNOWN, event->has_stack};
    if (event->role == SCHED_ROLE_OFF_CPU)
        return decode_off_cpu_sample(recording, sample, sched_events);
    return decode_sched_events(event, event->has_payload ? sample->raw_data : cursor_create(nullptr, 0, false),
                               sched_events);
}

uint32_t scheduler_decode_fast_sample(const struct scheduler_event *event, const struct fast_sample *sample,
                                      struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT])
{
    sched_events[0] = (struct raw_sched_event){
        sample->time, 0, sample->pid, sample->tid, sample->cpu, SCHED_PRE_SWITCH_OUT, REASON_UNKNOWN, event->has_stack};
    return decode_sched_events(event, cursor_create(sample->payload, sample->payload_size, false), sched_events);
}
