#include "formats/vtune/trace/record.h"

enum {
    KNOWN_FIELDS = TRACE_HAS_EVENT | TRACE_HAS_TID | TRACE_HAS_CPU | TRACE_HAS_STACK_BASE | TRACE_HAS_TICKS |
                   TRACE_HAS_CLOCK | TRACE_HAS_CPU_TIME | TRACE_HAS_IP | TRACE_HAS_FORK | TRACE_HAS_PAYLOAD |
                   TRACE_HAS_LONG_PAYLOAD | TRACE_HAS_CALL | TRACE_IS_RECORD | TRACE_HAS_LISTS,
    CALL_FORM_WITH_ID = 8,
    CALL_FORM_ENTRY = 10,
    CALL_ID_OFFSET = 12,
    CALL_ARGUMENTS_OFFSET = 16,
};

static uint32_t read_optional_u32(struct cursor *bytes, uint32_t is_present)
{
    return is_present ? cursor_read_u32(bytes) : 0;
}

static uint64_t read_optional_u64(struct cursor *bytes, uint32_t is_present)
{
    return is_present ? cursor_read_u64(bytes) : 0;
}

// If `is_list` is set, the field pairs a tick count with a UTC time.
static void read_clock(struct cursor *bytes, bool is_list, struct trace_record *record)
{
    uint64_t count = is_list ? cursor_read_u8(bytes) : 1;
    struct cursor values = cursor_read_slice(bytes, count * sizeof(uint64_t));
    record->clock_ticks = cursor_read_u64(&values);
    record->clock_utc_100ns = cursor_read_u64(&values);
}

// Reads a length that includes the header, a type, and the data. Returns false if the length is less than the header
// size.
static bool read_typed_field(struct cursor *bytes, size_t length_size, int32_t *type, struct cursor *data)
{
    uint64_t length = length_size == sizeof(uint32_t) ? cursor_read_u32(bytes) : cursor_read_u16(bytes);
    size_t header_size = length_size + sizeof(uint16_t);
    if (length < header_size)
        return bytes->overrun;
    *type = cursor_read_u16(bytes);
    *data = cursor_read_slice(bytes, length - header_size);
    return true;
}

static bool read_call(struct cursor *bytes, struct trace_record *record)
{
    int32_t form = 0;
    struct cursor data;
    if (!read_typed_field(bytes, sizeof(uint16_t), &form, &data))
        return false;
    if (form == CALL_FORM_WITH_ID) {
        record->call = cursor_read_u32_at(data, CALL_ID_OFFSET);
        record->arguments = cursor_seek(data, CALL_ARGUMENTS_OFFSET);
    } else if (form == CALL_FORM_ENTRY) {
        record->arguments = data;
    }
    return true;
}

enum trace_parse_status trace_record_parse(struct cursor *bytes, struct trace_record *record)
{
    struct cursor remaining_bytes = *bytes;
    uint32_t mask = cursor_read_u32(&remaining_bytes);
    *record = (struct trace_record){.mask = mask, .payload_type = TRACE_NO_PAYLOAD};
    if (remaining_bytes.overrun)
        return TRACE_INCOMPLETE;
    if (!(mask & TRACE_IS_RECORD))
        return TRACE_INVALID_RECORD;
    uint32_t lists = read_optional_u32(&remaining_bytes, mask & TRACE_HAS_LISTS);
    if ((mask & ~(uint32_t)KNOWN_FIELDS) || (lists & ~(uint32_t)TRACE_HAS_CLOCK))
        return TRACE_UNKNOWN_FIELD;
    record->event = read_optional_u32(&remaining_bytes, mask & TRACE_HAS_EVENT);
    record->tid = read_optional_u32(&remaining_bytes, mask & TRACE_HAS_TID);
    read_optional_u32(&remaining_bytes, mask & TRACE_HAS_CPU); // Samples always have 0 here.
    read_optional_u64(&remaining_bytes, mask & TRACE_HAS_STACK_BASE);
    record->ticks = read_optional_u64(&remaining_bytes, mask & TRACE_HAS_TICKS);
    if (mask & TRACE_HAS_CLOCK)
        read_clock(&remaining_bytes, lists, record);
    record->cpu_time_100ns = read_optional_u64(&remaining_bytes, mask & TRACE_HAS_CPU_TIME);
    record->ip = read_optional_u64(&remaining_bytes, mask & TRACE_HAS_IP);
    record->fork = read_optional_u64(&remaining_bytes, mask & TRACE_HAS_FORK);
    if ((mask & TRACE_HAS_PAYLOAD) &&
        !read_typed_field(&remaining_bytes, sizeof(uint16_t), &record->payload_type, &record->payload))
        return TRACE_INVALID_RECORD;
    if ((mask & TRACE_HAS_LONG_PAYLOAD) &&
        !read_typed_field(&remaining_bytes, sizeof(uint32_t), &record->payload_type, &record->payload))
        return TRACE_INVALID_RECORD;
    if ((mask & TRACE_HAS_CALL) && !read_call(&remaining_bytes, record))
        return TRACE_INVALID_RECORD;
    if (remaining_bytes.overrun)
        return TRACE_INCOMPLETE;
    *bytes = remaining_bytes;
    return TRACE_PARSED;
}
