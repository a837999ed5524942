// Pairs the lambdas of one function in two builds. Their names contain line numbers, which any edit above them changes.
#pragma once

#include "base/array.h"
#include "base/strbuf.h"

struct positional_function {
    uint64_t line;  // The line number times 1024, plus the ordinal on that line.
    uint64_t order; // A function's lambda_order.
    uint64_t key;
    bool is_resolved; // It is paired, or is known to have no counterpart.
};

// Sorted by line.
struct function_range {
    struct positional_function *first, *end;
};

// Appends `name` without the ":LINE#NUMBER" in each lambda's braces. Returns the last such position, or 0.
uint64_t strip_lambda_lines(const char *name, struct strbuf *out);
// Each baseline lambda gets the key of its counterpart in the target, or a key that no target lambda has.
void pair_lambdas(struct function_range target, struct function_range baseline);
