// The payload of a tracepoint or a probe, and the extraction of its fields.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/strbuf.h"
#include "schema/model/sample_value.h"

enum field_storage {
    FIELD_STORAGE_INLINE,
    FIELD_STORAGE_DATA_LOC, // __data_loc: the field is a 16-bit size and a 16-bit offset in the payload.
    FIELD_STORAGE_REL_LOC,  // __rel_loc: the same, with an offset relative to the end of the field.
};

// The display format of an array that is not a string.
enum array_format : uint32_t {
    ARRAY_FORMAT_NUMBERS,
    ARRAY_FORMAT_CPU_LIST, // The set bits, as in "0-3,8".
    ARRAY_FORMAT_BITMASK,  // Groups of 32 bits, as in "00000000,0000010f".
    ARRAY_FORMAT_COUNT,
};

struct payload_field {
    const char *name, *enum_names;
    uint32_t offset, size;
    uint32_t item_size; // For an array that is not a string; otherwise 0.
    enum array_format array_format;
    enum field_storage storage;
    enum value_form form;
    uint32_t key; // The id of its per-sample attribute.
};

typedef ARRAY(struct payload_field) payload_fields;

struct raw_payload {
    const payload_fields *fields;
    struct cursor bytes;
};

// nullptr if there is no such field.
const struct payload_field *payload_find_field(const payload_fields *fields, const char *name);
// Replaces `out` with an array in the field's array_format.
void payload_format_array(const struct payload_field *field, struct cursor bytes, struct strbuf *out);

// For the form VALUE_TEXT. The result has `overrun` set if the field is outside the payload.
HOT_INLINE struct cursor payload_read_bytes(const struct payload_field *field, struct cursor payload)
{
    struct cursor field_cursor = cursor_seek(payload, field->offset);
    if (field->storage == FIELD_STORAGE_INLINE) // An array of size 0 extends to the end of the payload.
        return cursor_read_slice(&field_cursor, field->size ? field->size : cursor_get_remaining(&field_cursor));
    uint32_t data_loc = cursor_read_u32(&field_cursor);
    if (field->storage == FIELD_STORAGE_DATA_LOC && !field_cursor.overrun)
        field_cursor = payload;
    cursor_skip(&field_cursor, (uint16_t)data_loc);
    return cursor_read_slice(&field_cursor, data_loc >> 16);
}

// Sets `payload->overrun` if the field is outside the payload.
HOT_INLINE uint64_t payload_read_number(const struct payload_field *field, struct cursor *payload)
{
    struct cursor bytes = cursor_seek(*payload, field->offset);
    bool is_signed = field->form == VALUE_SIGNED;
    uint64_t number;
    if (field->size == 8)
        number = cursor_read_u64(&bytes);
    else if (field->size == 4)
        number = is_signed ? (uint64_t)(int32_t)cursor_read_u32(&bytes) : cursor_read_u32(&bytes);
    else if (field->size == 2)
        number = is_signed ? (uint64_t)(int16_t)cursor_read_u16(&bytes) : cursor_read_u16(&bytes);
    else
        number = is_signed ? (uint64_t)(int8_t)cursor_read_u8(&bytes) : cursor_read_u8(&bytes);
    payload->overrun = bytes.overrun;
    return number;
}
