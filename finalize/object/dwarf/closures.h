// An index of the closure types of C++ lambdas, with each one's enclosing scope and "{lambda ...}" label.
#pragma once

#include "finalize/object/dwarf/name_parser.h"
#include "finalize/object/dwarf/source_files.h"

struct closure {
    void *key;
    Dwarf_Die type;
    Dwarf_Die owner;           // The enclosing function, class or namespace. `addr` is nullptr if unknown.
    const char *linkage_name;  // A member's linkage name, or nullptr. The fallback for finding the owner.
    const char *variable_name; // The name of the variable that it initializes, or nullptr.
    const char *label;         // Such as "{lambda first@engine.cpp:8}".
    uint32_t file, line, column, variable_line;
};

// A closure's ordinal among the closures that have the same owner and variable name.
struct closure_ordinal {
    const char *label;
    uint32_t position, count;
};

// Zero-initialize it and set `tree` and `files`.
struct closure_index {
    struct die_tree *tree;
    struct source_files *files;
    ID_TABLE(struct closure, type) closures;
    ID_SET(void *) scanned_roots;
    ID_TABLE(struct closure_ordinal, position) ordinals;
};

// Returns nullptr unless `type` is a closure type. The pointer is valid until the next call.
const struct closure *closure_index_find_closure(struct closure_index *index, Dwarf_Die *type);
// Returns the label of the closures at `position` in the unit of `unit_member`, or nullptr if it is not unique.
const char *closure_index_find_label(struct closure_index *index, Dwarf_Die *unit_member,
                                     const struct closure_position *position);
// Computes a function's lambda_order from the lambda labels in its full name.
uint64_t closure_index_compute_order(struct closure_index *index, const char *name);
// The type parameters of a template instance, with packs flattened.
typedef ARRAY(Dwarf_Die) die_list;
void collect_template_arguments(Dwarf_Die *instance, die_list *types);
void closure_index_release(struct closure_index *index);
