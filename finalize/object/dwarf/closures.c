#include "finalize/object/dwarf/closures.h"

#include "base/os/path.h"
#include "base/strbuf.h"

constexpr int QUALIFIER_LIMIT = 4;

struct scoped_die {
    Dwarf_Die die, scope;
};

// The state of one DIE traversal. GCC nests a closure type and its variable in the enclosing function, so only that
// function is scanned. Clang may emit them anywhere, so the whole compilation unit is scanned.
struct closure_scan {
    struct closure_index *index;
    bool is_whole_unit;
    uint32_t first_closure_id; // The first closure id that this scan added.
    ARRAY(struct scoped_die) variables;
    die_list functions, instances;
};

static bool is_unnamed_type(Dwarf_Die *type)
{
    const char *name = die_get_string(type, DW_AT_name);
    return !name || string_starts_with(name, "<lambda") || string_starts_with(name, "__lambda");
}

// GCC emits a struct with artificial members. Clang emits a class that has only the members of a lambda.
static bool is_closure(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    if ((tag != DW_TAG_class_type && tag != DW_TAG_structure_type) || !is_unnamed_type(type))
        return false;
    bool has_call_operator = false, has_other_members = false, is_artificial = false;
    DIE_EACH_CHILD(member, type) {
        const char *name = dwarf_tag(&member) == DW_TAG_subprogram ? die_get_string(&member, DW_AT_name) : nullptr;
        if (!name)
            continue;
        bool is_call = string_starts_with(name, "operator()");
        has_call_operator |= is_call;
        has_other_members |= !is_call && *name != '~' && *name && !dwarf_hasattr(&member, DW_AT_artificial);
        is_artificial |= strstr(name, "<lambda>") || (is_call && dwarf_hasattr(&member, DW_AT_artificial));
    }
    return is_artificial || (tag == DW_TAG_class_type && !dwarf_hasattr(type, DW_AT_decl_column) &&
                             (has_call_operator || !has_other_members));
}

void collect_template_arguments(Dwarf_Die *instance, die_list *types)
{
    Dwarf_Die type;
    DIE_EACH_CHILD(child, instance) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_template_type_parameter && die_get_reference(&child, DW_AT_type, &type))
            ARRAY_PUSH(types, type);
        if (tag == DW_TAG_GNU_template_parameter_pack)
            DIE_EACH_CHILD(member, &child)
                if (dwarf_tag(&member) == DW_TAG_template_type_parameter &&
                    die_get_reference(&member, DW_AT_type, &type))
                    ARRAY_PUSH(types, type);
    }
}

static void add_closure(struct closure_scan *scan, Dwarf_Die *type, Dwarf_Die *scope)
{
    struct closure closure = {.key = type->addr,
                              .type = *type,
                              .owner = *scope,
                              .file = source_files_resolve_attribute(scan->index->files, type, DW_AT_decl_file),
                              .line = (uint32_t)die_get_number(type, DW_AT_decl_line),
                              .column = (uint32_t)die_get_number(type, DW_AT_decl_column)};
    if (dwarf_tag(scope) == DW_TAG_subprogram && !die_get_string(scope, DW_AT_name) && !die_get_linkage_name(scope))
        closure.owner.addr = nullptr;
    ID_INTERN(&scan->index->closures, &closure);
}

static void scan_children(struct closure_scan *scan, Dwarf_Die *parent, Dwarf_Die *scope, unsigned depth)
{
    if (depth == DIE_DEPTH_LIMIT)
        return;
    DIE_EACH_CHILD(die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block) {
            scan_children(scan, &die, scope, depth + 1);
        } else if (tag == DW_TAG_variable || (tag == DW_TAG_member && dwarf_hasattr(&die, DW_AT_declaration))) {
            if (dwarf_hasattr(&die, DW_AT_name) && !dwarf_hasattr(&die, DW_AT_artificial))
                ARRAY_PUSH(&scan->variables, (struct scoped_die){die, *scope});
        } else if (is_closure(&die)) {
            add_closure(scan, &die, scope);
        }
        bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
                        tag == DW_TAG_structure_type;
        if (!scan->is_whole_unit || !is_scope)
            continue;
        const char *name = dwarf_hasattr(&die, DW_AT_name) ? die_get_string(&die, DW_AT_name) : nullptr;
        if (name && strstr(name, CLANG_CLOSURE))
            ARRAY_PUSH(&scan->instances, die);
        if (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration))
            ARRAY_PUSH(&scan->functions, die);
        scan_children(scan, &die, &die, depth + 1);
    }
}

static struct closure *lookup_closure(struct closure_index *index, Dwarf_Die type)
{
    for (unsigned i = 0; i < QUALIFIER_LIMIT; i++) {
        int tag = dwarf_tag(&type);
        if ((tag != DW_TAG_const_type && tag != DW_TAG_reference_type && tag != DW_TAG_rvalue_reference_type) ||
            !die_get_reference(&type, DW_AT_type, &type))
            break;
    }
    uint32_t id = ID_FIND(&index->closures, &(struct closure){.key = type.addr});
    return id == NO_ID ? nullptr : &index->closures.rows[id];
}

// Clang puts a member's linkage name on its definition only.
static void record_linkage_name(const struct closure_scan *scan, Dwarf_Die *function)
{
    const char *name = die_get_linkage_name(function);
    Dwarf_Die declaration = die_get_declaration(*function), parent;
    if (!name || !string_starts_with(name, "_ZZ") || !die_find_parent(scan->index->tree, &declaration, &parent))
        return;
    struct closure *closure = lookup_closure(scan->index, parent);
    if (!closure)
        return;
    closure->linkage_name = name;
    // Clang emits a closure type outside its enclosing function if that function returns it.
    if (closure->owner.addr &&
        (dwarf_tag(&closure->owner) == DW_TAG_namespace || dwarf_tag(&closure->owner) == DW_TAG_compile_unit))
        closure->owner.addr = nullptr;
}

// The mangled name of an entity local to function _ZF starts with "_ZZF" and "E".
static void find_owner(const struct closure_scan *scan, struct closure *closure)
{
    if (!closure->linkage_name || !string_starts_with(closure->linkage_name, "_ZZ"))
        return;
    ARRAY_EACH(function, &scan->functions) {
        const char *name = die_get_linkage_name(function), *local_name = closure->linkage_name + strlen("_ZZ");
        if (name && string_starts_with(name, "_Z") && string_starts_with(local_name, name + 2) &&
            local_name[strlen(name + 2)] == 'E')
            closure->owner = *function;
    }
}

static bool is_same_scope(Dwarf_Die a, Dwarf_Die b)
{
    return a.addr && b.addr && die_get_declaration(a).addr == die_get_declaration(b).addr;
}

// The variable that a lambda initializes is declared at or before the lambda's line. Later variables are copies.
static void record_variable(struct closure_scan *scan, struct scoped_die *variable)
{
    Dwarf_Die type;
    struct closure *closure =
        die_get_reference(&variable->die, DW_AT_type, &type) ? lookup_closure(scan->index, type) : nullptr;
    uint32_t line = closure ? (uint32_t)die_get_number(&variable->die, DW_AT_decl_line) : 0;
    if (!line || line > closure->line || (closure->variable_name && line >= closure->variable_line))
        return;
    if (!closure->owner.addr && line == closure->line)
        closure->owner = variable->scope;
    if (is_same_scope(closure->owner, variable->scope)) {
        closure->variable_name = die_get_string(&variable->die, DW_AT_name);
        closure->variable_line = line;
    }
}

// Clang emits no DW_AT_decl_column for a closure type, but includes the column in the names of template instances.
static void record_columns(struct closure_scan *scan, Dwarf_Die *instance)
{
    SCOPED(array) string_spans arguments = {};
    SCOPED(array) die_list types = {};
    SCOPED(array) ARRAY(struct closure_position) positions = {};
    SCOPED(array) ARRAY(struct closure *) closures = {};
    split_template_arguments(die_get_string(instance, DW_AT_name), &arguments);
    collect_template_arguments(instance, &types);
    ARRAY_EACH(argument, &arguments) {
        struct closure_position position;
        size_t qualifier_length = string_starts_with(argument->start, "const ") ? strlen("const ") : 0;
        if (parse_closure_position(argument->start + qualifier_length, &position))
            ARRAY_PUSH(&positions, position);
    }
    ARRAY_EACH(type, &types)
        if (lookup_closure(scan->index, *type))
            ARRAY_PUSH(&closures, lookup_closure(scan->index, *type));
    for (size_t i = 0; positions.count == closures.count && i < closures.count; i++)
        if (closures.items[i]->line == positions.items[i].line)
            closures.items[i]->column = positions.items[i].column;
}

static bool is_same_closure_group(const struct closure *a, const struct closure *b)
{
    return string_equals(a->variable_name ? a->variable_name : "", b->variable_name ? b->variable_name : "") &&
           a->file == b->file && (a->owner.addr == b->owner.addr || is_same_scope(a->owner, b->owner));
}

static void assign_label(struct closure_scan *scan, struct closure *closure)
{
    struct closure_index *index = scan->index;
    const struct closure *first = index->closures.rows + scan->first_closure_id,
                         *end = index->closures.rows + index->closures.count;
    struct closure_ordinal ordinal = {};
    uint32_t column_ordinal = 1, die_ordinal = 1;
    bool has_columns = true;
    for (const struct closure *other_closure = first; other_closure < end; other_closure++) {
        if (!is_same_closure_group(other_closure, closure))
            continue;
        ordinal.count++;
        ordinal.position += other_closure->line < closure->line;
        if (other_closure->line != closure->line)
            continue;
        has_columns &= other_closure->column != 0;
        die_ordinal += other_closure < closure;
        column_ordinal += other_closure->column < closure->column ||
                          (other_closure->column == closure->column && other_closure < closure);
    }
    uint32_t number = has_columns ? column_ordinal : die_ordinal;
    struct profile *tables = index->files->tables;
    SCOPED_STRBUF(label);
    strbuf_appendf(&label, "{lambda%s%s", closure->variable_name ? " " : "",
                   closure->variable_name ? closure->variable_name : "");
    if (closure->file != NO_ID)
        strbuf_appendf(&label, "@%s:%u", path_get_basename(tables->files.rows[closure->file].path), closure->line);
    if (number > 1)
        strbuf_appendf(&label, "#%u", number);
    strbuf_append_char(&label, '}');
    ordinal.label = closure->label = string_pool_add(&tables->strings, label.bytes);
    ordinal.position += number;
    ID_INTERN(&index->ordinals, &ordinal);
}

uint64_t closure_index_compute_order(struct closure_index *index, const char *name)
{
    SCOPED_STRBUF(counts);
    SCOPED_STRBUF(positions);
    for (const char *end; (name = strstr(name, "{lambda")) && (end = strchr(name, '}')); name = end) {
        struct closure_ordinal key = {
            .label = string_pool_add_bytes(&index->files->tables->strings, name, (size_t)(end + 1 - name))};
        uint32_t id = ID_FIND(&index->ordinals, &key);
        if (id == NO_ID)
            return 0;
        strbuf_append_u32(&counts, index->ordinals.rows[id].count);
        strbuf_append_u32(&positions, index->ordinals.rows[id].position);
    }
    return counts.length ? hash128_compute(counts.bytes, counts.length).low << 32 |
                               (uint32_t)hash128_compute(positions.bytes, positions.length).low
                         : 0;
}

static void scan_closures_once(struct closure_index *index, Dwarf_Die *root, bool is_whole_unit)
{
    uint32_t previous_count = index->scanned_roots.count;
    if (ID_INTERN(&index->scanned_roots, &root->addr) < previous_count)
        return;
    struct closure_scan scan = {
        .index = index, .is_whole_unit = is_whole_unit, .first_closure_id = index->closures.count};
    scan_children(&scan, root, root, 0);
    ARRAY_EACH(function, &scan.functions)
        record_linkage_name(&scan, function);
    for (uint32_t id = scan.first_closure_id; id < index->closures.count; id++)
        if (!index->closures.rows[id].owner.addr)
            find_owner(&scan, &index->closures.rows[id]);
    ARRAY_EACH(variable, &scan.variables)
        record_variable(&scan, variable);
    ARRAY_EACH(instance, &scan.instances)
        record_columns(&scan, instance);
    for (uint32_t id = scan.first_closure_id; id < index->closures.count; id++)
        assign_label(&scan, &index->closures.rows[id]);
    free(scan.variables.items);
    free(scan.functions.items);
    free(scan.instances.items);
}

const struct closure *closure_index_find_closure(struct closure_index *index, Dwarf_Die *type)
{
    Dwarf_Die root = *type;
    if (!is_closure(type))
        return nullptr;
    if (dwarf_tag(type) == DW_TAG_class_type) {
        if (dwarf_diecu(type, &root, nullptr, nullptr))
            scan_closures_once(index, &root, true);
        return lookup_closure(index, *type);
    }
    do {
        Dwarf_Die child_die = root;
        if (!die_find_parent(index->tree, &child_die, &root))
            return nullptr;
    } while (dwarf_tag(&root) == DW_TAG_lexical_block);
    scan_closures_once(index, &root, false);
    return lookup_closure(index, *type);
}

const char *closure_index_find_label(struct closure_index *index, Dwarf_Die *unit_member,
                                     const struct closure_position *position)
{
    Dwarf_Die unit;
    const char *label = nullptr;
    if (dwarf_diecu(unit_member, &unit, nullptr, nullptr))
        scan_closures_once(index, &unit, true);
    for (const struct closure *closure = index->closures.rows;
         closure && closure < index->closures.rows + index->closures.count; closure++) {
        if (closure->line != position->line || closure->type.cu != unit_member->cu || closure->file == NO_ID ||
            (closure->column && closure->column != position->column))
            continue;
        const char *file = path_get_basename(index->files->tables->files.rows[closure->file].path);
        if (strlen(file) != position->file.length || !string_starts_with(position->file.start, file))
            continue;
        if (label && label != closure->label)
            return nullptr;
        label = closure->label;
    }
    return label;
}

void closure_index_release(struct closure_index *index)
{
    id_table_release(&index->closures.table);
    id_table_release(&index->scanned_roots.table);
    id_table_release(&index->ordinals.table);
}
