// The names of the functions that a file's DWARF defines at the top level of its units. The index is built on first
// use.
#pragma once

#include "base/string_pool.h"
#include "finalize/object/dwarf/die.h"

// Zero-initialize it and set `dwarf`.
struct definition_index {
    Dwarf *dwarf;
    struct string_pool strings;
    ID_SET(const char *) names;
    bool is_built, is_complete;
};

// Returns false only if the whole DWARF was indexed and defines no function with this symbol.
bool definition_index_can_contain(struct definition_index *index, const char *symbol);
void definition_index_release(struct definition_index *index);
