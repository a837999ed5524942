// Maps a DWARF scope to a row of the function table. With -g1 or -gline-tables-only, a minimal DIE has little more than
// an unqualified name. The function's symbol then supplies the full name. Without a symbol, minimal DIEs remain
// distinct functions unless they have code at the same source line.
#pragma once

#include "finalize/object/dwarf/names.h"
#include "finalize/object/dwarf/scopes.h"
#include "finalize/object/symbolization.h"

// Returns the symbol that contains `address`, or nullptr.
typedef const struct symbol *symbol_lookup_callback(void *context, uint64_t address);

struct cached_function {
    void *origin;
    uint32_t id;
    bool needs_symbol, is_minimal;
};

// A source line at which a function with a minimal DIE has code.
struct minimal_line {
    const char *name;
    uint32_t file, line;
    uint32_t function;
};

struct minimal_use {
    uint64_t function, unit_offset;
};

// Zero-initialize it and set the first four members.
struct function_index {
    struct dwarf_name_builder *name_builder;
    struct symbolization *symbolization;
    symbol_lookup_callback *find_symbol;
    void *context;
    uint64_t unit_offset; // The DIE offset of the current unit. The caller updates it.
    ID_TABLE(struct cached_function, id) function_cache;
    ID_TABLE(struct minimal_line, function) minimal_lines;
    ID_SET(struct minimal_use) minimal_uses;
};

// Returns the function id, or NO_ID if the scope is unnamed. `file` and `line` locate any non-inlined code of `scope`.
uint32_t function_index_intern_scope(struct function_index *index, struct code_scope *scope, uint32_t file,
                                     uint32_t line);
void function_index_release(struct function_index *index);
