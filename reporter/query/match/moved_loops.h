// Pairs the loops of one function in two builds. Their names contain a line or an address, which any edit may change.
#pragma once

#include "reporter/query/match/lambdas.h"

// Appends a loop's name without its line or address, and returns that position. For any other name, appends nothing and
// returns 0.
uint64_t strip_loop_position(const char *name, struct strbuf *out);
// Like pair_lambdas, but a loop whose counterpart is ambiguous stays unpaired.
void pair_loops(struct function_range target, struct function_range baseline);
