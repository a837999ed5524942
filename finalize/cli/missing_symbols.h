// Finds the up-to-date results of a batch whose missing symbols have become available since they were made.
#pragma once

#include "finalize/symbolize/symbolizer.h"

// A location of a stored result that could have a better name.
struct missing_symbol {
    uint32_t location; // In missing_symbols.profile.
    enum symbol_level stored_level;
    bool *is_outdated; // The flag of the result that has it.
};

// A zero-initialized struct is empty.
struct missing_symbols {
    struct profile profile; // The locations of all results, without names, so that each file is read once.
    ARRAY(struct missing_symbol) list;
};

// `is_outdated` must stay valid until missing_symbols_resolve has run.
void missing_symbols_add(struct missing_symbols *symbols, const struct profile *stored_profile, bool *is_outdated);
// Sets the flag of each result for which `symbolizer` now finds a symbol of a higher level.
void missing_symbols_resolve(struct missing_symbols *symbols, const struct symbolizer *symbolizer);
void missing_symbols_release(struct missing_symbols *symbols);
