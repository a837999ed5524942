// Fast-path decoders for the common case: samples in native byte order with an ip, a tid and a timestamp, and at most a
// callchain and raw data after the leading fields; and per-thread switch records. Both passes use them. A record that
// they reject goes to the general decoder, which gives the same result for the records that they accept.
#pragma once

#include "formats/perf/records/sample.h"

// Each record's offset depends on the previous record's size, so the CPU cannot load ahead without a prefetch.
constexpr int PREFETCH_DISTANCE = 1024;

struct fast_sample {
    uint64_t id, ip, time, period;
    int32_t pid, tid, cpu;
    uint32_t event;
    uint16_t misc;
    size_t size; // Of the record.
    const uint8_t *callchain, *payload;
    size_t depth, payload_size;
};

// The cached sample_type layout of one event.
struct fast_sample_layout {
    uint32_t event;
    uint64_t fields, implied_period;
    size_t min_size; // SIZE_MAX if the fast path does not support the event.
};

#define NO_FAST_SAMPLE_LAYOUT ((struct fast_sample_layout){.event = NO_ID, .min_size = SIZE_MAX})

static inline struct fast_sample_layout make_fast_sample_layout(const struct perf_layout *layout, uint32_t index)
{
    constexpr int REQUIRED_FIELDS = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME;
    constexpr int ALLOWED_FIELDS = SAMPLE_ID_ALL_FIELDS | SAMPLE_IP | SAMPLE_PERIOD | SAMPLE_CALLCHAIN | SAMPLE_RAW;
    if (index == NO_ID)
        return NO_FAST_SAMPLE_LAYOUT;
    const struct perf_event *event = &layout->events.items[index];
    uint64_t fields = event->sample_type;
    bool is_supported = (fields & REQUIRED_FIELDS) == REQUIRED_FIELDS && !(fields & ~(uint64_t)ALLOWED_FIELDS) &&
                        !layout->is_byte_swapped && !perf_event_is_software(event, SOFTWARE_BPF_OUTPUT);
    size_t min_size = RECORD_HEADER_SIZE + perf_get_fields_size(fields & ~(uint64_t)SAMPLE_RAW);
    return (struct fast_sample_layout){index, fields, perf_get_implied_period(event),
                                       is_supported ? min_size : SIZE_MAX};
}

// These take a raw pointer, since the compiler would keep a cursor in memory.
HOT_INLINE uint64_t read_native_u64(const uint8_t **next)
{
    uint64_t word;
    memcpy(&word, *next, sizeof word);
    *next += sizeof word;
    return word;
}

HOT_INLINE uint32_t read_native_u32(const uint8_t **next)
{
    uint32_t value;
    memcpy(&value, *next, sizeof value);
    *next += sizeof value;
    return value;
}

// Returns false unless a complete record of `type` starts at `*next`.
HOT_INLINE bool read_native_header(const uint8_t **next, const uint8_t *limit, uint32_t type, uint16_t *misc,
                                   size_t *size)
{
    size_t remaining_size = (size_t)(limit - *next);
    __builtin_prefetch(*next + MIN(remaining_size, PREFETCH_DISTANCE));
    if (remaining_size < RECORD_HEADER_SIZE || read_native_u32(next) != type)
        return false;
    uint32_t misc_and_size = read_native_u32(next);
    *misc = (uint16_t)(HOST_IS_BIG_ENDIAN ? misc_and_size >> 16 : misc_and_size);
    *size = (uint16_t)(HOST_IS_BIG_ENDIAN ? misc_and_size : misc_and_size >> 16);
    return *size >= RECORD_HEADER_SIZE && *size <= remaining_size;
}

// Returns false unless a complete, supported sample of the right size starts at `next`. `cached_layout` is for the
// previous sample's event, and is updated.
HOT_INLINE bool fast_sample_decode(struct perf_layout *layout, struct fast_sample_layout *cached_layout,
                                   const uint8_t *next, const uint8_t *limit, struct fast_sample *sample)
{
    if (!read_native_header(&next, limit, RECORD_SAMPLE, &sample->misc, &sample->size))
        return false;
    const uint8_t *end = next + sample->size - RECORD_HEADER_SIZE;
    sample->event =
        layout->events.count == 1 ? 0 : perf_layout_get_sample_event(layout, (struct cursor){next, end, false, false});
    if (sample->event != cached_layout->event)
        *cached_layout = make_fast_sample_layout(layout, sample->event);
    if (sample->size < cached_layout->min_size)
        return false;

    sample->id = cached_layout->fields & SAMPLE_IDENTIFIER ? read_native_u64(&next) : 0;
    sample->ip = read_native_u64(&next);
    sample->pid = (int32_t)read_native_u32(&next);
    sample->tid = (int32_t)read_native_u32(&next);
    sample->time = read_native_u64(&next);
    sample->cpu = -1;
    if (cached_layout->fields & (SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU)) {
        if (cached_layout->fields & SAMPLE_ID)
            sample->id = read_native_u64(&next);
        if (cached_layout->fields & SAMPLE_STREAM_ID)
            read_native_u64(&next);
        if (cached_layout->fields & SAMPLE_CPU) {
            sample->cpu = (int32_t)read_native_u32(&next);
            read_native_u32(&next);
        }
    }
    sample->period = cached_layout->fields & SAMPLE_PERIOD ? read_native_u64(&next) : cached_layout->implied_period;
    uint64_t depth = cached_layout->fields & SAMPLE_CALLCHAIN ? read_native_u64(&next) : 0;
    sample->callchain = next;
    sample->depth = (size_t)depth;
    if (depth > RECORD_SIZE_LIMIT || depth * 8 > (size_t)(end - next))
        return false;
    next += depth * 8;
    sample->payload_size = 0;
    if (cached_layout->fields & SAMPLE_RAW) {
        if ((size_t)(end - next) < sizeof(uint32_t))
            return false;
        sample->payload_size = read_native_u32(&next);
    }
    sample->payload = next;
    return sample->payload_size == (size_t)(end - next);
}

struct fast_switch {
    struct perf_sample_id sample_id;
    uint16_t misc;
    size_t size; // Of the record.
};

// The cached layout of switch records with one size and one event id.
struct fast_switch_layout {
    uint64_t id;
    size_t size, id_offset, cpu_offset; // `size` is 0 if unset; an offset is 0 if the field is absent.
};

static inline struct fast_switch_layout make_fast_switch_layout(struct perf_layout *layout, const uint8_t *start,
                                                                size_t size)
{
    if (layout->is_byte_swapped || !layout->events.count ||
        !perf_event_has_flag(&layout->events.items[0], ATTR_SAMPLE_ID_ALL))
        return (struct fast_switch_layout){};
    struct cursor body = cursor_create(start + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE, false);
    size_t id_from_end = perf_layout_get_id_offset_from_end(layout);
    uint64_t fields = perf_layout_get_sample_id_fields(layout, body);
    if (!(fields & SAMPLE_TID) || !(fields & SAMPLE_TIME) ||
        perf_get_fields_size(fields) != cursor_get_remaining(&body) || id_from_end > cursor_get_remaining(&body))
        return (struct fast_switch_layout){};
    size_t size_before_cpu = perf_get_fields_size(fields & ~(uint64_t)(SAMPLE_CPU | SAMPLE_IDENTIFIER));
    return (struct fast_switch_layout){.id = cursor_read_u64_at(body, cursor_get_remaining(&body) - id_from_end),
                                       .size = size,
                                       .id_offset = id_from_end ? size - id_from_end : 0,
                                       .cpu_offset = fields & SAMPLE_CPU ? RECORD_HEADER_SIZE + size_before_cpu : 0};
}

HOT_INLINE uint64_t load_native_u64(const uint8_t *next)
{
    return read_native_u64(&next);
}

// Returns false unless a complete per-thread switch record with a tid and a timestamp starts at `start`.
// `cached_layout` is for the previous switch, and is updated.
HOT_INLINE bool fast_switch_decode(struct perf_layout *layout, struct fast_switch_layout *cached_layout,
                                   const uint8_t *start, const uint8_t *limit, struct fast_switch *decoded_switch)
{
    const uint8_t *next = start;
    if (!read_native_header(&next, limit, RECORD_SWITCH, &decoded_switch->misc, &decoded_switch->size))
        return false;
    if (decoded_switch->size != cached_layout->size ||
        (cached_layout->id_offset && load_native_u64(start + cached_layout->id_offset) != cached_layout->id))
        *cached_layout = make_fast_switch_layout(layout, start, decoded_switch->size);
    if (!cached_layout->size)
        return false;
    decoded_switch->sample_id.pid = (int32_t)read_native_u32(&next);
    decoded_switch->sample_id.tid = (int32_t)read_native_u32(&next);
    decoded_switch->sample_id.time = read_native_u64(&next);
    next = start + cached_layout->cpu_offset;
    decoded_switch->sample_id.cpu = cached_layout->cpu_offset ? (int32_t)read_native_u32(&next) : -1;
    return true;
}
