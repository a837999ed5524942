// Source lines of JIT-compiled code, from a jitdump's debug records or from the line table that `perf inject --jit`
// makes of them. Both functions add lines to the lookups that have a symbol and no line.
#pragma once

#include "finalize/object/jit.h"

enum jit_lookup_kind : uint8_t { LOOKUP_BY_ADDRESS, LOOKUP_BY_DUMP_OFFSET };

// An address that several of the `loads` cover gets no line.
void jit_add_dump_lines(struct symbolization *symbolization, const code_loads *loads, enum jit_lookup_kind kind);
// `line_table` is the .debug_line section of an injected file, and `symbol` is the file's one function.
void jit_add_injected_lines(struct symbolization *symbolization, struct cursor line_table, const struct symbol *symbol);
