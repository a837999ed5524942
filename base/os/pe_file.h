// The headers of a PE/COFF program or library. The file is read, never mapped.
//
// An address here is one in the file: its preferred base plus a relative address (an RVA), as DWARF has them.
#pragma once

#include "base/cursor.h"
#include "base/os/elf_file.h"

constexpr int PE_GUID_SIZE = 16;
constexpr int PE_MACHINE_I386 = 0x14c;
constexpr int PE_MACHINE_X86_64 = 0x8664;
constexpr int PE_MACHINE_ARM64 = 0xaa64;

struct pe_directory {
    uint32_t rva, size;
};

// The PDB that the linker wrote with an image.
struct pdb_reference {
    const char *path; // On the machine that linked it. Empty if there is none.
    const char *key;  // The GUID and the age in hex, as a symbol store names its directories.
    uint8_t guid[PE_GUID_SIZE];
    uint32_t age;
};

struct pe_file {
    // The format-independent part. Each section is a segment, and the machine has its ELF number.
    struct elf_file common;
    const char **section_names;
    uint64_t base;
    uint32_t image_size;
    uint16_t coff_machine;
    struct pe_directory exports, functions;
    uint32_t symbols_offset, symbol_count;
    struct pdb_reference pdb;
};

// nullptr with errno set, to ENOEXEC if it is no PE image. The result lives in `strings`.
struct elf_file *pe_file_probe(const char *path, struct string_pool *strings);
// The section that is loaded at an address, or nullptr.
const struct elf_segment *pe_file_find_section(const struct pe_file *file, uint64_t address);

// `file` must have come from pe_file_probe.
static inline const struct pe_file *pe_file_downcast(const struct elf_file *file)
{
    return (const struct pe_file *)file;
}

static inline struct cursor pe_cursor_create(const void *bytes, size_t size)
{
    return cursor_create(bytes, size, HOST_IS_BIG_ENDIAN);
}
