// Symbolizes addresses in an ELF file from DWARF, then symbol tables, then FDE ranges. For worker processes only.
#pragma once

#include "finalize/symbolize/loops/code_image.h"
#include "finalize/symbolize/symbolize_request.h"

void elf_symbolize_addresses(const struct symbolize_request *request, struct symbolization *symbolization);
bool elf_open_code(const struct symbolize_request *request, struct symbolization *symbolization,
                   struct code_image *code);
