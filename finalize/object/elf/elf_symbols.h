// Reads the symbols and function ranges of an ELF file, without DWARF debug information.
#pragma once

#include "base/arena.h"
#include "finalize/object/elf/elf_image.h"
#include "finalize/object/symbol_table.h"

// BOLT's name for the original .eh_frame, when it adds a new one for the functions that it moves.
#define BOLT_ORIGINAL_EH_FRAME ".bolt.org.eh_frame"

constexpr int STUB_SECTION_COUNT = 4;
extern const char *const stub_section_names[STUB_SECTION_COUNT];

// Reads the sorted, unnamed address ranges of all FDEs.
void elf_read_frame_bounds(Elf *binary, symbol_table *bounds);
// Reads the symbol tables and PLT stubs, sorted. Either file may be nullptr. Names are valid as long as the files.
void elf_read_symbols(Elf *binary, Elf *debug_elf, const symbol_table *bounds, struct arena *arena,
                      symbol_table *table);
// Reads the fallback symbols, sorted: the binary's .symtab, its MiniDebugInfo and Go's pclntab.
void elf_read_fallback_symbols(Elf *binary, Elf *debug_elf, const symbol_table *bounds, struct arena *arena,
                               symbol_table *table);
// Reads the STT_OBJECT symbols of all symbol tables, sorted.
void elf_read_variables(Elf *binary, Elf *debug_elf, symbol_table *table);
// Appends "name@plt" for each stub. `table` must be sorted on entry, and is unsorted on return.
void elf_add_plt_stubs(Elf *binary, struct arena *arena, symbol_table *table);
// Reads the GOT slots, sorted, each with the name of its target. `symbols` must be sorted.
void elf_read_got_slots(Elf *binary, symbol_table *symbols, symbol_table *slots);
// Returns the address of the .symtab symbol `name`, of any type, or 0.
uint64_t elf_find_symbol_address(const void *elf, const char *name);
