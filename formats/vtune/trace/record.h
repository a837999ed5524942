// One record of a trace file: a bit mask, then one field for each set bit. Records have no length field, so parsing
// cannot continue past an unknown field. The names are not Intel's.
#pragma once

#include "base/cursor.h"

enum trace_field {
    TRACE_HAS_EVENT = 1 << 0,
    TRACE_HAS_TID = 1 << 1,
    TRACE_HAS_CPU = 1 << 2,
    TRACE_HAS_STACK_BASE = 1 << 3,
    TRACE_HAS_TICKS = 1 << 4,
    TRACE_HAS_CLOCK = 1 << 5,
    TRACE_HAS_CPU_TIME = 1 << 9,
    TRACE_HAS_IP = 1 << 10,
    TRACE_HAS_FORK = 1 << 20,
    TRACE_HAS_PAYLOAD = 1 << 22,
    TRACE_HAS_LONG_PAYLOAD = 1 << 23,
    TRACE_HAS_CALL = 1 << 24,
    TRACE_IS_RECORD = 1 << 25,
    TRACE_HAS_LISTS = 1 << 29,
};

enum trace_event {
    TRACE_EVENT_SAMPLE = 0x4,
    TRACE_EVENT_START = 0x1000,
    TRACE_EVENT_END = 0x2000,
    TRACE_EVENT_THREAD_ENTRY = 0x20000,
};

enum trace_payload {
    TRACE_NO_PAYLOAD = -1,
    TRACE_PROCESS_NAME = 0x00,
    TRACE_MODULES_32 = 0x03,
    TRACE_MODULES_64 = 0x04,
    TRACE_STACK_32 = 0x0d,
    TRACE_STACK_64 = 0x0e,
    TRACE_STACK_DELTA_32 = 0x0f,
    TRACE_STACK_DELTA_64 = 0x10,
    TRACE_INTERVAL = 0x11,
    TRACE_RATES = 0x12,
    TRACE_COLLECTOR = 0x2c,
    TRACE_HOST = 0x2d,
    TRACE_ZLIB_BLOCK = 0x32,
    TRACE_CPU_IDS = 0x3d,
    TRACE_CLOCK_READINGS = 0x45,
    TRACE_ZSTD_BLOCK = 0x4e,
};

enum trace_call {
    TRACE_CALL_PTHREAD_CREATE = 0x34,
    TRACE_CALL_PAUSE = 0x66,
    TRACE_CALL_RESUME = 0x67,
    TRACE_CALL_NAME_THREAD = 0x6b,
    TRACE_CALL_FORK = 0xb1,
    TRACE_CALL_SYSTEM_THREAD_NAME = 0x11e,
};

// An absent field is 0. The cursors point into the parsed buffer.
struct trace_record {
    uint32_t mask, event, tid;
    uint32_t call;
    int32_t payload_type;
    // Set by the stream: records of this file were lost since the previous record, and since the previous sample.
    bool follows_gap, follows_lost_samples;
    uint64_t block_offset; // Set by the stream: the file offset of the block that contains the record.
    uint64_t ticks, cpu_time_100ns, ip, fork;
    uint64_t clock_ticks, clock_utc_100ns;
    struct cursor payload, arguments;
};

enum trace_parse_status {
    TRACE_PARSED,
    TRACE_INCOMPLETE, // The bytes end within the record.
    TRACE_UNKNOWN_FIELD,
    TRACE_INVALID_RECORD,
};

// Advances `bytes` only if it returns TRACE_PARSED.
enum trace_parse_status trace_record_parse(struct cursor *bytes, struct trace_record *record);

static inline bool trace_record_is_sample(const struct trace_record *record)
{
    return record->event == TRACE_EVENT_SAMPLE && (record->mask & TRACE_HAS_IP) && (record->mask & TRACE_HAS_TICKS);
}

static inline bool trace_record_is_stack(const struct trace_record *record)
{
    return record->payload_type >= TRACE_STACK_32 && record->payload_type <= TRACE_STACK_DELTA_64;
}

// Trace files are little-endian.
static inline struct cursor trace_make_cursor(const void *bytes, size_t size)
{
    return cursor_create(bytes, size, HOST_IS_BIG_ENDIAN);
}
