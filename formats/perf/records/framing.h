// Record framing: the size of a record, and whether its content is consistent with that size.
#pragma once

#include "formats/perf/records/layout.h"

// Parses a record header and returns its declared size. The body is clamped to `bytes`.
HOT_INLINE size_t perf_record_peek(struct cursor bytes, struct perf_record *record)
{
    record->type = cursor_read_u32(&bytes);
    record->misc = cursor_read_u16(&bytes);
    size_t size = cursor_read_u16(&bytes);
    record->body = cursor_read_slice(
        &bytes, MIN(MAX(size, RECORD_HEADER_SIZE) - RECORD_HEADER_SIZE, cursor_get_remaining(&bytes)));
    return size;
}

static inline bool perf_record_is_simpleperf(uint32_t type)
{
    return type > RECORD_SIMPLEPERF_START && type < RECORD_SIMPLEPERF_END;
}

// Like perf_record_peek, but returns the actual size where a recorder is known to declare a wrong one.
size_t perf_record_peek_corrected(struct cursor bytes, struct perf_record *record);
// The number of payload bytes that follow the record and that its size field excludes.
uint64_t perf_record_get_payload_size(const struct perf_record *record);
// For a non-sample record without its sample_id. Also false if the record type has no known body format.
bool perf_record_has_valid_content(const struct perf_record *record);
// Of a COMPRESSED or COMPRESSED2 record; empty for any other.
struct cursor perf_record_get_compressed_payload(const struct perf_record *record);
