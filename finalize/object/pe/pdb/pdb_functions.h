// Symbolizes addresses from the debug information in a PDB: functions, inlined calls and source lines.
#pragma once

#include "finalize/object/pe/pdb/pdb.h"
#include "finalize/object/pe/pe_image.h"
#include "finalize/object/symbolization.h"

// `public_symbols` must be sorted, with its sampled names demangled. On an error, no lookup is changed.
[[nodiscard]] struct error *pdb_symbolize_addresses(struct pdb *pdb, const struct pe_image *image,
                                                    const symbol_table *public_symbols,
                                                    struct symbolization *symbolization);
