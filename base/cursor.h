// Bounded reading of untrusted bytes. The overrun flag is sticky and later reads yield zeros, so one check after
// several reads is enough.
#pragma once

#include "base/memory.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct cursor {
    const uint8_t *next, *end;
    // 32-bit flags leave no padding. With padding, compilers copy a cursor through memory, which stalls.
    uint32_t is_swapped; // The byte order differs from the host's.
    uint32_t overrun;
};

HOT_INLINE struct cursor cursor_create(const void *bytes, size_t size, bool is_swapped)
{
    const uint8_t *start = bytes ? bytes : (const uint8_t *)"";
    return (struct cursor){.next = start, .end = start + size, .is_swapped = is_swapped};
}

HOT_INLINE size_t cursor_get_remaining(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->next);
}

// Steps over `size` bytes and returns them, or nullptr.
HOT_INLINE const uint8_t *cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_get_remaining(cursor)) {
        cursor->next = cursor->end;
        cursor->overrun = true;
        return nullptr;
    }
    cursor->next += size;
    return cursor->next - size;
}

HOT_INLINE const uint8_t *cursor_skip_items(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
    uint64_t size;
    return cursor_skip(cursor, ckd_mul(&size, count, item_size) ? UINT64_MAX : size);
}

// Steps over `size` bytes and returns a cursor on them alone.
HOT_INLINE struct cursor cursor_read_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_skip(cursor, size);
    struct cursor slice = cursor_create(bytes, bytes ? size : 0, cursor->is_swapped);
    slice.overrun = cursor->overrun;
    return slice;
}

// Returns a copy of `cursor`, advanced by `offset` bytes.
HOT_INLINE struct cursor cursor_seek(struct cursor cursor, uint64_t offset)
{
    cursor_skip(&cursor, offset);
    return cursor;
}

HOT_INLINE uint8_t cursor_read_u8(struct cursor *cursor)
{
    const uint8_t *byte = cursor_skip(cursor, 1);
    return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits)                                                              \
    HOT_INLINE uint##bits##_t cursor_read_u##bits(struct cursor *cursor)                      \
    {                                                                                         \
        uint##bits##_t value = 0;                                                             \
        const uint8_t *bytes = cursor_skip(cursor, sizeof value);                             \
        if (bytes)                                                                            \
            memcpy(&value, bytes, sizeof value);                                              \
        return cursor->is_swapped ? __builtin_bswap##bits(value) : value;                     \
    }                                                                                         \
    HOT_INLINE uint##bits##_t cursor_read_u##bits##_at(struct cursor cursor, uint64_t offset) \
    {                                                                                         \
        cursor_skip(&cursor, offset);                                                         \
        return cursor_read_u##bits(&cursor);                                                  \
    }
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

// Seven bits a byte, lowest first (LEB128).
HOT_INLINE uint64_t cursor_read_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_read_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->overrun = true;
    return 0;
}

// Steps over a string and its terminator. Without a terminator it overruns and gives "".
HOT_INLINE const char *cursor_read_string(struct cursor *cursor)
{
    size_t length = cursor->next ? strnlen((const char *)cursor->next, cursor_get_remaining(cursor)) : 0;
    const uint8_t *string = cursor_skip(cursor, length + 1);
    return string ? (const char *)string : "";
}

HOT_INLINE bool cursor_is_all_zeros(struct cursor cursor)
{
    while (cursor.next < cursor.end && !*cursor.next)
        cursor.next++;
    return cursor.next == cursor.end;
}
