// Demangles Microsoft C++ symbols, which start with '?', and strips the calling convention decorations of 32-bit code.
// For worker processes only.
#pragma once

#include "base/os/workers.h"
#include "base/string_pool.h"
#include "finalize/object/symbol_table.h"

struct demangled_symbol {
    const char *symbol;
    const char *declaration; // Such as "Box::get(int) const". nullptr before demangling, or if demangling failed.
};

// Zero-initialize it and set `limits`. Symbols are demangled in batches, since each batch starts llvm-undname.
struct msvc_demangler {
    const struct worker_limits *limits;
    struct string_pool strings;
    ID_TABLE(struct demangled_symbol, declaration) symbols;
    uint32_t demangled_count;
    bool is_tool_missing; // llvm-undname is not installed, so some names stay mangled.
};

// Strips calling convention decorations from the names of a 32-bit image. Exports have no __cdecl underscore prefix.
void strip_calling_conventions(symbol_table *table, bool is_export_table, struct arena *arena);
// Queues `symbol` and its aliases in `table` for demangling.
void msvc_demangler_queue_symbol(struct msvc_demangler *demangler, const symbol_table *table,
                                 const struct symbol *symbol);
// Demangles the queued symbols, and replaces their names in `table` with the declarations.
void msvc_demangler_demangle_table(struct msvc_demangler *demangler, symbol_table *table);
// Returns the offset of the parameter list in `declaration`, or the string's length if it has none.
size_t find_parameter_list_offset(const char *declaration);
void msvc_demangler_release(struct msvc_demangler *demangler);
