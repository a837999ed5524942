// Unwind rules, which recover a caller's registers: DWARF call frame information (CFI) in a form that needs no libdw.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/strbuf.h"
#include "formats/recording.h"

constexpr int EXPRESSION_LENGTH_LIMIT = 64;

// The kind of file that unwind rules are read from.
enum cfi_source_kind {
    SOURCE_PROGRAM,  // An executable or a shared library.
    SOURCE_FRAGMENT, // A vdso, or one JIT-compiled function. Its entry point is an ordinary function.
    SOURCE_JIT_DUMP,
    SOURCE_PE_IMAGE,
};

struct unwind_operation {
    uint64_t operand, second_operand; // For a branch, `operand` is the index of the target operation.
    uint64_t opcode;                  // A DW_OP_* opcode.
};

// Evaluates to the address where register `target_register` is saved or, if it ends in DW_OP_stack_value, to its value.
struct unwind_expression {
    uint32_t target_register, length;
    const struct unwind_operation *operations;
};

struct unwind_rule {
    uint64_t start, end; // Addresses in the file.
    uint32_t return_register;
    bool is_signal_frame, is_outermost;
    uint32_t expression_count;
    const struct unwind_expression *expressions; // The first computes the CFA. Unlisted registers are unchanged.
};

// Whether the return address is saved on the stack, so that its register may have been overwritten.
bool unwind_rule_has_saved_return_address(const struct unwind_rule *rule);
// Whether the CFA differs from the stack pointer, whose register number is `sp`.
bool unwind_rule_has_frame(const struct unwind_rule *rule, uint32_t sp);
void unwind_rule_encode(const struct unwind_rule *rule, struct strbuf *bytes);
// Returns false if `bytes` does not start with a valid encoded rule.
bool unwind_rule_decode(struct cursor *bytes, struct arena *arena, struct unwind_rule *rule);

struct unwind_frame {
    uint64_t registers[RAW_REGISTER_COUNT];
    uint64_t valid_mask; // Bit N is set if registers[N] is valid.
};

enum evaluation_status { EVALUATION_OK, EVALUATION_FAILED, EVALUATION_PAST_STACK_COPY, EVALUATION_BELOW_SP };

// Returns the word at `address` in a sparse stack, or nullptr.
const struct raw_stack_word *unwind_find_word(const struct raw_user_state *state, uint64_t address);
enum evaluation_status unwind_read_word(const struct raw_user_state *state, uint64_t address, uint64_t *value);
// Computes `*value`, which for a saved register is read from the stack copy.
enum evaluation_status unwind_evaluate_expression(const struct unwind_expression *expression,
                                                  const struct raw_user_state *state, const struct unwind_frame *frame,
                                                  uint64_t cfa, uint64_t *value);
