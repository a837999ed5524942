// A symbol worker's request and response: addresses in, a frame for each out. The response crosses a pipe from a
// process that its input may have corrupted, so it is validated like any other input.
#pragma once

#include "base/strbuf.h"
#include "finalize/object/symbol_table.h"
#include "schema/model/profile.h"

struct lookup {
    uint64_t address; // For a return address, of the call before it.
    uint32_t location, module;
    uint32_t frame, level; // The result, in the symbolization's own tables.
    bool is_return;
    bool is_examined; // For loops: its function was searched, so without a frame it is in none.
};

constexpr uint64_t DWP_UNIT_ID = 0;
constexpr uint64_t PDB_UNIT_ID = UINT64_MAX;

// A file of debug information that only a worker could find or check.
struct split_file {
    uint64_t unit_id; // Or DWP_UNIT_ID or PDB_UNIT_ID.
    const char *path;
};

struct symbolization {
    struct lookup *lookups; // Sorted by address; not owned.
    size_t lookup_count;
    bool is_data_lookup;                // The lookups are data addresses.
    struct profile tables;              // Only files, functions and frames.
    const char *problem_kind, *problem; // nullptr if there is none.
    bool rejects_file;
    const char *pdb_path; // The PDB that was read, or nullptr.
    ARRAY(struct split_file) split_files;
    struct Dwarf *dwarf; // In a worker, the open DWARF whose entries named the lookups, or nullptr. Not in the reply.
};

// Only the first problem is kept.
PRINTF_LIKE(3)
void symbolization_set_error(struct symbolization *symbolization, const char *kind, const char *format, ...);
// Appends the display name of a symbol: demangled, and without its version.
void format_symbol_name(const char *symbol, bool with_parameters, struct strbuf *out);
// `file` may be NO_ID.
uint32_t symbolization_add_symbol(struct symbolization *symbolization, const struct symbol *symbol, uint32_t file);
// Names the lookup if the table has a symbol at its address.
void symbolization_resolve_lookup(struct symbolization *symbolization, struct lookup *lookup,
                                  const symbol_table *table);
// For a function of which only the bounds are known.
void symbolization_name_by_address(struct symbolization *symbolization, struct lookup *lookup, uint64_t start);
void symbolization_encode(const struct symbolization *symbolization, struct strbuf *reply);
// `symbolization` has its lookups and nothing else. They are changed only if the reply is valid.
bool symbolization_decode(struct symbolization *symbolization, const struct strbuf *reply);
void symbolization_release(struct symbolization *symbolization);
