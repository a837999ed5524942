// One piece of code with several names: the aliases that a library gives a function, and the different functions that a
// compiler or a linker folded into one because their code was equal.
#pragma once

#include "finalize/object/symbolization.h"

// Adds the other symbols at its address in `table` to the outermost function of each resolved lookup.
void add_function_aliases(struct symbolization *symbolization, const struct lookup *first, const struct lookup *end,
                          const symbol_table *table);
// Sets `folded_names` of each looked-up function whose code is shared with others.
void aliases_report_folding(struct symbolization *symbolization, const symbol_table *table);
