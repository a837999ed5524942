#include "finalize/unwind/rule.h"

#include <dwarf.h>

bool unwind_rule_has_saved_return_address(const struct unwind_rule *rule)
{
    for (uint32_t i = 1; i < rule->expression_count; i++) {
        const struct unwind_expression *expression = &rule->expressions[i];
        if (expression->target_register == rule->return_register)
            return expression->operations[expression->length - 1].opcode != DW_OP_regx;
    }
    return false;
}

bool unwind_rule_has_frame(const struct unwind_rule *rule, uint32_t sp)
{
    const struct unwind_operation *first_operation = rule->expressions->operations;
    return first_operation->opcode != DW_OP_bregx || first_operation->operand != sp || first_operation->second_operand;
}

void unwind_rule_encode(const struct unwind_rule *rule, struct strbuf *bytes)
{
    strbuf_append_u64(bytes, rule->start);
    strbuf_append_u64(bytes, rule->end);
    strbuf_append_u32(bytes, rule->return_register);
    strbuf_append_u32(bytes, (uint32_t)rule->is_signal_frame | (uint32_t)rule->is_outermost << 1);
    strbuf_append_u32(bytes, rule->expression_count);
    for (uint32_t i = 0; i < rule->expression_count; i++) {
        const struct unwind_expression *expression = &rule->expressions[i];
        strbuf_append_u32(bytes, expression->target_register);
        strbuf_append_u32(bytes, expression->length);
        strbuf_append_bytes(bytes, expression->operations, expression->length * sizeof *expression->operations);
    }
}

bool unwind_rule_decode(struct cursor *bytes, struct arena *arena, struct unwind_rule *rule)
{
    rule->start = cursor_read_u64(bytes);
    rule->end = cursor_read_u64(bytes);
    rule->return_register = cursor_read_u32(bytes);
    uint32_t flags = cursor_read_u32(bytes);
    rule->is_signal_frame = flags & 1;
    rule->is_outermost = flags & 2;
    rule->expression_count = cursor_read_u32(bytes);
    if (rule->return_register >= RAW_REGISTER_COUNT || rule->expression_count - 1 > RAW_REGISTER_COUNT)
        return false;
    struct unwind_expression *expressions = arena_allocate(arena, rule->expression_count * sizeof *expressions);
    rule->expressions = expressions;
    for (struct unwind_expression *expression = expressions; expression < expressions + rule->expression_count;
         expression++) {
        expression->target_register = cursor_read_u32(bytes);
        expression->length = cursor_read_u32(bytes);
        size_t size = expression->length * sizeof *expression->operations;
        const uint8_t *operations = cursor_skip(bytes, size);
        if (!operations || expression->target_register >= RAW_REGISTER_COUNT ||
            expression->length - 1 >= EXPRESSION_LENGTH_LIMIT)
            return false;
        expression->operations = memcpy(arena_allocate(arena, size), operations, size);
    }
    return true;
}
