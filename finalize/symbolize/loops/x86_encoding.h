// The layout of x86-64 instructions with a REX2, VEX or EVEX prefix. It does not depend on the opcode tables of Zydis,
// so it also covers extensions that are newer than the library, such as APX and AVX10.2.
#pragma once

#include "base/cursor.h"

constexpr int X86_INSTRUCTION_SIZE_LIMIT = 15;
constexpr uint8_t X86_EVEX_LEGACY_MAP = 4; // APX's EVEX forms of the legacy integer instructions.

enum x86_prefix : uint8_t { X86_PREFIX_REX2, X86_PREFIX_VEX, X86_PREFIX_EVEX };

struct x86_encoding {
    enum x86_prefix prefix;
    // The same instruction without APX's register bits, for a decoder that predates them. After REX2, its length is
    // that of the original plus `size_change`.
    uint8_t legacy_bytes[X86_INSTRUCTION_SIZE_LIMIT + 1];
    uint8_t legacy_size;
    int size_change;
    // 16 or 0: what APX adds to the register numbers in ModRM.reg, in the SIB index, and in ModRM.rm or the SIB base.
    uint8_t reg_extension, index_extension, base_extension;
    uint8_t map, opcode;

    // The rest is only for VEX and EVEX.
    uint8_t size;
    uint8_t reg, rm, vvvv; // As numbers of general registers. `rm` is one only if `has_register_rm`.
    bool has_register_rm;
    bool has_new_destination; // EVEX.ND: the result goes to `vvvv`.
};

// Returns false if `bytes` has none of the three prefixes, uses an unassigned opcode map, or is truncated.
bool x86_encoding_parse(struct cursor bytes, struct x86_encoding *encoding);
