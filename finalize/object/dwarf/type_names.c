// Formats type names, for parameter lists and for template arguments that contain closure types.
#include "finalize/object/dwarf/names.h"

#include "finalize/object/demangle.h"

constexpr int TYPE_DEPTH_LIMIT = 192;
constexpr int BASE_DEPTH_LIMIT = 4;

static void append_target_type(struct dwarf_name_builder *name_builder, Dwarf_Die *die, enum name_style style,
                               struct strbuf *out, const char *suffix)
{
    Dwarf_Die target_type;
    dwarf_name_builder_append_type(
        name_builder, die_get_reference(die, DW_AT_type, &target_type) ? &target_type : nullptr, style, out);
    strbuf_append(out, suffix);
}

static void append_pointer_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                                struct strbuf *out, const char *declarator)
{
    Dwarf_Die target;
    if (die_get_reference(type, DW_AT_type, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type) {
        append_target_type(name_builder, &target, style, out, "");
        strbuf_appendf(out, " (%s)", declarator);
        dwarf_name_builder_append_parameters(name_builder, &target, style, out);
    } else {
        append_target_type(name_builder, type, style, out, declarator);
    }
}

static void append_array_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                              struct strbuf *out)
{
    append_target_type(name_builder, type, style, out, " ");
    DIE_EACH_CHILD(range, type) {
        uint64_t count = die_get_number(&range, DW_AT_count) + die_get_number(&range, DW_AT_upper_bound) +
                         (dwarf_hasattr(&range, DW_AT_upper_bound) != 0);
        strbuf_appendf(out, "[%.0llu]", (unsigned long long)count);
    }
}

// A typedef is replaced by its target, as in a demangled name, unless the target is unnamed.
static void append_alias_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                              struct strbuf *out)
{
    Dwarf_Die target;
    int tag = die_get_reference(type, DW_AT_type, &target) ? dwarf_tag(&target) : 0;
    if ((tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type) &&
        !dwarf_hasattr(&target, DW_AT_name) && !dwarf_hasattr(&target, DW_AT_signature) &&
        !closure_index_find_closure(&name_builder->closures, &target))
        strbuf_append(out, dwarf_name_builder_get_qualified_name(name_builder, type, style));
    else
        append_target_type(name_builder, type, style, out, "");
}

static void append_named_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                              struct strbuf *out)
{
    Dwarf_Die definition = *type;
    die_get_reference(type, DW_AT_signature, &definition);
    const struct closure *closure =
        style == NAME_SHORT ? closure_index_find_closure(&name_builder->closures, &definition) : nullptr;
    strbuf_append(out,
                  closure ? closure->label : dwarf_name_builder_get_qualified_name(name_builder, &definition, style));
}

void dwarf_name_builder_append_type(struct dwarf_name_builder *name_builder, Dwarf_Die *type, enum name_style style,
                                    struct strbuf *out)
{
    if (!type || name_builder->depth >= TYPE_DEPTH_LIMIT || out->length > NAME_LENGTH_LIMIT) {
        strbuf_append(out, type ? "..." : "void");
        return;
    }
    name_builder->depth++;
    switch (dwarf_tag(type)) {
    case DW_TAG_pointer_type:
        append_pointer_type(name_builder, type, style, out, "*");
        break;
    case DW_TAG_reference_type:
        append_pointer_type(name_builder, type, style, out, "&");
        break;
    case DW_TAG_rvalue_reference_type:
        append_pointer_type(name_builder, type, style, out, "&&");
        break;
    case DW_TAG_ptr_to_member_type: {
        Dwarf_Die owner;
        const char *scope = die_get_reference(type, DW_AT_containing_type, &owner)
                                ? dwarf_name_builder_get_qualified_name(name_builder, &owner, style)
                                : "";
        append_pointer_type(name_builder, type, style, out, arena_format(&name_builder->arena, " %s::*", scope));
        break;
    }
    case DW_TAG_const_type:
        append_target_type(name_builder, type, style, out, " const");
        break;
    case DW_TAG_volatile_type:
        append_target_type(name_builder, type, style, out, " volatile");
        break;
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
    case DW_TAG_typedef:
        append_alias_type(name_builder, type, style, out);
        break;
    case DW_TAG_array_type:
        append_array_type(name_builder, type, style, out);
        break;
    case DW_TAG_subroutine_type:
        append_target_type(name_builder, type, style, out, " ");
        dwarf_name_builder_append_parameters(name_builder, type, style, out);
        break;
    default:
        append_named_type(name_builder, type, style, out);
    }
    name_builder->depth--;
}

static bool is_pointer_to_const(Dwarf_Die type)
{
    for (unsigned i = 0; i < BASE_DEPTH_LIMIT; i++) {
        bool is_pointer = dwarf_tag(&type) == DW_TAG_pointer_type;
        if (!die_get_reference(&type, DW_AT_type, &type))
            break;
        if (is_pointer) // OpenMP's outlined functions have an artificial pointer to a const integer.
            return dwarf_tag(&type) == DW_TAG_const_type && die_get_reference(&type, DW_AT_type, &type) &&
                   dwarf_tag(&type) != DW_TAG_base_type;
    }
    return false;
}

struct parameter_list {
    struct strbuf text;
    size_t artificial_count;
    bool is_const;
};

static void add_parameter(struct dwarf_name_builder *name_builder, Dwarf_Die *parameter, enum name_style style,
                          struct parameter_list *list)
{
    Dwarf_Die type;
    if (dwarf_tag(parameter) == DW_TAG_unspecified_parameters &&
        !string_ends_with(strbuf_get_string(&list->text), "..."))
        strbuf_append_item(&list->text, ", ", "...");
    if (dwarf_tag(parameter) != DW_TAG_formal_parameter || !die_get_reference(parameter, DW_AT_type, &type))
        return;
    if (die_has_attribute(parameter, DW_AT_artificial)) {
        list->is_const |= !list->artificial_count++ && is_pointer_to_const(type);
        return;
    }
    // A parameter's top-level const is not part of the function type, and only definitions have it.
    if (dwarf_tag(&type) == DW_TAG_const_type)
        die_get_reference(&type, DW_AT_type, &type);
    strbuf_append_item(&list->text, ", ", "");
    dwarf_name_builder_append_type(name_builder, &type, style, &list->text);
}

void dwarf_name_builder_append_parameters(struct dwarf_name_builder *name_builder, Dwarf_Die *function,
                                          enum name_style style, struct strbuf *out)
{
    struct parameter_list list = {};
    Dwarf_Die declaration = die_get_declaration(*function);
    DIE_EACH_CHILD(child, &declaration) {
        add_parameter(name_builder, &child, style, &list);
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
            DIE_EACH_CHILD(member, &child)
                add_parameter(name_builder, &member, style, &list);
    }
    strbuf_appendf(out, "(%s)%s", strbuf_get_string(&list.text), list.is_const ? " const" : "");
    strbuf_release(&list.text);
}

// Formats the template arguments of `instance` that contain a closure type.
static void format_closure_arguments(struct dwarf_name_builder *name_builder, Dwarf_Die *instance,
                                     enum name_style style, string_list *names)
{
    SCOPED(array) die_list types = {};
    collect_template_arguments(instance, &types);
    names->count = 0;
    ARRAY_EACH(type, &types) {
        SCOPED_STRBUF(name);
        dwarf_name_builder_append_type(name_builder, type, style, &name);
        if (strstr(strbuf_get_string(&name), "{lambda") ||
            name_has_closure_type((struct string_span){strbuf_get_string(&name), name.length}))
            ARRAY_PUSH(names, arena_copy_string(&name_builder->arena, name.bytes));
    }
}

static bool find_base_class(Dwarf_Die *type)
{
    DIE_EACH_CHILD(child, type)
        if (dwarf_tag(&child) == DW_TAG_inheritance)
            return die_get_reference(&child, DW_AT_type, type);
    return false;
}

// GCC omits template parameters that were first declared unnamed, as std::tuple's are. A base class may list them.
static bool match_arguments(struct dwarf_name_builder *name_builder, Dwarf_Die *die, size_t expected_count,
                            enum name_style style, string_list *names)
{
    Dwarf_Die origin = *die, declaration = die_get_declaration(*die);
    die_get_reference(die, DW_AT_abstract_origin, &origin);
    format_closure_arguments(name_builder, &origin, style, names);
    for (unsigned i = 0; names->count != expected_count && i < BASE_DEPTH_LIMIT; i++) {
        if (i && !find_base_class(&declaration))
            break;
        format_closure_arguments(name_builder, &declaration, style, names);
    }
    return names->count == expected_count;
}

// GCC emits no template arguments for a generic lambda, but its parameters have those types, possibly as references.
static bool match_parameters(struct dwarf_name_builder *name_builder, Dwarf_Die *die,
                             const struct string_span *arguments, size_t count, enum name_style style,
                             string_list *names)
{
    Dwarf_Die declaration = die_get_declaration(*die), type;
    names->count = 0;
    DIE_EACH_CHILD(child, &declaration) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || dwarf_hasattr(&child, DW_AT_artificial))
            continue;
        const struct closure *closure = nullptr;
        type = child;
        for (unsigned i = 0; i < BASE_DEPTH_LIMIT && !closure && die_get_reference(&type, DW_AT_type, &type); i++)
            closure = closure_index_find_closure(&name_builder->closures, &type);
        if (!closure)
            continue;
        if (names->count == count)
            return false;
        const struct string_span *argument = &arguments[names->count];
        const char *end = memrchr(argument->start, '>', argument->length);
        // The argument must be the closure type itself, not a template instance that contains one.
        if (!end || end[-1] != ')')
            return false;
        SCOPED_STRBUF(name);
        dwarf_name_builder_append_type(name_builder, &type, style, &name);
        strbuf_append(&name, string_starts_with(argument->start, "const ") ? " const" : "");
        strbuf_append_bytes(&name, end + 1, (size_t)(argument->start + argument->length - end - 1));
        ARRAY_PUSH(names, arena_copy_string(&name_builder->arena, name.bytes));
    }
    return names->count == count;
}

// If DWARF does not list the template arguments, Clang's name still contains each closure's source position.
static void append_labels_by_position(struct dwarf_name_builder *name_builder, Dwarf_Die *die, const char *name,
                                      struct strbuf *out)
{
    for (const char *start, *end; (start = strstr(name, CLANG_CLOSURE)); name = end) {
        struct closure_position position;
        if (!(end = parse_closure_position(start, &position)))
            break;
        const char *label = closure_index_find_label(&name_builder->closures, die, &position);
        strbuf_append_bytes(out, name, (size_t)((label ? start : end) - name));
        strbuf_append(out, label ? label : "");
    }
    strbuf_append(out, name);
}

void dwarf_name_builder_append_instance(struct dwarf_name_builder *name_builder, Dwarf_Die *die, const char *name,
                                        enum name_style style, struct strbuf *out)
{
    SCOPED(array) string_spans arguments = {};
    SCOPED(array) string_list names = {};
    size_t closure_count = 0;
    if (name_has_closure_type((struct string_span){name, strlen(name)}))
        split_template_arguments(name, &arguments);
    ARRAY_EACH(argument, &arguments)
        if (name_has_closure_type(*argument))
            arguments.items[closure_count++] = *argument;
    if (!closure_count ||
        !(match_arguments(name_builder, die, closure_count, style, &names) ||
          (*name == '<' && match_parameters(name_builder, die, arguments.items, closure_count, style, &names)))) {
        append_labels_by_position(name_builder, die, name, out);
        return;
    }
    for (size_t i = 0; i < closure_count; i++) {
        strbuf_append_bytes(out, name, (size_t)(arguments.items[i].start - name));
        strbuf_append(out, names.items[i]);
        name = arguments.items[i].start + arguments.items[i].length;
    }
    // Drop the space that GCC inserted only because its notation for a closure type ends in '>'.
    strbuf_append(out, name + (*name == ' ' && !string_ends_with(out->bytes, ">")));
}
