// Finds the source line of each sampled address of a unit. libdw is not used, because it sorts all sequences into one
// list, which interleaves the rows of discarded code with those of live code.
#pragma once

#include "base/array.h"
#include "base/cursor.h"

struct line_lookup {
    uint64_t address;
    uint64_t file; // The line table's file number.
    uint32_t line;
    bool is_found;
};

typedef ARRAY(struct line_lookup) line_lookups;

// Runs the DWARF 2 to 5 line program in `table`. `lookups` must be sorted by address. The first sequence that covers an
// address is used; sequences that start below `lowest_code_address` are ignored.
void line_table_resolve_addresses(struct cursor table, uint64_t lowest_code_address, line_lookups *lookups);

struct line_row {
    uint64_t offset; // From the start of the sequence.
    size_t index;    // In the order of the table.
    const char *path;
    uint32_t line;
};

typedef ARRAY(struct line_row) line_rows;

// Lists the rows of a table that defines its files with DW_LNE_define_file, as `perf inject --jit` does. The paths
// point into `table`.
void line_table_list_rows(struct cursor table, line_rows *rows);
