// The source files that DWARF refers to by number, as full paths with their checksums.
#pragma once

#include "base/cursor.h"
#include "finalize/object/dwarf/die.h"
#include "schema/model/profile.h"

struct cached_file {
    Dwarf_CU *unit;
    uint64_t file_number;
    uint32_t id;
};

struct source_files {
    struct profile *tables;
    Dwarf *dwarf;
    struct cursor line_section; // Of `dwarf`.
    ID_TABLE(struct cached_file, id) file_cache;
};

// Both return a file id in `tables`, or NO_ID.
uint32_t source_files_resolve_number(struct source_files *files, Dwarf_CU *unit, uint64_t file_number);
uint32_t source_files_resolve_attribute(struct source_files *files, Dwarf_Die *die, unsigned attribute);
// Returns the MD5 of file `file_number` in a DWARF 5 line table, or nullptr if it has none. libdw does not expose it.
const uint8_t *line_table_find_md5(struct cursor table, uint64_t file_number);
