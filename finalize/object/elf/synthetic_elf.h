// Builds an in-memory ELF file for libdw, which reads no other container. It wraps DWARF or CFI sections from other
// formats, or from files that libdw rejects. For worker processes only.
#pragma once

#include "base/array.h"
#include "base/cursor.h"

#include <gelf.h>

struct synthetic_section {
    const char *name;
    uint64_t address;
    struct cursor bytes;
    uint64_t offset; // The offset of `bytes` in the file, or 0 if not yet written. Set by synthetic_elf_write.
};

// An append-only memfd, so the sections that libdw has mapped from an earlier version keep their offsets.
struct synthetic_elf {
    int fd; // 0 until the first write.
};

// Makes `draft->fd` an ELF file of `sections`, which must have one byte order. Returns false with errno set.
bool synthetic_elf_write(struct synthetic_elf *elf_file, uint16_t machine, struct synthetic_section *sections,
                         size_t count);
// Writes such a file and opens it, without retaining a descriptor. Returns nullptr on failure.
Elf *synthetic_elf_open(uint16_t machine, struct synthetic_section *sections, size_t count);
