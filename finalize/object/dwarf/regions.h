// Finds the function in whose source an outlined OpenMP region is written.
#pragma once

#include "finalize/object/dwarf/die.h"

// Returns false if `function` is not a region, if its symbol already names the parent, or if no parent is found.
bool region_find_parent(struct die_tree *tree, Dwarf_Die *function, Dwarf_Die *parent);
