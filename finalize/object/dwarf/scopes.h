// Finds the innermost function, inlined or not, that contains each sampled address of a unit, in one DIE traversal.
#pragma once

#include "finalize/object/dwarf/die.h"

struct code_scope {
    Dwarf_Die die;
    uint32_t parent_scope; // The scope that it is inlined into, or NO_ID.
    uint32_t depth;
    uint64_t start_address;
};

struct scoped_address {
    uint64_t address;
    uint32_t lookup, scope;
};

struct unit_scopes {
    ARRAY(struct scoped_address) addresses; // Sorted. Their scopes start as NO_ID.
    ARRAY(struct code_scope) scopes;        // Parents precede their children.
    uint64_t lowest_code_address;           // Ranges below it belong to code that the linker discarded.
};

void find_unit_scopes(struct unit_scopes *unit, Dwarf_Die *root);

// A unit that has sampled addresses.
struct sampled_unit {
    Dwarf_Die root;
    uint8_t type;
    bool is_traversed;
    struct unit_scopes scopes;
};

// Traverses the non-split units of a large program on up to `job_count` threads. The caller handles the units that do
// not have `is_traversed` set afterwards.
void find_unit_scopes_in_parallel(Dwarf *dwarf, struct sampled_unit *units, size_t count, size_t job_count);
