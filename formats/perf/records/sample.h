// The fields of a SAMPLE record. Cursors point into the record.
#pragma once

#include "base/os/file.h"
#include "formats/perf/records/layout.h"

struct perf_sample {
    uint64_t ip, time, id, period, data_address;
    int32_t pid, tid, cpu;
    uint32_t cpu_padding;
    bool is_wait; // An off-CPU sample. It is in user space regardless of its header.
    // The remaining members are set only if the event has fields beyond SAMPLE_HEAD_FIELDS.
    struct cursor counters; // Entries of perf_get_counter_size bytes, each starting with its value.
    struct cursor callchain, raw_data, branches, registers, stack;
    struct cursor trailing_fields; // From the physical address on.
    uint64_t register_abi, stack_capacity;
    uint64_t weight, data_source; // Only where the event has them.
};

enum sample_decode_status {
    DECODE_FAILED,        // The leading fields are incomplete.
    DECODE_SIZE_MISMATCH, // The leading fields are valid, but the size does not match the event's sample_type.
    DECODE_EXACT,
};

// Takes a pointer and size, since a cursor argument would force the caller's cursor into memory for every sample.
enum sample_decode_status perf_sample_decode_tail(const struct perf_event *event, const uint8_t *tail, size_t size,
                                                  bool is_byte_swapped, struct perf_sample *sample);
// off_cpu.c. Replaces the placeholder fields of a `perf record --off-cpu` sample with the actual values.
void perf_sample_decode_off_cpu(const struct perf_event *event, struct perf_sample *sample);
size_t perf_get_counter_size(const struct perf_event *event);
uint64_t perf_get_counter_id(const struct perf_event *event, struct cursor counter);
// A stricter check of the field values, for records adjacent to corruption.
bool perf_sample_is_plausible(const struct perf_event *event, const struct perf_sample *sample);

static inline bool perf_task_id_is_valid(int32_t id)
{
    return id >= -1 && id <= PID_LIMIT;
}

static inline bool perf_sample_has_tail(const struct perf_event *event)
{
    return event->sample_type & ~(uint64_t)SAMPLE_HEAD_FIELDS;
}

// For samples without SAMPLE_PERIOD. The kernel converts a clock's frequency to a fixed period; other events' periods
// vary.
static inline uint64_t perf_get_implied_period(const struct perf_event *event)
{
    if (!perf_event_has_flag(event, ATTR_FREQUENCY) || !event->period)
        return MAX(event->period, 1);
    return perf_event_is_clock(event) ? MAX(NANOSECONDS_PER_SECOND / event->period, 1) : 1;
}

HOT_INLINE void perf_sample_decode_head(const struct perf_event *event, uint64_t fields, struct cursor *body,
                                        struct perf_sample *sample)
{
    sample->id = fields & SAMPLE_IDENTIFIER ? cursor_read_u64(body) : 0;
    sample->ip = fields & SAMPLE_IP ? cursor_read_u64(body) : 0;
    sample->pid = fields & SAMPLE_TID ? (int32_t)cursor_read_u32(body) : -1;
    sample->tid = fields & SAMPLE_TID ? (int32_t)cursor_read_u32(body) : -1;
    sample->time = fields & SAMPLE_TIME ? cursor_read_u64(body) : 0;
    sample->data_address = fields & SAMPLE_ADDR ? cursor_read_u64(body) : 0;
    if (fields & SAMPLE_ID)
        sample->id = cursor_read_u64(body);
    if (fields & SAMPLE_STREAM_ID)
        cursor_skip(body, 8);
    sample->cpu = fields & SAMPLE_CPU ? (int32_t)cursor_read_u32(body) : -1;
    sample->cpu_padding = fields & SAMPLE_CPU ? cursor_read_u32(body) : 0;
    sample->period = fields & SAMPLE_PERIOD ? cursor_read_u64(body) : perf_get_implied_period(event);
}

// Inline because both passes run it for every sample. For perf's default fields, the compiler drops every branch.
HOT_INLINE enum sample_decode_status perf_sample_decode(const struct perf_event *event, struct cursor body,
                                                        struct perf_sample *sample)
{
    constexpr int DEFAULT_FIELDS = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_PERIOD;
    constexpr int DEFAULT_SIZE = 32;
    if ((event->sample_type & SAMPLE_HEAD_FIELDS) == DEFAULT_FIELDS && !body.is_swapped &&
        cursor_get_remaining(&body) >= DEFAULT_SIZE) {
        struct cursor head = {body.next, body.next + DEFAULT_SIZE, false, false};
        perf_sample_decode_head(event, DEFAULT_FIELDS, &head, sample);
        body.next += DEFAULT_SIZE;
    } else {
        perf_sample_decode_head(event, event->sample_type, &body, sample);
    }
    if (body.overrun)
        return DECODE_FAILED;
    enum sample_decode_status decode_status = cursor_get_remaining(&body) ? DECODE_SIZE_MISMATCH : DECODE_EXACT;
    if (perf_sample_has_tail(event))
        decode_status = perf_sample_decode_tail(event, body.next, cursor_get_remaining(&body), body.is_swapped, sample);
    sample->is_wait = false;
    if (perf_event_is_software(event, SOFTWARE_BPF_OUTPUT))
        perf_sample_decode_off_cpu(event, sample);
    return decode_status;
}
