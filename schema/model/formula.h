// Arithmetic over events, such as "{page-faults} / ({cpu-clock} / 1e6)": operands in braces, numbers, + - * /,
// parentheses, min and max. A zeroed formula may be released.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

constexpr int FORMULA_NESTING_LIMIT = 64;

enum step_kind {
    STEP_NUMBER,
    STEP_OPERAND,
    STEP_NEGATE,
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_DIVIDE,
    STEP_MIN,
    STEP_MAX
};

struct formula_step {
    enum step_kind kind;
    size_t operand;
    double number;
};

struct formula {
    ARRAY(struct formula_step) steps; // In postfix order.
    string_list operands;             // What stands in braces, in order.
    struct arena arena;
};

// A usage error gives the position of the syntax error, counted in characters from 1.
[[nodiscard]] struct error *formula_parse(const char *text, struct formula *formula);
// `values` has one for each operand. NaN if it divides by zero or overflows.
double formula_evaluate(const struct formula *formula, const double *values);
void formula_release(struct formula *formula);

// Its value is then a sum of samples, with their noise and their share of a total.
static inline bool formula_is_one_operand(const struct formula *formula)
{
    return formula->steps.count == 1 && formula->operands.count == 1;
}
