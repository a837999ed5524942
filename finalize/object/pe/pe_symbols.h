// The function symbols of a PE image without debug information. They have no sizes, so each extends to the first
// probable function boundary, since the next function may have no symbol.
#pragma once

#include "finalize/object/pe/pe_image.h"
#include "finalize/object/symbol_table.h"

// Both append symbols without sizes. Names are decorated, and valid as long as `image` and `arena`.
void pe_add_exports(const struct pe_image *image, symbol_table *starts);
void pe_add_coff_symbols(const struct pe_image *image, struct arena *arena, symbol_table *starts);
// Sorts `starts`, and copies them with sizes to `table`. `is_complete` means that `starts` includes static functions.
void pe_compute_symbol_sizes(const struct pe_image *image, symbol_table *starts, bool is_complete, symbol_table *table);
// Returns the symbol of the function that contains `address`, following chained fragments, or nullptr.
const struct symbol *pe_find_symbol(const struct pe_image *image, const symbol_table *table, uint64_t address);
