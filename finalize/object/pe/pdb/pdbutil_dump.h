// Parses `llvm-pdbutil dump` for the address ranges of a PDB's functions, which llvm-symbolizer does not report.
#pragma once

#include "finalize/object/pe/pdb/pdb.h"
#include "finalize/object/symbol_table.h"

// Appends the public functions, without sizes, to `starts`. Sets `*is_rearranged` if the PDB has an OMAP table: the
// code was reordered after linking, so PDB addresses are not image addresses.
[[nodiscard]] struct error *pdb_list_publics(struct pdb *pdb, symbol_table *starts, bool *is_rearranged);
// Fills `bounds` with sorted, unnamed ranges that include every function with debug information in `lookups`.
[[nodiscard]] struct error *pdb_list_bounds(struct pdb *pdb, const pdb_lookups *lookups, symbol_table *bounds);
