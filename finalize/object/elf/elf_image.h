// An ELF file in a worker process. It is memory-mapped, since a SIGBUS terminates only the worker. It is never closed,
// since process exit releases it faster.
#pragma once

#include "base/cursor.h"

#include <elfutils/libdw.h>
#include <gelf.h>

// Returns nullptr with errno set on failure. Retains no descriptor. The mapping is private and writable.
Elf *elf_image_open(const char *path);
// Returns nullptr if no section named `name` has file content.
Elf_Scn *elf_image_find_section(Elf *elf, const char *name, GElf_Shdr *header);
// Finds ".debug_PART" or ".zdebug_PART".
Elf_Scn *elf_image_find_debug_section(Elf *elf, const char *suffix, GElf_Shdr *header);
const char *elf_image_get_section_name(Elf *elf, const GElf_Shdr *header);
struct cursor elf_image_get_section_bytes(Elf *elf, Elf_Scn *section);

enum dwarf_purpose { DWARF_FOR_SYMBOLIZATION, DWARF_FOR_UNWINDING };

// Decompresses the debug sections that `purpose` needs, and hides the others. Returns whether any was compressed. Also
// hides .gnu_debugaltlink, because libdw would open the alternate file without verifying it.
bool elf_image_decompress_sections(Elf *elf, enum dwarf_purpose purpose);
// Calls elf_image_decompress_sections, and opens the DWARF.
Dwarf *elf_image_open_dwarf(Elf *elf, enum dwarf_purpose purpose);
