#include "tests/support/schedule.h"

#include "formats/recording.h"

#define COMMON_FIELDS                                                      \
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" \
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n" \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
#define SWITCH_FIELDS                                               \
    "\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;\n" \
    "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n"     \
    "\tfield:long prev_state;\toffset:32;\tsize:8;\tsigned:1;\n"    \
    "\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;\n"
#define SWITCH_PRINT                                                                                         \
    "\"%s%s\", (REC->prev_state & ((1 << 8) - 1)) ? __print_flags(REC->prev_state & ((1 << 8) - 1), \"|\", " \
    "{ 1, \"S\" }, { 2, \"D\" }, { 0x10, \"X\" }) : \"R\", REC->prev_state & (1 << 8) ? \"+\" : \"\""
#define WAKING_FIELDS "\tfield:pid_t pid;\toffset:8;\tsize:4;\tsigned:1;\n"

static uint64_t get_timestamp(struct event_context context)
{
    return START_TIME + (uint64_t)(context.ms * 1e6 + 0.5);
}

static void add_body(struct perf_data_builder *builder, uint32_t type, uint16_t misc, struct strbuf *body)
{
    strbuf_append_repeated(body, 0, -body->length % 8);
    perf_data_builder_add_raw_record(builder, type, misc, (const uint64_t *)strbuf_get_string(body), body->length / 8);
    strbuf_release(body);
}

static void add_with_sample_id(struct perf_data_builder *builder, uint32_t type, uint16_t misc,
                               struct event_context context, struct strbuf *body)
{
    strbuf_append_bytes(
        body, (uint64_t[]){PAIR(SCHEDULE_PID, context.tid), get_timestamp(context), context.cpu, FIRST_ID}, 32);
    add_body(builder, type, misc, body);
}

static void add_format(struct strbuf *data, const struct test_event *event, const char *fields,
                       const char *print_format)
{
    const char *name = strchr(event->name, ':');
    const char *text = format_string("name: %s\nID: %" PRIu64 "\nformat:\n" COMMON_FIELDS "%s\nprint fmt: %s\n",
                                     name + 1, event->config, fields, print_format);
    strbuf_append_bytes(data, event->name, (size_t)(name - event->name));
    strbuf_append_char(data, 0);
    strbuf_append_u32(data, 1);
    strbuf_append_u64(data, strlen(text));
    strbuf_append(data, text);
}

void schedule_add_formats(struct perf_data_builder *builder, const char *fields, const char *print_format)
{
    static const char head[] = "\x17\x08\x44tracing0.6\0\0\x08\0\x10\0\0header_page\0\0\0\0\0\0\0\0\0"
                               "header_event\0\0\0\0\0\0\0\0\0";
    SCOPED_STRBUF(data);
    struct strbuf body = {};
    strbuf_append_bytes(&data, head, sizeof head - 1);
    strbuf_append_u32(&data, 0);
    strbuf_append_u32(&data, 3);
    add_format(&data, &builder->events[SWITCH_EVENT_INDEX], SWITCH_FIELDS, SWITCH_PRINT);
    add_format(&data, &builder->events[WAKING_EVENT_INDEX], WAKING_FIELDS, "\"%d\", REC->pid");
    add_format(&data, &builder->events[OTHER_EVENT_INDEX], fields, print_format);
    strbuf_append_u32(&body, (uint32_t)data.length);
    strbuf_append_bytes(&body, data.bytes, data.length);
    add_body(builder, RECORD_TRACING_DATA, 0, &body);
}

void schedule_add_task_record(struct perf_data_builder *builder, uint32_t type, struct event_context context,
                              const char *name)
{
    struct strbuf body = {};
    if (type == RECORD_COMM) {
        strbuf_append_u64(&body, PAIR(SCHEDULE_PID, context.tid));
        strbuf_append_bytes(&body, name, strlen(name));
        strbuf_append_repeated(&body, 0, 8 - strlen(name) % 8);
    } else if (type == RECORD_LOST) {
        strbuf_append_bytes(&body, (uint64_t[]){FIRST_ID, 2}, 16);
    } else {
        strbuf_append_bytes(
            &body,
            (uint64_t[]){PAIR(SCHEDULE_PID, SCHEDULE_PID), PAIR(context.tid, SCHEDULE_PID), get_timestamp(context)},
            24);
    }
    add_with_sample_id(builder, type, type == RECORD_COMM && context.tid == SCHEDULE_PID ? MISC_COMM_EXEC : 0, context,
                       &body);
}

void schedule_add_switch_in(struct perf_data_builder *builder, struct event_context context)
{
    add_with_sample_id(builder, RECORD_SWITCH, 0, context, &(struct strbuf){});
}

void schedule_add_switch_out(struct perf_data_builder *builder, struct event_context context, bool is_preempted)
{
    add_with_sample_id(builder, RECORD_SWITCH, MISC_SWITCH_OUT | (is_preempted ? MISC_SWITCH_PREEMPTED : 0), context,
                       &(struct strbuf){});
}

void schedule_add_clock_sample(struct perf_data_builder *builder, struct event_context context)
{
    SAMPLE(builder, .pid = SCHEDULE_PID, .tid = context.tid, .cpu = context.cpu, .ip = context.stack[0],
           .callers = context.stack + 1, .time = get_timestamp(context) - START_TIME);
}

// Its leaf is in the kernel.
static void add_sample(struct perf_data_builder *builder, uint32_t event, struct event_context context, uint8_t flags,
                       const void *payload, size_t size)
{
    struct strbuf body = {};
    size_t depth = 0, kernel_depth = 0, padding = -(size + 4) % 8;
    while (context.stack && context.stack[depth])
        depth++;
    while (context.kernel_stack && context.kernel_stack[kernel_depth])
        kernel_depth++;
    uint64_t head[] = {FIRST_ID + event,
                       KERNEL_ADDRESS,
                       PAIR(SCHEDULE_PID, context.tid),
                       get_timestamp(context),
                       context.cpu,
                       1,
                       kernel_depth + depth + 3,
                       CALLCHAIN_CONTEXT_KERNEL,
                       KERNEL_ADDRESS};
    strbuf_append_bytes(&body, head, sizeof head);
    for (size_t i = 0; i < kernel_depth; i++)
        strbuf_append_u64(&body, context.kernel_stack[i]);
    strbuf_append_u64(&body, CALLCHAIN_CONTEXT_USER);
    for (size_t i = 0; i < depth; i++)
        strbuf_append_u64(&body, context.stack[i]);
    strbuf_append_u32(&body, (uint32_t)(8 + size + padding));
    strbuf_append_u32(&body, event | (uint32_t)(flags | context.common_flags) << 16);
    strbuf_append_u32(&body, context.global_tid ? context.global_tid : context.tid);
    strbuf_append_bytes(&body, payload, size);
    add_body(builder, RECORD_SAMPLE, MISC_KERNEL, &body);
}

void schedule_add_sched_switch(struct perf_data_builder *builder, struct event_context context, uint64_t state,
                               uint32_t next_tid)
{
    uint64_t payload[] = {0, 0, context.global_tid ? context.global_tid : context.tid, state, 0, 0, next_tid};
    add_sample(builder, SWITCH_EVENT_INDEX, context, 0, payload, sizeof payload);
}

void schedule_add_sched_waking(struct perf_data_builder *builder, struct event_context context, uint32_t woken_tid,
                               bool is_interrupt)
{
    add_sample(builder, WAKING_EVENT_INDEX, context, is_interrupt ? 0x08 : 0, &woken_tid, sizeof woken_tid);
}

void schedule_add_tracepoint(struct perf_data_builder *builder, struct event_context context, const void *payload,
                             size_t size)
{
    add_sample(builder, OTHER_EVENT_INDEX, context, 0, payload, size);
}
