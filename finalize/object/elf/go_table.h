// Reads pclntab, the function table that every Go program has for stack traces, even when stripped.
#pragma once

#include "base/cursor.h"
#include "finalize/object/symbol_table.h"

#include <gelf.h>

// Parses a pclntab of Go 1.2 or later; the names point into `bytes`. Since Go 1.18 addresses are relative to
// `text_address`, or to the header's text address if that is 0. Returns false if the table is invalid.
bool go_table_read(struct cursor bytes, uint64_t text_address, symbol_table *table);
// Adds nothing unless the file is a Go program.
void elf_add_go_functions(Elf *binary, symbol_table *table);
