// The bit positions are those of the Intel APX Architecture Specification, chapter 3.
#include "finalize/symbolize/loops/x86_encoding.h"

#include "base/memory.h"

constexpr uint8_t REX2 = 0xd5;
constexpr uint8_t VEX2 = 0xc5;
constexpr uint8_t VEX3 = 0xc4;
constexpr uint8_t EVEX = 0x62;

static bool is_byte_in_set(uint8_t byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

static bool is_legacy_prefix(uint8_t byte)
{
    return is_byte_in_set(byte, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3");
}

// `value` if the bit at `position` is set, or else 0.
static uint8_t scale_bit(unsigned byte, unsigned position, uint8_t value)
{
    return byte >> position & 1 ? value : 0;
}

// REX2's payload is M0 R4 X4 B4 W R3 X3 B3. It becomes REX and, for M0, the escape byte of map 1.
static void rewrite_rex2(uint8_t *prefix, size_t size, struct x86_encoding *encoding)
{
    uint8_t payload = prefix[1];
    encoding->prefix = X86_PREFIX_REX2;
    encoding->map = payload >> 7;
    encoding->opcode = prefix[2];
    encoding->reg_extension = scale_bit(payload, 6, 16);
    encoding->index_extension = scale_bit(payload, 5, 16);
    encoding->base_extension = scale_bit(payload, 4, 16);
    prefix[0] = 0x40 | (payload & 0xf);
    prefix[1] = 0x0f;
    if (!encoding->map) {
        memmove(prefix + 1, prefix + 2, size - 2);
        encoding->legacy_size--;
        encoding->size_change = -1;
    }
}

static size_t get_immediate_size(const struct x86_encoding *encoding, size_t operand_size)
{
    uint8_t opcode = encoding->opcode;
    bool is_test = (encoding->reg & 7) < 2;
    switch (encoding->map) {
    case 1:
        return is_byte_in_set(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6");
    case 3:
        return 1;
    case X86_EVEX_LEGACY_MAP:
        if (is_byte_in_set(opcode, "\x69\x81") || (opcode == 0xf7 && is_test))
            return operand_size;
        return is_byte_in_set(opcode, "\x24\x2c\x6b\x80\x83\xc0\xc1") || (opcode == 0xf6 && is_test);
    case 7:
        return 4;
    default:
        return 0;
    }
}

// Reads ModRM, SIB and the displacement.
static void parse_operands(struct cursor *bytes, struct x86_encoding *encoding)
{
    uint8_t modrm = cursor_read_u8(bytes), mod = modrm >> 6, base = modrm & 7;
    encoding->reg |= modrm >> 3 & 7;
    encoding->rm |= base;
    encoding->has_register_rm = mod == 3;
    if (mod != 3 && base == 4)
        base = cursor_read_u8(bytes) & 7;
    cursor_skip(bytes, mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
}

// The payload is R3 X3 B3 R4 B4 M2 M1 M0, then W V3 V2 V1 V0 X4 p p, then z L' L ND V4 a a a. All register bits but B4
// are inverted.
static void parse_evex(uint8_t *payload, struct x86_encoding *encoding)
{
    encoding->prefix = X86_PREFIX_EVEX;
    encoding->map = payload[0] & 7;
    encoding->base_extension = scale_bit(payload[0], 3, 16);
    encoding->index_extension = scale_bit(~payload[1], 2, 16);
    encoding->reg = scale_bit(~payload[0], 7, 8) | scale_bit(~payload[0], 4, 16);
    encoding->rm = scale_bit(~payload[0], 5, 8) | encoding->base_extension;
    encoding->vvvv = (~payload[1] >> 3 & 0xf) | scale_bit(~payload[2], 3, 16);
    encoding->has_new_destination = encoding->map == X86_EVEX_LEGACY_MAP && scale_bit(payload[2], 4, 1);
    payload[0] &= (uint8_t)~8;
    payload[1] |= 4;
}

static void parse_vex(const uint8_t *payload, bool has_three_bytes, struct x86_encoding *encoding)
{
    encoding->prefix = X86_PREFIX_VEX;
    encoding->map = has_three_bytes ? payload[0] & 0x1f : 1;
    encoding->reg = scale_bit(~payload[0], 7, 8);
    encoding->rm = has_three_bytes ? scale_bit(~payload[0], 5, 8) : 0;
    encoding->vvvv = ~payload[has_three_bytes] >> 3 & 0xf;
}

bool x86_encoding_parse(struct cursor bytes, struct x86_encoding *encoding)
{
    size_t size = MIN(cursor_get_remaining(&bytes), X86_INSTRUCTION_SIZE_LIMIT), start = 0;
    *encoding = (struct x86_encoding){.legacy_size = (uint8_t)size};
    memcpy(encoding->legacy_bytes, bytes.next, size);
    while (start < size && is_legacy_prefix(encoding->legacy_bytes[start]))
        start++;
    uint8_t *prefix = encoding->legacy_bytes + start, kind = *prefix;
    size_t prefix_size = kind == EVEX ? 4 : kind == VEX3 ? 3 : 2;
    if ((kind != REX2 && kind != VEX2 && kind != VEX3 && kind != EVEX) || start + prefix_size >= size)
        return false;
    if (kind == REX2) {
        rewrite_rex2(prefix, size - start, encoding);
        return true;
    }
    bool has_16_bit_operands = kind == EVEX && (prefix[2] & 0x83) == 1;
    if (kind == EVEX)
        parse_evex(prefix + 1, encoding);
    else
        parse_vex(prefix + 1, kind == VEX3, encoding);
    struct cursor remaining_bytes = cursor_create(prefix + prefix_size, size - start - prefix_size, false);
    encoding->opcode = cursor_read_u8(&remaining_bytes);
    parse_operands(&remaining_bytes, encoding);
    cursor_skip(&remaining_bytes, get_immediate_size(encoding, has_16_bit_operands ? 2 : 4));
    encoding->size = (uint8_t)(size - cursor_get_remaining(&remaining_bytes));
    return !remaining_bytes.overrun && encoding->map >= 1 && encoding->map <= 7 &&
           (kind == EVEX || encoding->map != X86_EVEX_LEGACY_MAP);
}
