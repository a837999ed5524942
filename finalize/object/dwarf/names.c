#include "finalize/object/dwarf/names.h"

#include "finalize/object/demangle.h"
#include "finalize/object/dwarf/regions.h"

constexpr int SCOPE_DEPTH_LIMIT = 128;

static bool has_closure_name(const char *demangled_name)
{
    return strstr(demangled_name, "{lambda") || strstr(demangled_name, "$_");
}

// A demangled local name repeats its function's parameters, which a short name must not have.
static bool is_local_entity(const char *linkage_name)
{
    return string_starts_with(linkage_name, "_ZZ");
}

// Returns false unless `function` is the body of a GCC coroutine, whose only parameter points to the frame.
static bool find_coroutine_frame(Dwarf_Die *function, Dwarf_Die *frame_type)
{
    if (!die_has_attribute(function, DW_AT_artificial))
        return false;
    Dwarf_Die pointer;
    DIE_EACH_CHILD(child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (!die_get_reference(&child, DW_AT_type, &pointer) || !die_get_reference(&pointer, DW_AT_type, frame_type))
            return false;
        const char *name = die_get_string(frame_type, DW_AT_name);
        return name && string_starts_with(name, "_Z") && string_ends_with(name, COROUTINE_FRAME_SUFFIX);
    }
    return false;
}

// For outlined functions, such as OpenMP regions, GCC stores the mangled name in DW_AT_name.
// For the body of a coroutine, returns the coroutine's symbol.
static const char *get_symbol(struct dwarf_name_builder *name_builder, Dwarf_Die *function)
{
    const char *linkage_name = die_get_linkage_name(function), *name = die_get_string(function, DW_AT_name);
    Dwarf_Die frame_type;
    if (!linkage_name && find_coroutine_frame(function, &frame_type)) {
        const char *frame_name = die_get_string(&frame_type, DW_AT_name);
        return arena_format(&name_builder->arena, "%.*s", (int)(strlen(frame_name) - strlen(COROUTINE_FRAME_SUFFIX)),
                            frame_name);
    }
    return linkage_name ? linkage_name : name && string_starts_with(name, "_Z") && strchr(name, '.') ? name : nullptr;
}

static bool append_demangled_name(struct dwarf_name_builder *name_builder, Dwarf_Die *function, bool with_parameters,
                                  struct strbuf *out)
{
    const char *symbol = get_symbol(name_builder, function), *name = die_get_string(function, DW_AT_name);
    SCOPED_STRBUF(demangled_name);
    if (!symbol || !demangle_symbol(symbol, with_parameters, &demangled_name))
        return false;
    if (name && name != symbol && die_get_language(function) == DW_LANG_Rust) {
        // Rust's older mangling drops generic arguments and the numbers of closures.
        size_t scope = symbol[1] == 'Z' ? find_qualifier_length(demangled_name.bytes, demangled_name.length) : 0;
        if (scope) {
            strbuf_resize(&demangled_name, scope + strlen("::"));
            strbuf_append(&demangled_name, name);
        }
    } else if (name && name != symbol && (has_closure_name(demangled_name.bytes) || is_local_entity(symbol))) {
        return false;
    }
    strbuf_append(out, demangled_name.bytes);
    return true;
}

// Appends the enclosing function from a closure member's linkage name, for when DWARF does not identify it.
static void add_owner_from_symbol(const char *linkage_name, struct strbuf *out)
{
    SCOPED_STRBUF(name);
    if (!linkage_name || !demangle_symbol(linkage_name, false, &name))
        return;
    size_t length = find_qualifier_length(name.bytes, find_qualifier_length(name.bytes, name.length));
    strbuf_resize(&name, length);
    if (string_ends_with(name.bytes, " const"))
        length -= strlen(" const");
    for (int depth = 0; length && (depth || name.bytes[length - 1] == ')');) {
        length--;
        depth += (name.bytes[length] == ')') - (name.bytes[length] == '(');
        if (!depth)
            break;
    }
    strbuf_append_bytes(out, name.bytes, length);
}

static void add_closure(struct dwarf_name_builder *name_builder, struct closure closure, enum name_style style,
                        struct strbuf *out)
{
    if (closure.owner.addr)
        strbuf_append(out, dwarf_name_builder_get_qualified_name(name_builder, &closure.owner, style));
    else
        add_owner_from_symbol(closure.linkage_name, out);
    strbuf_append_item(out, "::", closure.label);
}

static const char *get_placeholder_name(int tag)
{
    return tag == DW_TAG_namespace    ? "(anonymous namespace)"
           : tag == DW_TAG_subprogram ? "(unnamed function)"
                                      : "(unnamed type)";
}

static void add_scoped_name(struct dwarf_name_builder *name_builder, Dwarf_Die *die, enum name_style style,
                            struct strbuf *out)
{
    Dwarf_Die declaration = die_get_declaration(*die), parent;
    int tag = dwarf_tag(&declaration);
    const struct closure *closure = closure_index_find_closure(&name_builder->closures, &declaration);
    if (closure) {
        add_closure(name_builder, *closure, style, out);
        return;
    }
    if ((tag == DW_TAG_subprogram && append_demangled_name(name_builder, die, false, out)) ||
        !die_find_parent(&name_builder->tree, &declaration, &parent))
        return;
    strbuf_append(out, dwarf_name_builder_get_qualified_name(name_builder, &parent, style));
    const char *name = die_get_string(die, DW_AT_name);
    if (tag == DW_TAG_lexical_block)
        return;
    if (!name && tag == DW_TAG_subprogram) // Clang gives the entry of an OpenMP task only a linkage name.
        name = die_get_linkage_name(die);
    if (name && string_starts_with(name, "operator()") &&
        closure_index_find_closure(&name_builder->closures, &parent)) {
        dwarf_name_builder_append_instance(name_builder, die, name + strlen("operator()"), style, out);
        return;
    }
    strbuf_append_item(out, "::", "");
    dwarf_name_builder_append_instance(name_builder, die, name ? name : get_placeholder_name(tag), style, out);
}

const char *dwarf_name_builder_get_qualified_name(struct dwarf_name_builder *name_builder, Dwarf_Die *die,
                                                  enum name_style style)
{
    uint32_t previous_count = name_builder->names.count;
    // The placeholder terminates the recursion if a name refers to itself.
    uint32_t id = ID_INTERN(&name_builder->names, &(struct cached_name){die->addr, style, "..."});
    if (id == previous_count && name_builder->depth < SCOPE_DEPTH_LIMIT) {
        SCOPED_STRBUF(name);
        name_builder->depth++;
        add_scoped_name(name_builder, die, style, &name);
        name_builder->depth--;
        if (name.length > NAME_LENGTH_LIMIT) {
            strbuf_resize(&name, NAME_LENGTH_LIMIT);
            strbuf_append(&name, "...");
        }
        name_builder->names.rows[id].name = arena_copy_string(&name_builder->arena, strbuf_get_string(&name));
    }
    return name_builder->names.rows[id].name;
}

// An extern "C" function, like main, is displayed without parameters.
static bool has_displayed_parameters(Dwarf_Die *function, const char *name)
{
    return (die_is_cpp(function) || strstr(name, "{lambda")) &&
           (!die_has_attribute(function, DW_AT_external) || strpbrk(name, "<:{"));
}

// Distinguishes functions that have the same name and file: a hash of the declaration line and either the symbol or the
// parameters of the enclosing functions.
static uint64_t compute_discriminator(struct dwarf_name_builder *name_builder, Dwarf_Die *function)
{
    Dwarf_Die scope = die_get_declaration(*function);
    SCOPED_STRBUF(hash_input);
    const char *symbol = get_symbol(name_builder, function);
    strbuf_append_u64(&hash_input, die_get_number(function, DW_AT_decl_line));
    if (symbol && demangle_symbol(symbol, true, &hash_input))
        return hash128_compute(hash_input.bytes, hash_input.length).low;
    for (Dwarf_Die child_die = scope; die_find_parent(&name_builder->tree, &child_die, &scope); child_die = scope)
        if (dwarf_tag(&scope) == DW_TAG_subprogram)
            dwarf_name_builder_append_parameters(name_builder, &scope, NAME_FULL, &hash_input);
    return hash128_compute(hash_input.bytes, hash_input.length).low;
}

bool dwarf_name_builder_describe_function(struct dwarf_name_builder *name_builder, Dwarf_Die *function,
                                          struct function *description)
{
    if (!die_get_string(function, DW_AT_name) && !die_get_linkage_name(function))
        return false;
    SCOPED_STRBUF(full_name);
    Dwarf_Die declaration = die_get_declaration(*function), parent;
    *description =
        (struct function){.name = dwarf_name_builder_get_qualified_name(name_builder, function, NAME_SHORT),
                          .file = source_files_resolve_attribute(&name_builder->files, function, DW_AT_decl_file),
                          .start_line = (uint32_t)die_get_number(function, DW_AT_decl_line)};
    if (strstr(description->name, "{lambda") || !append_demangled_name(name_builder, function, true, &full_name)) {
        strbuf_append(&full_name, dwarf_name_builder_get_qualified_name(name_builder, function, NAME_FULL));
        if (has_displayed_parameters(function, description->name))
            dwarf_name_builder_append_parameters(name_builder, function, NAME_FULL, &full_name);
        description->discriminator = compute_discriminator(name_builder, function);
    } else if (die_get_language(function) == DW_LANG_Rust) {
        description->discriminator = die_get_number(function, DW_AT_decl_line);
    }
    Dwarf_Die frame_type;
    if (description->file == NO_ID && find_coroutine_frame(function, &frame_type))
        description->file = source_files_resolve_attribute(&name_builder->files, &frame_type, DW_AT_decl_file);
    if (description->file == NO_ID && die_find_parent(&name_builder->tree, &declaration, &parent))
        description->file = source_files_resolve_attribute(&name_builder->files, &parent, DW_AT_decl_file);
    description->full_name = arena_copy_string(&name_builder->arena, strbuf_get_string(&full_name));
    description->lambda_order = closure_index_compute_order(&name_builder->closures, description->full_name);
    struct function parent_function;
    if (region_find_parent(&name_builder->tree, function, &parent) &&
        dwarf_name_builder_describe_function(name_builder, &parent, &parent_function))
        description->outlined_from =
            arena_format(&name_builder->arena, "%s\n%s", parent_function.name, parent_function.full_name);
    return *description->name;
}

void dwarf_name_builder_release(struct dwarf_name_builder *name_builder)
{
    die_tree_release(&name_builder->tree);
    closure_index_release(&name_builder->closures);
    id_table_release(&name_builder->files.file_cache.table);
    id_table_release(&name_builder->names.table);
    arena_release(&name_builder->arena);
}
