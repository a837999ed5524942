// ELF headers and notes: the build id, the segments and the links to debug information. The file is
// read, never mapped, and nothing of DWARF is parsed.
#pragma once

#include "base/string_pool.h"

#include <sys/stat.h>

struct elf_segment {
    uint64_t offset, address, file_size, memory_size;
    bool is_executable;
};

struct elf_file {
    const char *path;         // The path to open.
    const char *display_path; // The path for messages.
    const char *build_id;     // In hex, or empty, as the other strings may be. A supplementary file's checksum counts.
    const char *debug_link, *alternate_link, *alternate_id;
    uint32_t debug_link_crc;
    uint16_t machine, bits;
    bool is_relocatable, has_code, has_symbols, has_debug_info;
    bool is_truncated; // Its table of sections lies beyond its end.
    const struct elf_segment *segments;
    size_t segment_count;
};

// nullptr with errno set, to ENOEXEC if it is no ELF file. The result lives in `strings`.
struct elf_file *elf_file_probe(const char *path, struct string_pool *strings);
// Hashes the executable segments, which identify a build that has no id, stripped or not. Returns 0 if the file has no
// code or cannot be read.
uint64_t elf_file_hash_code(const struct elf_file *file);
// Recorders pad or truncate an id to 20 bytes.
bool is_same_build_id(const char *a, const char *b);
// The build id in a block of ELF notes in the host's byte order, or "".
const char *find_build_id_in_notes(const void *notes, size_t size, struct string_pool *strings);
