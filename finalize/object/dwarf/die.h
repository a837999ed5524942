// Navigation in the DIE tree. libdw has no parent links, so parents are found by descending through cached child lists.
#pragma once

#include "base/array.h"
#include "base/id_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// Limits every traversal and reference chain, since corrupt DWARF can contain cycles.
constexpr int DIE_DEPTH_LIMIT = 512;

// DIE parameters are not const, because libdw's are not.
#define DIE_EACH_CHILD(child, parent)                                                        \
    for (Dwarf_Die child, *more_##child = die_get_first_child(parent, &child); more_##child; \
         more_##child = die_get_next_sibling(&child))

static inline Dwarf_Die *die_get_first_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return dwarf_child(parent, child) == 0 ? child : nullptr;
}

static inline Dwarf_Die *die_get_next_sibling(Dwarf_Die *die)
{
    return dwarf_siblingof(die, die) == 0 ? die : nullptr;
}

struct child_span {
    void *parent;
    size_t first_index, count;
};

// Zero-initialize it.
struct die_tree {
    ID_TABLE(struct child_span, first_index) spans;
    ARRAY(uint64_t) children; // The `addr` of each child DIE.
};

bool die_find_parent(struct die_tree *tree, Dwarf_Die *die, Dwarf_Die *parent);
void die_tree_release(struct die_tree *tree);

// These also follow DW_AT_abstract_origin and DW_AT_specification.
Dwarf_Attribute *die_find_attribute(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *value); // Or nullptr.
bool die_has_attribute(Dwarf_Die *die, unsigned attribute);
bool die_get_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
const char *die_get_string(Dwarf_Die *die, unsigned attribute); // Or nullptr.
uint64_t die_get_number(Dwarf_Die *die, unsigned attribute);    // Or 0.
const char *die_get_linkage_name(Dwarf_Die *die);
// Returns the declaration DIE, which is nested in the scope of the source declaration.
Dwarf_Die die_get_declaration(Dwarf_Die die);
// Returns the DW_LANG_* of the DIE's unit, or 0 for a partial unit without one.
int die_get_language(Dwarf_Die *die);
bool die_is_cpp(Dwarf_Die *die);
