// An architecture-independent description of an instruction, for loop detection.
#pragma once

#include "base/cursor.h"

enum control_flow {
    FLOW_FALLTHROUGH,
    FLOW_CALL,          // Calls `value`: a function, the slot that contains its address, or 0.
    FLOW_BRANCH,        // Conditional: to `value`, or falls through.
    FLOW_JUMP,          // To `value`, or indirectly through the slot at `value`.
    FLOW_COMPUTED_JUMP, // To the result of its effect.
    FLOW_RETURN,
    FLOW_TRAP,
    FLOW_UNDECODABLE, // One byte that starts no known instruction.
};

// The operations from which compilers build a jump table dispatch.
enum instruction_effect {
    EFFECT_OTHER,
    EFFECT_CONSTANT,     // value
    EFFECT_OFFSET,       // base + value
    EFFECT_SUM,          // base + (index << shift)
    EFFECT_INDEXED_LOAD, // The `entry_size` bytes at base + value + some multiple of index.
    EFFECT_COMPARE,      // Compares an operand with `value`.
};

// The bound that a branch on an unsigned comparison implies: inclusive (<=) or exclusive (<).
enum range_check { RANGE_CHECK_NONE, RANGE_CHECK_INCLUSIVE, RANGE_CHECK_EXCLUSIVE };

// An instruction's evidence for whether its loop is vectorized.
enum vector_role : uint8_t {
    VECTOR_NONE,
    VECTOR_ARITHMETIC, // Packed arithmetic, which is conclusive.
    VECTOR_LOGIC,      // Packed logic or a conversion. Scalar code uses those too, as for negation.
    VECTOR_SCALAR,     // It works on one element of a vector register.
    VECTOR_UNKNOWN,    // Only its length is known.
};

constexpr int NO_REGISTER = 32;

struct instruction {
    uint64_t address, value;
    const char *vector_set;     // nullptr unless it uses vector registers.
    uint32_t written_registers; // A bit for each general register.
    uint16_t vector_bits;       // The width of its widest register, or 0 for scalable vectors.
    uint8_t size, flow, effect, range_check;
    uint8_t base, index, shift, entry_size;
    bool is_signed; // It sign-extends a table entry, or the index of a sum.
    bool is_padding, frees_stack;
    bool accesses_vector; // It loads or stores a whole vector that is not a constant or a spill slot.
    enum vector_role vector_role;
};

// Decodes `bytes` into `instruction`, which has only `address` set. Returns false if the encoding is invalid.
typedef bool instruction_decoder(struct cursor bytes, struct instruction *instruction);

instruction_decoder x86_decode_instruction, arm64_decode_instruction;

static inline bool instruction_has_target(const struct instruction *instruction)
{
    return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}
