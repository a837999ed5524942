// Symbolizes addresses in a PE image. The sources, by priority: DWARF, the PDB's debug information, its public symbols,
// the COFF symbol table, the exports, and the function ranges in .pdata.
#pragma once

#include "finalize/symbolize/loops/code_image.h"
#include "finalize/symbolize/symbolize_request.h"

// `offset` is relative to the load address (an RVA). Returns false unless it is in an executable section.
bool pe_offset_to_address(const struct module *module, const struct elf_file *file, uint64_t offset, uint64_t *address);
// For worker processes only.
void pe_symbolize_addresses(const struct symbolize_request *request, struct symbolization *symbolization);
bool pe_open_code(const struct symbolize_request *request, struct symbolization *symbolization,
                  struct code_image *code);
