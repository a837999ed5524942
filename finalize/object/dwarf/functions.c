#include "finalize/object/dwarf/functions.h"

#include "schema/model/clone_suffix.h"
#include "schema/model/openmp.h"

// -gline-tables-only emits only a function's unqualified name. GCC's -g1 emits more, but omits a member's class.
static bool is_minimal_die(struct dwarf_name_builder *name_builder, Dwarf_Die *die, const char *name)
{
    Dwarf_Die declaration = die_get_declaration(*die), parent;
    if (die_get_linkage_name(die))
        return false;
    if (strstr(name, "operator()") && !openmp_find_suffix(name) &&
        die_find_parent(&name_builder->tree, &declaration, &parent))
        return dwarf_tag(&parent) != DW_TAG_class_type && dwarf_tag(&parent) != DW_TAG_structure_type &&
               dwarf_tag(&parent) != DW_TAG_union_type;
    return !die_has_attribute(die, DW_AT_decl_line) && !die_has_attribute(die, DW_AT_artificial);
}

static bool has_parameters(Dwarf_Die *die)
{
    DIE_EACH_CHILD(child, die)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            return true;
    return false;
}

// GCC gives a static function no linkage name, and under -g1 neither a scope nor any type.
static bool can_be_missing_scope(struct dwarf_name_builder *name_builder, Dwarf_Die *die)
{
    Dwarf_Die declaration = die_get_declaration(*die), parent;
    if (!die_is_cpp(die) || die_get_linkage_name(die) || die_has_attribute(die, DW_AT_type) ||
        die_has_attribute(die, DW_AT_artificial))
        return false;
    return !has_parameters(&declaration) && die_find_parent(&name_builder->tree, &declaration, &parent) &&
           dwarf_tag(&parent) == DW_TAG_compile_unit;
}

// Under -g1 the body of a coroutine has no parameter, and so no frame type that identifies it.
static bool can_be_untyped_coroutine(Dwarf_Die *die)
{
    return die_has_attribute(die, DW_AT_artificial) && !die_get_linkage_name(die) && die_is_cpp(die) &&
           !has_parameters(die);
}

// A function's partitions and clones share one DIE, so they share one name, without a suffix such as ".isra.0".
static uint32_t add_symbol_function(struct function_index *index, const struct symbol *symbol, uint32_t file)
{
    struct symbol base_symbol = *symbol;
    const char *suffix = string_starts_with(symbol->name, "_Z") ? find_clone_suffix(symbol->name) : nullptr;
    if (suffix)
        base_symbol.name =
            string_pool_add_bytes(&index->symbolization->tables.strings, symbol->name, (size_t)(suffix - symbol->name));
    return symbolization_add_symbol(index->symbolization, &base_symbol, file);
}

// Records that the current unit has a DIE for `function`. Returns false if it already had one.
static bool record_unit_use(struct function_index *index, uint32_t function)
{
    uint32_t previous_count = index->minimal_uses.count;
    return ID_INTERN(&index->minimal_uses, &(struct minimal_use){function, index->unit_offset}) == previous_count;
}

// Two DIEs in one unit are distinct functions. DIEs in different units are merged if they have code at the same line.
static uint32_t add_minimal_function(struct function_index *index, struct function function, uint32_t line)
{
    struct profile *tables = &index->symbolization->tables;
    struct minimal_line key = {string_pool_add(&tables->strings, function.name), function.file, line, NO_ID};
    uint32_t existing_id = ID_FIND(&index->minimal_lines, &key);
    if (existing_id != NO_ID && record_unit_use(index, index->minimal_lines.rows[existing_id].function))
        return index->minimal_lines.rows[existing_id].function;
    function.full_name = function.name;
    uint32_t id = profile_add_function(tables, function);
    record_unit_use(index, id);
    return id;
}

static void describe_function(struct function_index *index, struct cached_function *cache_entry, Dwarf_Die *origin,
                              const struct code_scope *scope, uint32_t file, uint32_t line)
{
    struct function function;
    cache_entry->needs_symbol = true;
    if (!dwarf_name_builder_describe_function(index->name_builder, origin, &function))
        return;
    cache_entry->is_minimal = is_minimal_die(index->name_builder, origin, function.name);
    cache_entry->needs_symbol = cache_entry->is_minimal || can_be_missing_scope(index->name_builder, origin) ||
                                can_be_untyped_coroutine(origin);
    function.start_address = scope->start_address;
    // Go gives an inlined function a line, but no file.
    if (cache_entry->is_minimal || (function.file == NO_ID && die_has_attribute(origin, DW_AT_decl_line)))
        function.file = file;
    if (cache_entry->is_minimal)
        function.discriminator = index->unit_offset << 32 ^ dwarf_dieoffset(origin);
    cache_entry->id = cache_entry->is_minimal ? add_minimal_function(index, function, line)
                                              : profile_add_function(&index->symbolization->tables, function);
}

uint32_t function_index_intern_scope(struct function_index *index, struct code_scope *scope, uint32_t file,
                                     uint32_t line)
{
    const struct profile *tables = &index->symbolization->tables;
    Dwarf_Die origin = scope->die;
    if (dwarf_tag(&origin) == DW_TAG_inlined_subroutine)
        die_get_reference(&scope->die, DW_AT_abstract_origin, &origin);
    uint32_t count = index->function_cache.count;
    struct cached_function *cache_entry = ID_ROW(&index->function_cache, &(struct cached_function){origin.addr, NO_ID});
    if (index->function_cache.count > count)
        describe_function(index, cache_entry, &origin, scope, file, line);
    const struct symbol *symbol = cache_entry->needs_symbol && scope->parent_scope == NO_ID
                                      ? index->find_symbol(index->context, scope->start_address)
                                      : nullptr;
    if (symbol && (cache_entry->is_minimal || cache_entry->id == NO_ID || string_starts_with(symbol->name, "_Z"))) {
        cache_entry->id = add_symbol_function(
            index, symbol, cache_entry->id == NO_ID ? file : tables->functions.rows[cache_entry->id].file);
        cache_entry->needs_symbol = cache_entry->is_minimal = false;
    }
    if (cache_entry->is_minimal && line)
        ID_INTERN(&index->minimal_lines,
                  &(struct minimal_line){tables->functions.rows[cache_entry->id].name, file, line, cache_entry->id});
    return cache_entry->id;
}

void function_index_release(struct function_index *index)
{
    id_table_release(&index->function_cache.table);
    id_table_release(&index->minimal_lines.table);
    id_table_release(&index->minimal_uses.table);
}
