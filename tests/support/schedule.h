// Adds scheduler records and tracepoint samples to a perf recording. Times are milliseconds from the start.
#pragma once

#include "tests/support/perf_data_builder.h"

constexpr int SCHEDULE_PID = 1;
// The event indexes of a builder that SCHEDULE declares.
enum { CLOCK_EVENT_INDEX, SWITCH_EVENT_INDEX, WAKING_EVENT_INDEX, OTHER_EVENT_INDEX };
constexpr int STATE_R = 0;
constexpr int STATE_S = 1;
constexpr int STATE_D = 2;
constexpr int STATE_X = 16;
constexpr int STATE_R_PLUS = 256;

#define TRACEPOINT(id, title) {TYPE_TRACEPOINT, id, .extra_fields = SAMPLE_RAW, .name = title}
#define SCHEDULE(builder, other, ...)                                                  \
    PERF_DATA_BUILDER(builder, .event_count = 4,                                       \
                      .events = {{TYPE_SOFTWARE, .name = "cpu-clock"},                 \
                                 TRACEPOINT(SWITCH_EVENT_INDEX, "sched:sched_switch"), \
                                 TRACEPOINT(WAKING_EVENT_INDEX, "sched:sched_waking"), \
                                 TRACEPOINT(OTHER_EVENT_INDEX, other)},                \
                      __VA_ARGS__)

struct event_context {
    double ms;
    uint32_t tid, cpu;
    const uint64_t *stack;        // Leaf first, zero-terminated.
    const uint64_t *kernel_stack; // Likewise, for a tracepoint: the callers of its leaf at KERNEL_ADDRESS.
    uint32_t global_tid;          // The thread's id in tracepoint payloads; defaults to `tid` if 0.
    uint8_t common_flags;
};

#define AT(...) ((struct event_context){__VA_ARGS__})

// Adds the formats of sched_switch, sched_waking, and the fourth event, which has `fields` and `print_format`.
void schedule_add_formats(struct perf_data_builder *builder, const char *fields, const char *print_format);
// Adds a FORK, EXIT or LOST record or, with `name`, the COMM record of an exec.
void schedule_add_task_record(struct perf_data_builder *builder, uint32_t type, struct event_context context,
                              const char *name);
void schedule_add_switch_in(struct perf_data_builder *builder, struct event_context context);
void schedule_add_switch_out(struct perf_data_builder *builder, struct event_context context, bool is_preempted);
void schedule_add_clock_sample(struct perf_data_builder *builder, struct event_context context);
void schedule_add_sched_switch(struct perf_data_builder *builder, struct event_context context, uint64_t state,
                               uint32_t next_tid);
void schedule_add_sched_waking(struct perf_data_builder *builder, struct event_context context, uint32_t woken_tid,
                               bool is_interrupt);
// A sample of the fourth event. The payload follows the common fields.
void schedule_add_tracepoint(struct perf_data_builder *builder, struct event_context context, const void *payload,
                             size_t size);
