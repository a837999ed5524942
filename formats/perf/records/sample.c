#include "formats/perf/records/sample.h"

constexpr int BRANCH_ENTRY_SIZE = 24;
constexpr uint64_t PLAUSIBLE_PERIOD_LIMIT = (uint64_t)1 << 40;

HOT_INLINE struct cursor read_items(struct cursor *body, uint64_t count, size_t item_size)
{
    return cursor_read_slice(body, count > RECORD_SIZE_LIMIT ? UINT64_MAX : count * item_size);
}

size_t perf_get_counter_size(const struct perf_event *event)
{
    uint64_t time_fields = event->read_format & READ_GROUP ? 0 : READ_ENABLED | READ_RUNNING;
    return 8 + perf_get_fields_size(event->read_format & (READ_ID | READ_LOST | time_fields));
}

uint64_t perf_get_counter_id(const struct perf_event *event, struct cursor counter)
{
    return cursor_read_u64_at(counter, perf_get_counter_size(event) - (event->read_format & READ_LOST ? 16 : 8));
}

HOT_INLINE struct cursor read_counters(const struct perf_event *event, struct cursor *body)
{
    uint64_t count = 1;
    if (event->read_format & READ_GROUP) {
        count = cursor_read_u64(body);
        cursor_skip(body, perf_get_fields_size(event->read_format & (READ_ENABLED | READ_RUNNING)));
    }
    return read_items(body, count, perf_get_counter_size(event));
}

HOT_INLINE struct cursor read_branches(const struct perf_event *event, bool has_counters, struct cursor *body)
{
    uint64_t count = cursor_read_u64(body);
    if (event->branch_flags & BRANCH_HW_INDEX)
        cursor_skip(body, 8);
    struct cursor branches = read_items(body, count, BRANCH_ENTRY_SIZE);
    if (has_counters)
        read_items(body, count, 8);
    return branches;
}

HOT_INLINE void read_user_stack(struct cursor *body, struct perf_sample *sample)
{
    if (!(sample->stack_capacity = cursor_read_u64(body)))
        return;
    struct cursor stack = cursor_read_slice(body, sample->stack_capacity);
    uint64_t used_size = cursor_read_u64(body);
    sample->stack = cursor_read_slice(&stack, MIN(used_size, cursor_get_remaining(&stack)));
}

HOT_INLINE enum sample_decode_status decode_tail(const struct perf_event *event, bool has_branch_counters,
                                                 struct cursor body, struct perf_sample *sample)
{
    uint64_t fields = event->sample_type;
    // Copying one member to the next would cause a store-forwarding stall.
    const struct cursor empty_cursor = {body.next, body.next, false, false};
    sample->counters = empty_cursor;
    sample->callchain = empty_cursor;
    sample->raw_data = empty_cursor;
    sample->branches = empty_cursor;
    sample->registers = empty_cursor;
    sample->stack = empty_cursor;
    sample->register_abi = sample->stack_capacity = 0;
    if (fields & SAMPLE_READ)
        sample->counters = read_counters(event, &body);
    if (fields & SAMPLE_CALLCHAIN)
        sample->callchain = read_items(&body, cursor_read_u64(&body), 8);
    if (fields & SAMPLE_RAW)
        sample->raw_data = cursor_read_slice(&body, cursor_read_u32(&body));
    if (fields & SAMPLE_BRANCH_STACK)
        sample->branches = read_branches(event, has_branch_counters, &body);
    if ((fields & SAMPLE_REGS_USER) && (sample->register_abi = cursor_read_u64(&body)))
        sample->registers = cursor_read_slice(&body, perf_get_fields_size(event->user_registers));
    if (fields & SAMPLE_STACK_USER)
        read_user_stack(&body, sample);
    if (fields >= SAMPLE_WEIGHT) {
        if (fields & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
            sample->weight = cursor_read_u64(&body);
        if (fields & SAMPLE_DATA_SRC)
            sample->data_source = cursor_read_u64(&body);
        if (fields & SAMPLE_TRANSACTION)
            cursor_skip(&body, 8);
        if ((fields & SAMPLE_REGS_INTR) && cursor_read_u64(&body))
            cursor_skip(&body, perf_get_fields_size(event->interrupt_registers));
        sample->trailing_fields =
            cursor_read_slice(&body, perf_get_fields_size(fields & (SAMPLE_PHYS_ADDR | SAMPLE_CGROUP |
                                                                    SAMPLE_DATA_PAGE_SIZE | SAMPLE_CODE_PAGE_SIZE)));
        if (fields & SAMPLE_AUX)
            cursor_skip(&body, cursor_read_u64(&body));
    }
    return body.overrun || cursor_get_remaining(&body) ? DECODE_SIZE_MISMATCH : DECODE_EXACT;
}

enum sample_decode_status perf_sample_decode_tail(const struct perf_event *event, const uint8_t *tail, size_t size,
                                                  bool is_byte_swapped, struct perf_sample *sample)
{
    struct cursor body = cursor_create(tail, size, is_byte_swapped);
    if (event->may_have_branch_counters && decode_tail(event, true, body, sample) == DECODE_EXACT)
        return DECODE_EXACT;
    return decode_tail(event, false, body, sample);
}

bool perf_sample_is_plausible(const struct perf_event *event, const struct perf_sample *sample)
{
    bool is_time_missing = (event->sample_type & SAMPLE_TIME) && !sample->time && !sample->is_wait;
    bool has_implausible_period = !sample->period || (sample->period > PLAUSIBLE_PERIOD_LIMIT && !sample->is_wait);
    if (is_time_missing || has_implausible_period || sample->cpu_padding || (sample->pid == 0) != (sample->tid == 0))
        return false;
    // A callchain with a bad frame is normal; one without a leading context marker is random data.
    if (perf_sample_has_tail(event) && cursor_get_remaining(&sample->callchain)) {
        uint64_t first = cursor_read_u64_at(sample->callchain, 0);
        return first >= CALLCHAIN_CONTEXT_MIN || first == sample->ip;
    }
    return true;
}
