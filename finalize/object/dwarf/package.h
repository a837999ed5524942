// Reads the .debug_cu_index of a .dwp package, which locates each unit's contributions. libdw supports it from 0.191.
#pragma once

#include "base/cursor.h"

// Narrows `section` to the unit's contribution, which may be empty. `section_suffix` is the section's name after
// "debug_". Returns false if `index` does not contain the unit.
bool dwp_find_contribution(struct cursor index, uint64_t unit_id, const char *section_suffix, struct cursor *section);
