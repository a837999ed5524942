// LEB128 integers and zigzag-encoded deltas, as chunks store them.
#pragma once

#include "base/cursor.h"

#include <endian.h>

constexpr int VARINT_SIZE_LIMIT = 10;

HOT_INLINE uint8_t *varint_write(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

// The same without a branch, for numbers whose lengths vary at random. `out` must have eight writable bytes.
HOT_INLINE uint8_t *varint_write_u32(uint8_t *out, uint32_t value)
{
    uint64_t wide_value = value;
    uint64_t spread_bits = (wide_value & 0x7f) | (wide_value << 1 & 0x7f00) | (wide_value << 2 & 0x7f0000) |
                           (wide_value << 3 & 0x7f000000) | (wide_value << 4 & 0xf00000000);
    unsigned continuation_count = (63 - (unsigned)__builtin_clzll(spread_bits | 1)) / 8;
    uint64_t bytes = htole64(spread_bits | (UINT64_C(0x80808080) & ((UINT64_C(1) << 8 * continuation_count) - 1)));
    memcpy(out, &bytes, sizeof bytes);
    return out + continuation_count + 1;
}

// Zigzag encoding maps small deltas of either sign to small numbers.
HOT_INLINE uint8_t *varint_write_delta(uint8_t *out, uint64_t value, uint64_t *previous)
{
    uint64_t difference = value - *previous;
    *previous = value;
    return varint_write(out, difference << 1 ^ -(difference >> 63));
}

HOT_INLINE uint64_t varint_read_delta(struct cursor *column, uint64_t *previous)
{
    uint64_t zigzag = cursor_read_varint(column);
    return *previous += zigzag >> 1 ^ -(zigzag & 1);
}
