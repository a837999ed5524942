#include "formats/perf/records/framing.h"

#include "formats/perf/records/sample.h"

constexpr int WORD_SIZE = 8;
constexpr int MIN_ATTR_SIZE = 64;
constexpr int COMPRESSED2_HEAD_SIZE = 16;
constexpr int COMPRESSED2_PAYLOAD_LIMIT = 65518;
constexpr int TRACING_DATA_HEAD_SIZE = 4;

static uint64_t align_to_word(uint64_t size)
{
    return (size + WORD_SIZE - 1) / WORD_SIZE * WORD_SIZE;
}

// perf 6.16 stores the length of an entire write in its first record, whose 16-bit size then wraps around. That record
// has the maximum payload, and the records after it are valid.
size_t perf_record_peek_corrected(struct cursor bytes, struct perf_record *record)
{
    size_t size = perf_record_peek(bytes, record);
    if (record->type != RECORD_COMPRESSED2)
        return size;
    uint64_t payload_size = cursor_read_u64_at(bytes, RECORD_HEADER_SIZE);
    uint64_t write_size = align_to_word(COMPRESSED2_HEAD_SIZE + payload_size);
    if (payload_size > UINT32_MAX || write_size <= RECORD_SIZE_LIMIT || (uint16_t)write_size != size)
        return size;
    size = COMPRESSED2_HEAD_SIZE + MIN(payload_size, COMPRESSED2_PAYLOAD_LIMIT);
    record->body = cursor_seek(cursor_read_slice(&bytes, MIN(size, cursor_get_remaining(&bytes))), RECORD_HEADER_SIZE);
    return size;
}

// perf puts tracing data after the record, and old simpleperf inside it.
static bool has_inline_tracing_data(struct cursor body)
{
    return cursor_get_remaining(&body) >= TRACING_DATA_HEAD_SIZE + (uint64_t)cursor_read_u32_at(body, 0);
}

uint64_t perf_record_get_payload_size(const struct perf_record *record)
{
    if (perf_record_is_simpleperf(record->type))
        return (uint64_t)record->misc << 16;
    if (record->type == RECORD_TRACING_DATA)
        return has_inline_tracing_data(record->body) ? 0 : cursor_read_u32_at(record->body, 0);
    return record->type == RECORD_AUXTRACE ? cursor_read_u64_at(record->body, 0) : 0;
}

struct cursor perf_record_get_compressed_payload(const struct perf_record *record)
{
    struct cursor body = record->body;
    if (record->type != RECORD_COMPRESSED2)
        return cursor_read_slice(&body, record->type == RECORD_COMPRESSED ? cursor_get_remaining(&body) : 0);
    // perf 6.16 leaves the length at 0 under --aio, and then writes no padding.
    uint64_t size = cursor_read_u64(&body);
    return cursor_read_slice(&body, size ? MIN(size, cursor_get_remaining(&body)) : cursor_get_remaining(&body));
}

enum body_kind { BODY_UNKNOWN, BODY_FIXED, BODY_STRING, BODY_LIST };

// A fixed-size head, followed by nothing, a padded string, or a list whose item count is the head's last word.
static const struct body_format {
    enum body_kind kind;
    uint8_t head_size, item_size;
    bool starts_with_task;
} body_formats[RECORD_PERF_END] = {
    [RECORD_MMAP] = {BODY_STRING, 32, .starts_with_task = true},
    [RECORD_LOST] = {BODY_FIXED, 16},
    [RECORD_COMM] = {BODY_STRING, 8, .starts_with_task = true},
    [RECORD_EXIT] = {BODY_FIXED, 24, .starts_with_task = true},
    [RECORD_THROTTLE] = {BODY_FIXED, 24},
    [RECORD_UNTHROTTLE] = {BODY_FIXED, 24},
    [RECORD_FORK] = {BODY_FIXED, 24, .starts_with_task = true},
    [RECORD_MMAP2] = {BODY_STRING, 64, .starts_with_task = true},
    [RECORD_AUX] = {BODY_FIXED, 24},
    [RECORD_ITRACE_START] = {BODY_FIXED, 8, .starts_with_task = true},
    [RECORD_LOST_SAMPLES] = {BODY_FIXED, 8},
    [RECORD_SWITCH] = {BODY_FIXED, 0},
    [RECORD_SWITCH_CPU_WIDE] = {BODY_FIXED, 8, .starts_with_task = true},
    [RECORD_NAMESPACES] = {BODY_LIST, 16, 16, .starts_with_task = true},
    [RECORD_KSYMBOL] = {BODY_STRING, 16},
    [RECORD_BPF_EVENT] = {BODY_FIXED, 16},
    [RECORD_CGROUP] = {BODY_STRING, 8},
    [RECORD_AUX_OUTPUT_HW_ID] = {BODY_FIXED, 8},
    [RECORD_CALLCHAIN_DEFERRED] = {BODY_LIST, 16, 8},
    [RECORD_FINISHED_ROUND] = {BODY_FIXED, 0},
    [RECORD_THREAD_MAP] = {BODY_LIST, 8, 24},
    [RECORD_STAT_CONFIG] = {BODY_LIST, 8, 16},
    [RECORD_STAT] = {BODY_FIXED, 40},
    [RECORD_STAT_ROUND] = {BODY_FIXED, 16},
    [RECORD_FINISHED_INIT] = {BODY_FIXED, 0},
};

static bool has_body_format(struct cursor body, struct body_format format)
{
    struct cursor head = cursor_read_slice(&body, format.head_size);
    if (format.starts_with_task && !(perf_task_id_is_valid((int32_t)cursor_read_u32_at(head, 0)) &&
                                     perf_task_id_is_valid((int32_t)cursor_read_u32_at(head, 4))))
        return false;
    if (format.kind == BODY_STRING)
        cursor_read_string(&body);
    if (format.kind == BODY_LIST)
        cursor_skip_items(&body, cursor_read_u64_at(head, format.head_size - WORD_SIZE), format.item_size);
    size_t padding_limit = format.kind == BODY_STRING ? WORD_SIZE : 0;
    return format.kind != BODY_UNKNOWN && !body.overrun && cursor_get_remaining(&body) <= padding_limit;
}

bool perf_record_has_valid_content(const struct perf_record *record)
{
    struct cursor body = record->body;
    size_t size = cursor_get_remaining(&body);
    if (record->type >= RECORD_PERF_END || (record->misc & MISC_UNUSED_MASK))
        return false;
    switch (record->type) {
    case RECORD_ATTR: // Its own size, and then ids.
        return cursor_read_u32_at(body, 4) >= MIN_ATTR_SIZE && cursor_read_u32_at(body, 4) <= size &&
               size % WORD_SIZE == 0;
    case RECORD_ID_INDEX: // With guests, a second list follows the first.
        return has_body_format(body, (struct body_format){BODY_LIST, 8, 32}) ||
               has_body_format(body, (struct body_format){BODY_LIST, 8, 48});
    case RECORD_TEXT_POKE: // An address, two lengths, and the old and the new code.
        return size == align_to_word(12U + cursor_read_u16_at(body, 8) + cursor_read_u16_at(body, 10));
    case RECORD_COMPRESSED:
        return size && !record->misc;
    case RECORD_COMPRESSED2: {
        struct cursor payload = perf_record_get_compressed_payload(record);
        return !record->misc && cursor_get_remaining(&payload) && body.end - payload.end < WORD_SIZE &&
               (cursor_read_u64_at(body, 0) <= cursor_get_remaining(&payload) ||
                cursor_get_remaining(&payload) == COMPRESSED2_PAYLOAD_LIMIT);
    }
    default:
        return has_body_format(body, body_formats[record->type]);
    }
}
