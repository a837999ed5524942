// Decodes AArch64 instructions. The few relevant classes have fixed bit fields, so no library is needed.
#include "finalize/symbolize/loops/instruction.h"

constexpr int WORD_SIZE = 4;
constexpr int LINK_REGISTER = 30;
constexpr int STACK_POINTER = 31;
constexpr int PAGE_SHIFT = 12;

static uint32_t extract_bits(uint32_t word, unsigned lowest_bit, unsigned width)
{
    return word >> lowest_bit & ((UINT32_C(1) << width) - 1);
}

static uint64_t sign_extend(uint64_t value, unsigned width)
{
    uint64_t sign_bit = UINT64_C(1) << (width - 1);
    return (value ^ sign_bit) - sign_bit;
}

static bool has_bit_pattern(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

static void decode_target(uint32_t word, enum control_flow flow, unsigned lowest_bit, unsigned width,
                          struct instruction *out)
{
    out->flow = (uint8_t)flow;
    out->value = out->address + sign_extend(extract_bits(word, lowest_bit, width), width) * WORD_SIZE;
}

static void decode_condition(uint32_t word, struct instruction *out)
{
    // Each pair of conditions is a test and its opposite.
    constexpr int CONDITION_CS = 1;
    constexpr int CONDITION_HI = 4;
    constexpr int CONDITION_AL = 7;
    uint32_t condition = extract_bits(word, 1, 3);
    decode_target(word, condition == CONDITION_AL ? FLOW_JUMP : FLOW_BRANCH, 5, 19, out);
    out->range_check = condition == CONDITION_HI   ? RANGE_CHECK_INCLUSIVE
                       : condition == CONDITION_CS ? RANGE_CHECK_EXCLUSIVE
                                                   : RANGE_CHECK_NONE;
}

// br, blr and ret, with or without pointer authentication.
static void decode_register_branch(uint32_t word, struct instruction *out)
{
    uint32_t kind = extract_bits(word, 21, 3);
    out->flow = kind == 0 ? FLOW_COMPUTED_JUMP : kind == 1 ? FLOW_CALL : FLOW_RETURN;
    out->effect = EFFECT_OFFSET;
}

static void decode_flow(uint32_t word, struct instruction *out)
{
    if (has_bit_pattern(word, 0x7c000000, 0x14000000)) // b, bl
        decode_target(word, extract_bits(word, 31, 1) ? FLOW_CALL : FLOW_JUMP, 0, 26, out);
    else if (has_bit_pattern(word, 0xff000000, 0x54000000)) // b.cond
        decode_condition(word, out);
    else if (has_bit_pattern(word, 0x7e000000, 0x34000000)) // cbz, cbnz
        decode_target(word, FLOW_BRANCH, 5, 19, out);
    else if (has_bit_pattern(word, 0x7e000000, 0x36000000)) // tbz, tbnz
        decode_target(word, FLOW_BRANCH, 5, 14, out);
    else if (has_bit_pattern(word, 0xfe000000, 0xd6000000))
        decode_register_branch(word, out);
    else if (has_bit_pattern(word, 0xffe0001f, 0xd4200000) || has_bit_pattern(word, 0xffff0000, 0)) // brk, udf
        out->flow = FLOW_TRAP;
}

static void decode_effect(uint32_t word, struct instruction *out)
{
    uint64_t immediate = (uint64_t)extract_bits(word, 10, 12) << (extract_bits(word, 22, 1) * PAGE_SHIFT);
    if (has_bit_pattern(word, 0x1f000000, 0x10000000)) { // adr, adrp
        unsigned shift = extract_bits(word, 31, 1) * PAGE_SHIFT;
        out->effect = EFFECT_CONSTANT;
        out->value =
            ((out->address >> shift) + sign_extend(extract_bits(word, 5, 19) << 2 | extract_bits(word, 29, 2), 21))
            << shift;
    } else if (has_bit_pattern(word, 0xff800000, 0x91000000)) { // add with an immediate
        out->effect = EFFECT_OFFSET;
        out->value = immediate;
        out->frees_stack = extract_bits(word, 0, 5) == STACK_POINTER;
    } else if (has_bit_pattern(word, 0xffe0ffe0, 0xaa0003e0)) { // mov
        out->effect = EFFECT_OFFSET;
        out->base = out->index;
    } else if (has_bit_pattern(word, 0x7f80001f, 0x7100001f)) { // cmp with an immediate
        out->effect = EFFECT_COMPARE;
        out->value = immediate;
    } else if (has_bit_pattern(word, 0xffc00000, 0x8b000000)) { // add with a register, shifted or extended
        bool is_extended = extract_bits(word, 21, 1);
        out->effect = EFFECT_SUM;
        out->shift = (uint8_t)extract_bits(word, 10, is_extended ? 3 : 6);
        out->is_signed = is_extended && extract_bits(word, 15, 1);
    } else if (has_bit_pattern(word, 0x3f200c00, 0x38200800) &&
               extract_bits(word, 22, 2)) { // A load at a register's offset.
        out->effect = EFFECT_INDEXED_LOAD;
        out->entry_size = (uint8_t)(1 << extract_bits(word, 30, 2));
        out->is_signed = extract_bits(word, 23, 1);
    }
}

static void decode_written_registers(uint32_t word, struct instruction *out)
{
    bool is_data_processing =
        has_bit_pattern(word, 0x1c000000, 0x10000000) || has_bit_pattern(word, 0x0e000000, 0x0a000000);
    bool is_conditional_compare = has_bit_pattern(word, 0x1fe00000, 0x1a400000);
    bool is_single_load = has_bit_pattern(word, 0x3e000000, 0x38000000) && extract_bits(word, 22, 2);
    bool is_pair_load = has_bit_pattern(word, 0x3e400000, 0x28400000);
    if ((is_data_processing && !is_conditional_compare) || is_single_load || is_pair_load)
        out->written_registers = UINT32_C(1) << extract_bits(word, 0, 5);
    if (is_pair_load)
        out->written_registers |= UINT32_C(1) << extract_bits(word, 10, 5);
    if ((is_single_load || is_pair_load) && out->base == STACK_POINTER)
        out->frees_stack = extract_bits(out->written_registers, LINK_REGISTER, 1);
}

// Excludes moves, permutations and logical operations.
static bool is_neon_arithmetic(uint32_t word)
{
    constexpr int OPCODE_LOGIC = 3;
    constexpr int FIRST_UNARY_ARITHMETIC = 8;
    if (extract_bits(word, 24, 1)) // By element, or a shift; a shift with immh = 0 is an immediate move.
        return !extract_bits(word, 10, 1) || extract_bits(word, 19, 4);
    if (!extract_bits(word, 21, 1)) // Three-register extension, such as dot products.
        return extract_bits(word, 15, 1) && extract_bits(word, 10, 1);
    if (extract_bits(word, 10, 1)) // Three registers of one arrangement.
        return extract_bits(word, 11, 5) != OPCODE_LOGIC;
    bool is_widening = !extract_bits(word, 11, 1), is_unary = !extract_bits(word, 17, 4);
    return is_widening || (is_unary && extract_bits(word, 12, 5) >= FIRST_UNARY_ARITHMETIC);
}

static bool is_sve_arithmetic(uint32_t word)
{
    bool is_integer_operation = has_bit_pattern(word, 0xff000000, 0x04000000),
         is_predicated = !extract_bits(word, 21, 1);
    bool is_add_or_multiply = extract_bits(word, 13, 3) == 0 || extract_bits(word, 13, 3) == 3;
    return (is_integer_operation && (is_predicated || is_add_or_multiply)) ||
           has_bit_pattern(word, 0xde000000, 0x44000000);
}

static bool is_neon_logic(uint32_t word)
{
    bool is_move = has_bit_pattern(word, 0xbfe0fc00, 0x0ea01c00) &&
                   extract_bits(word, 5, 5) == extract_bits(word, 16, 5); // orr x, y, y
    bool is_binary = has_bit_pattern(word, 0x9f20fc00, 0x0e201c00),
         is_not = has_bit_pattern(word, 0xbffffc00, 0x2e205800);
    bool has_immediate = has_bit_pattern(word, 0x9ff81c00, 0x0f001400) && extract_bits(word, 14, 2) != 3;
    return (is_binary && !is_move) || is_not || has_immediate;
}

static bool is_sve_logic(uint32_t word)
{
    bool is_move =
        has_bit_pattern(word, 0xffe0fc00, 0x04603000) && extract_bits(word, 5, 5) == extract_bits(word, 16, 5);
    bool has_immediate = has_bit_pattern(word, 0xff3c0000, 0x05000000) && extract_bits(word, 22, 2) != 3;
    return (has_bit_pattern(word, 0xff20f000, 0x04203000) && !is_move) || has_immediate;
}

static enum vector_role classify_operation(bool is_arithmetic, bool is_logic)
{
    return is_arithmetic ? VECTOR_ARITHMETIC : is_logic ? VECTOR_LOGIC : VECTOR_NONE;
}

static void decode_vectors(uint32_t word, struct instruction *out)
{
    bool is_data_processing = has_bit_pattern(word, 0x9e000000, 0x0e000000),
         is_structure_access = has_bit_pattern(word, 0xbe000000, 0x0c000000);
    bool is_single_access = has_bit_pattern(word, 0x3e000000, 0x3c000000),
         is_pair_access = has_bit_pattern(word, 0x3e000000, 0x2c000000);
    bool is_vector_access = is_structure_access || (is_single_access && extract_bits(word, 23, 1)) ||
                            (is_pair_access && extract_bits(word, 31, 1));
    if (is_data_processing || is_structure_access) {
        out->vector_set = "NEON";
        out->vector_bits = extract_bits(word, 30, 1) ? 128 : 64;
        out->vector_role = classify_operation(is_data_processing && is_neon_arithmetic(word), is_neon_logic(word));
    } else if (has_bit_pattern(word, 0x1e000000, 0x04000000)) {
        out->vector_set = "SVE";
        out->vector_role = classify_operation(is_sve_arithmetic(word), is_sve_logic(word));
        is_vector_access = extract_bits(word, 31, 1);
    } else if (((is_single_access || is_pair_access) && !is_vector_access) ||
               has_bit_pattern(word, 0x5e000000, 0x1e000000)) {
        out->vector_role = VECTOR_SCALAR;
    }
    out->accesses_vector = is_vector_access && extract_bits(word, 5, 5) != STACK_POINTER;
}

bool arm64_decode_instruction(struct cursor bytes, struct instruction *instruction)
{
    bytes.is_swapped = HOST_IS_BIG_ENDIAN;
    uint32_t word = cursor_read_u32(&bytes);
    instruction->size = WORD_SIZE;
    instruction->base = (uint8_t)extract_bits(word, 5, 5);
    instruction->index = (uint8_t)extract_bits(word, 16, 5);
    instruction->is_padding = word == 0xd503201f || !word; // nop
    decode_effect(word, instruction);
    decode_flow(word, instruction);
    decode_written_registers(word, instruction);
    decode_vectors(word, instruction);
    return !bytes.overrun;
}
