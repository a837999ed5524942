//     sum     = product { ("+" | "-") product }
//     product = factor { ("*" | "/") factor }
//     factor  = NUMBER | "{" EVENT "}" | ("-" | "+") factor | "(" sum ")" | ("min" | "max") "(" sum "," sum { "," sum }
//     ")"
#include "schema/model/formula.h"

#include "base/strbuf.h"

#include <assert.h>
#include <math.h>

// Each nesting level can leave three operands on the stack: those of a call, a sum and a product.
constexpr int VALUE_STACK_SIZE = 3 * (FORMULA_NESTING_LIMIT + 1) + 1;

struct parser {
    const char *text, *next;
    struct formula *formula;
    unsigned depth;
};

static char peek_character(struct parser *parser)
{
    parser->next += strspn(parser->next, " \t");
    return *parser->next;
}

static bool accept_token(struct parser *parser, const char *token)
{
    peek_character(parser);
    if (!string_starts_with(parser->next, token))
        return false;
    parser->next += strlen(token);
    return true;
}

[[nodiscard]] static struct error *make_syntax_error(const struct parser *parser, const char *message)
{
    size_t position = 1;
    for (const char *byte = parser->text; byte < parser->next; byte++)
        position += (*byte & 0xc0) != 0x80;
    return error_new_usage("%s at position %zu of '%s'", message, position, parser->text);
}

static void add_step(struct parser *parser, struct formula_step step)
{
    ARRAY_PUSH(&parser->formula->steps, step);
}

[[nodiscard]] static struct error *parse_sum(struct parser *parser);

[[nodiscard]] static struct error *parse_number(struct parser *parser)
{
    char *end;
    double number = strtod(parser->next, &end);
    if (end == parser->next || !isfinite(number))
        return make_syntax_error(parser, "expected a number of ordinary size");
    parser->next = end;
    add_step(parser, (struct formula_step){.kind = STEP_NUMBER, .number = number});
    return nullptr;
}

[[nodiscard]] static struct error *parse_operand(struct parser *parser)
{
    struct formula *formula = parser->formula;
    peek_character(parser);
    size_t length = strcspn(parser->next, "{}");
    const char *name = parser->next;
    parser->next += length;
    while (length && name[length - 1] == ' ')
        length--;
    if (!length)
        return make_syntax_error(parser, "expected the name of an event");
    if (!accept_token(parser, "}"))
        return make_syntax_error(parser, "expected '}'");
    add_step(parser, (struct formula_step){.kind = STEP_OPERAND, .operand = formula->operands.count});
    ARRAY_PUSH(&formula->operands, arena_copy(&formula->arena, name, length));
    return nullptr;
}

[[nodiscard]] static struct error *parse_arguments(struct parser *parser, enum step_kind function)
{
    if (!accept_token(parser, "("))
        return make_syntax_error(parser, "expected '('");
    TRY(parse_sum(parser));
    if (peek_character(parser) != ',')
        return make_syntax_error(parser, "expected ','");
    while (accept_token(parser, ",")) {
        TRY(parse_sum(parser));
        add_step(parser, (struct formula_step){.kind = function});
    }
    return accept_token(parser, ")") ? nullptr : make_syntax_error(parser, "expected ',' or ')'");
}

[[nodiscard]] static struct error *parse_factor(struct parser *parser);

[[nodiscard]] static struct error *parse_nested(struct parser *parser)
{
    if (accept_token(parser, "min"))
        return parse_arguments(parser, STEP_MIN);
    if (accept_token(parser, "max"))
        return parse_arguments(parser, STEP_MAX);
    if (accept_token(parser, "+"))
        return parse_factor(parser);
    if (accept_token(parser, "-")) {
        TRY(parse_factor(parser));
        add_step(parser, (struct formula_step){.kind = STEP_NEGATE});
        return nullptr;
    }
    if (!accept_token(parser, "("))
        return make_syntax_error(parser, "expected a number, an event in braces, min, max or '('");
    TRY(parse_sum(parser));
    return accept_token(parser, ")") ? nullptr : make_syntax_error(parser, "expected ')'");
}

[[nodiscard]] static struct error *parse_factor(struct parser *parser)
{
    char first_character = peek_character(parser);
    if ((first_character >= '0' && first_character <= '9') || first_character == '.')
        return parse_number(parser);
    if (accept_token(parser, "{"))
        return parse_operand(parser);
    if (parser->depth == FORMULA_NESTING_LIMIT)
        return make_syntax_error(parser, "the formula is nested too deeply");
    parser->depth++;
    struct error *err = parse_nested(parser);
    parser->depth--;
    return err;
}

[[nodiscard]] static struct error *parse_product(struct parser *parser)
{
    TRY(parse_factor(parser));
    for (char operator_character; (operator_character = peek_character(parser)) == '*' || operator_character == '/';) {
        parser->next++;
        TRY(parse_factor(parser));
        add_step(parser, (struct formula_step){.kind = operator_character == '*' ? STEP_MULTIPLY : STEP_DIVIDE});
    }
    return nullptr;
}

[[nodiscard]] static struct error *parse_sum(struct parser *parser)
{
    TRY(parse_product(parser));
    for (char operator_character; (operator_character = peek_character(parser)) == '+' || operator_character == '-';) {
        parser->next++;
        TRY(parse_product(parser));
        add_step(parser, (struct formula_step){.kind = operator_character == '+' ? STEP_ADD : STEP_SUBTRACT});
    }
    return nullptr;
}

struct error *formula_parse(const char *text, struct formula *formula)
{
    struct parser parser = {text, text, formula, 0};
    TRY(parse_sum(&parser));
    return peek_character(&parser) ? make_syntax_error(&parser, "expected one of + - * /") : nullptr;
}

static double apply_operator(enum step_kind kind, double left, double right)
{
    switch (kind) {
    case STEP_ADD:
        return left + right;
    case STEP_SUBTRACT:
        return left - right;
    case STEP_MULTIPLY:
        return left * right;
    case STEP_DIVIDE:
        return right == 0 ? NAN : left / right;
    case STEP_MIN:
        return MIN(left, right);
    default:
        return MAX(left, right);
    }
}

double formula_evaluate(const struct formula *formula, const double *values)
{
    double stack[VALUE_STACK_SIZE];
    size_t stack_size = 0;
    ARRAY_EACH(step, &formula->steps) {
        if (step->kind == STEP_NUMBER || step->kind == STEP_OPERAND) {
            assert(stack_size < VALUE_STACK_SIZE);
            stack[stack_size++] = step->kind == STEP_NUMBER ? step->number : values[step->operand];
        } else if (step->kind == STEP_NEGATE) {
            assert(stack_size >= 1);
            stack[stack_size - 1] = -stack[stack_size - 1];
        } else {
            assert(stack_size >= 2);
            stack_size--;
            stack[stack_size - 1] = apply_operator(step->kind, stack[stack_size - 1], stack[stack_size]);
        }
        if (!isfinite(stack[stack_size - 1]))
            return NAN;
    }
    assert(stack_size == 1);
    return stack[0];
}

void formula_release(struct formula *formula)
{
    array_cleanup(&formula->steps);
    array_cleanup(&formula->operands);
    arena_release(&formula->arena);
}
