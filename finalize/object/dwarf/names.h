// Builds qualified function names. The demangled linkage name is used if there is one and it involves no lambda.
// Otherwise the name is built from the DIE's scopes, template arguments and parameters.
#pragma once

#include "base/strbuf.h"
#include "finalize/object/dwarf/closures.h"

// A closure type in a template argument is only its label in NAME_SHORT, and is fully qualified in NAME_FULL.
enum name_style { NAME_SHORT, NAME_FULL };

struct cached_name {
    void *die;
    uint64_t style;
    const char *name;
};

struct dwarf_name_builder {
    struct die_tree tree;
    struct source_files files;
    struct closure_index closures;
    ID_TABLE(struct cached_name, name) names;
    struct arena arena;
    unsigned depth;
};

// Sets the names, the file and the discriminator of `description`. Returns false if the DIE has no name.
bool dwarf_name_builder_describe_function(struct dwarf_name_builder *name_builder, Dwarf_Die *function,
                                          struct function *description);
// Returns the name with scopes and template arguments, but without parameters. Returns "" for a unit DIE.
const char *dwarf_name_builder_get_qualified_name(struct dwarf_name_builder *name_builder, Dwarf_Die *die,
                                                  enum name_style style);
// `type` may be nullptr, for void.
void dwarf_name_builder_append_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                                    struct strbuf *out);
// Appends a parameter list, such as "(int, char) const".
void dwarf_name_builder_append_parameters(struct dwarf_name_builder *name_builder, Dwarf_Die *function,
                                          enum name_style style, struct strbuf *out);
// Appends the unqualified `name`, with closure types in its template arguments replaced by lambda labels.
void dwarf_name_builder_append_instance(struct dwarf_name_builder *name_builder, Dwarf_Die *die, const char *name,
                                        enum name_style style, struct strbuf *out);
void dwarf_name_builder_release(struct dwarf_name_builder *name_builder);
