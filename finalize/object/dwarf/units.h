// Symbolizes addresses from DWARF: source lines, functions and inlined call chains.
#pragma once

#include "finalize/object/dwarf/functions.h"
#include "finalize/object/dwarf/split.h"
#include "finalize/object/module_files.h"
#include "finalize/object/symbolization.h"

struct dwarf_request {
    struct split_file_locator locator;
    const struct module_files *files;
    symbol_lookup_callback *find_symbol;
    void *context;
    size_t job_count;
};

// Lookups that DWARF does not cover stay at LEVEL_NONE. For worker processes only.
void dwarf_symbolize_addresses(const struct dwarf_request *request, struct symbolization *symbolization);
// The same for an open ELF file, such as a synthetic one. Addresses below `lowest_code_address` belong to discarded
// code.
void dwarf_symbolize_elf(Elf *elf, uint64_t lowest_code_address, const struct dwarf_request *request,
                         struct symbolization *symbolization);
