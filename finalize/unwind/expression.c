// Evaluates the subset of DWARF expressions that call frame information uses.
#include "finalize/unwind/rule.h"

#include <dwarf.h>
#include <elf.h>

constexpr int VALUE_STACK_SIZE = 32;
constexpr int STEP_LIMIT = 256;

const struct raw_stack_word *unwind_find_word(const struct raw_user_state *state, uint64_t address)
{
    size_t low = 0, high = state->stack_word_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (state->stack_words[middle].address > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < state->stack_word_count && state->stack_words[low].address == address ? &state->stack_words[low]
                                                                                       : nullptr;
}

enum evaluation_status unwind_read_word(const struct raw_user_state *state, uint64_t address, uint64_t *value)
{
    if (address < state->sp)
        return EVALUATION_BELOW_SP;
    if (state->is_sparse) {
        const struct raw_stack_word *word = unwind_find_word(state, address);
        *value = word ? word->value : 0;
        return word ? EVALUATION_OK : EVALUATION_FAILED;
    }
    struct cursor word = cursor_seek(cursor_create(state->stack, state->stack_size, false), address - state->sp);
    *value = state->machine == EM_386 ? cursor_read_u32(&word) : cursor_read_u64(&word);
    return word.overrun ? EVALUATION_PAST_STACK_COPY : EVALUATION_OK;
}

static bool apply_binary_operator(uint64_t opcode, uint64_t a, uint64_t b, uint64_t *result)
{
    int order = COMPARE((int64_t)a, (int64_t)b);
    // clang-format off
    switch (opcode) {
    case DW_OP_plus:  *result = a + b; break;
    case DW_OP_minus: *result = a - b; break;
    case DW_OP_mul:   *result = a * b; break;
    case DW_OP_and:   *result = a & b; break;
    case DW_OP_or:    *result = a | b; break;
    case DW_OP_xor:   *result = a ^ b; break;
    case DW_OP_shl:   *result = b < 64 ? a << b : 0; break;
    case DW_OP_shr:   *result = b < 64 ? a >> b : 0; break;
    case DW_OP_shra:  *result = (uint64_t)((int64_t)a >> MIN(b, 63)); break;
    case DW_OP_eq:    *result = order == 0; break;
    case DW_OP_ne:    *result = order != 0; break;
    case DW_OP_lt:    *result = order < 0; break;
    case DW_OP_le:    *result = order <= 0; break;
    case DW_OP_gt:    *result = order > 0; break;
    case DW_OP_ge:    *result = order >= 0; break;
    default:          return false;
    }
    // clang-format on
    return true;
}

// The evaluation stack. An error in `status` is sticky, like a cursor's overrun flag.
struct evaluation_stack {
    uint64_t values[VALUE_STACK_SIZE];
    size_t depth;
    enum evaluation_status status;
};

static void push_value(struct evaluation_stack *stack, uint64_t value)
{
    if (stack->depth < VALUE_STACK_SIZE)
        stack->values[stack->depth++] = value;
    else
        stack->status = EVALUATION_FAILED;
}

static uint64_t peek_value(struct evaluation_stack *stack, uint64_t index_from_top)
{
    if (index_from_top < stack->depth)
        return stack->values[stack->depth - 1 - index_from_top];
    stack->status = EVALUATION_FAILED;
    return 0;
}

static uint64_t pop_value(struct evaluation_stack *stack)
{
    uint64_t value = peek_value(stack, 0);
    stack->depth -= stack->depth > 0;
    return value;
}

static void push_register(struct evaluation_stack *stack, const struct unwind_frame *frame, uint64_t register_number,
                          uint64_t offset)
{
    if (register_number < RAW_REGISTER_COUNT && frame->valid_mask >> register_number & 1)
        push_value(stack, frame->registers[register_number] + offset);
    else
        stack->status = EVALUATION_FAILED;
}

static void apply_operation(struct evaluation_stack *stack, const struct unwind_operation *operation,
                            const struct raw_user_state *state, const struct unwind_frame *frame)
{
    uint64_t opcode = operation->opcode, value = 0;
    if (opcode == DW_OP_bregx || opcode == DW_OP_regx) {
        push_register(stack, frame, operation->operand, opcode == DW_OP_bregx ? operation->second_operand : 0);
    } else if (opcode == DW_OP_plus_uconst) {
        push_value(stack, pop_value(stack) + operation->operand);
    } else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
        push_register(stack, frame, opcode - DW_OP_breg0, operation->operand);
    } else if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
        push_value(stack, opcode - DW_OP_lit0);
    } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts) {
        push_value(stack, operation->operand);
    } else if (opcode == DW_OP_deref) {
        enum evaluation_status status = unwind_read_word(state, pop_value(stack), &value);
        push_value(stack, value);
        stack->status = stack->status ? stack->status : status;
    } else if (opcode == DW_OP_dup || opcode == DW_OP_over || opcode == DW_OP_pick) {
        push_value(stack, peek_value(stack, opcode == DW_OP_pick ? operation->operand : opcode == DW_OP_over));
    } else if (opcode == DW_OP_drop) {
        pop_value(stack);
    } else if (opcode == DW_OP_neg || opcode == DW_OP_not) {
        push_value(stack, ~pop_value(stack) + (opcode == DW_OP_neg));
    } else if (opcode != DW_OP_nop && opcode != DW_OP_stack_value) {
        uint64_t b = pop_value(stack), a = pop_value(stack);
        if (opcode == DW_OP_swap)
            push_value(stack, b);
        else if (!apply_binary_operator(opcode, a, b, &a))
            stack->status = EVALUATION_FAILED;
        push_value(stack, a);
    }
}

enum evaluation_status unwind_evaluate_expression(const struct unwind_expression *expression,
                                                  const struct raw_user_state *state, const struct unwind_frame *frame,
                                                  uint64_t cfa, uint64_t *value)
{
    const struct unwind_operation *operations = expression->operations;
    uint64_t mask = state->machine == EM_386 ? UINT32_MAX : UINT64_MAX;
    // Fast path: nearly every saved register is at CFA + offset.
    if (expression->length == 2 && operations[0].opcode == DW_OP_call_frame_cfa &&
        operations[1].opcode == DW_OP_plus_uconst)
        return unwind_read_word(state, (cfa + operations[1].operand) & mask, value);
    struct evaluation_stack stack;
    stack.depth = 0;
    stack.status = EVALUATION_OK;
    for (uint64_t operation_index = 0, step_count = 0; operation_index < expression->length && !stack.status;
         step_count++) {
        const struct unwind_operation *operation = &operations[operation_index++];
        if (step_count == STEP_LIMIT)
            return EVALUATION_FAILED;
        if (operation->opcode == DW_OP_call_frame_cfa)
            push_value(&stack, cfa);
        else if (operation->opcode == DW_OP_skip || operation->opcode == DW_OP_bra)
            operation_index =
                operation->opcode == DW_OP_skip || pop_value(&stack) ? operation->operand : operation_index;
        else
            apply_operation(&stack, operation, state, frame);
    }
    uint64_t last_opcode = operations[expression->length - 1].opcode;
    *value = pop_value(&stack) & mask;
    if (stack.status || last_opcode == DW_OP_stack_value || last_opcode == DW_OP_regx)
        return stack.status;
    return unwind_read_word(state, *value, value);
}
