#include "finalize/object/aliases.h"

#include "finalize/object/dwarf/definitions.h"

constexpr int ALIAS_LIMIT = 1024;
constexpr int LISTED_NAME_LIMIT = 4;

struct aliased_function {
    const struct symbol *symbol;
    uint64_t function;
    bool is_from_dwarf;
};

typedef ID_TABLE(struct aliased_function, is_from_dwarf) aliased_function_table;

// Finds the functions whose entry has more than one symbol.
static void find_aliased_functions(const struct symbolization *symbolization, const struct lookup *first,
                                   const struct lookup *end, const symbol_table *table,
                                   aliased_function_table *functions)
{
    for (const struct lookup *lookup = first; lookup < end; lookup++) {
        if (lookup->level < LEVEL_SYMBOLS)
            continue;
        const struct frame *frame = &symbolization->tables.frames.rows[lookup->frame];
        while (frame->inlined_into != NO_ID)
            frame = &symbolization->tables.frames.rows[frame->inlined_into];
        const struct symbol *symbol = symbol_table_find(table, frame->copy_start ? frame->copy_start : lookup->address);
        if (!symbol)
            continue;
        // A function from DWARF need not have the name of its only symbol.
        if (lookup->level == LEVEL_DEBUG_INFO || symbol_table_get_aliases(table, symbol).count > 1) {
            struct aliased_function *aliased = ID_ROW(functions, &(struct aliased_function){symbol, frame->function});
            aliased->is_from_dwarf |= lookup->level == LEVEL_DEBUG_INFO;
        }
    }
}

// False if it is the function's own name.
static bool add_alias(const struct function *function, const char *symbol, bool with_parameters, struct strbuf *lines)
{
    SCOPED_STRBUF(name);
    format_symbol_name(symbol, with_parameters, &name);
    if (!name.length || string_equals(name.bytes, function->name) || string_equals(name.bytes, function->full_name))
        return false;
    strbuf_append(lines, name.bytes);
    strbuf_append_char(lines, '\n');
    return true;
}

void add_function_aliases(struct symbolization *symbolization, const struct lookup *first, const struct lookup *end,
                          const symbol_table *table)
{
    SCOPED(id_table) aliased_function_table functions = {};
    find_aliased_functions(symbolization, first, end, table, &functions);
    for (uint32_t id = 0; id < functions.count; id++) {
        const struct function *function = &symbolization->tables.functions.rows[functions.rows[id].function];
        symbol_table aliases = symbol_table_get_aliases(table, functions.rows[id].symbol);
        SCOPED_STRBUF(lines);
        for (size_t i = 0; i < MIN(aliases.count, ALIAS_LIMIT); i++) {
            SCOPED_STRBUF(full_line);
            if (!add_alias(function, aliases.items[i].name, true, &full_line))
                continue;
            add_alias(function, aliases.items[i].name, false, &lines);
            strbuf_append(&lines, full_line.bytes);
        }
        if (lines.length)
            profile_add_aliases(&symbolization->tables, (uint32_t)functions.rows[id].function, lines.bytes);
    }
}

static bool is_mangled(const struct symbol *symbol)
{
    return string_starts_with(symbol->name, "_Z") || string_starts_with(symbol->name, "_R");
}

// Nothing marks an alias as one. But a library that makes aliases has a weak, versioned or reserved name among them.
static bool are_library_aliases(symbol_table symbols)
{
    ARRAY_EACH(symbol, &symbols) {
        bool is_reserved = *symbol->name == '_' || symbol->is_weak;
        if (!symbol->is_label && (strchr(symbol->name, '@') || (is_reserved && !is_mangled(symbol))))
            return true;
    }
    return false;
}

// Assembly is never folded, so several names there are deliberate aliases.
static bool is_assembly(const struct profile *tables, uint64_t function)
{
    const char *path = profile_get_file_path(tables, tables->functions.rows[function].file);
    return string_ends_with(path, ".S") || string_ends_with(path, ".s");
}

static bool is_function_symbol(const struct symbol *symbol)
{
    return !symbol->is_label && !strstr(symbol->name, ".localalias") && !string_ends_with(symbol->name, "$local");
}

static bool list_contains(const string_list *names, const char *name)
{
    ARRAY_EACH(entry, names)
        if (*entry == name)
            return true;
    return false;
}

// The variants of a constructor have different symbols, but one name. `definitions` may be nullptr.
static void list_functions(struct symbolization *symbolization, symbol_table aliases,
                           struct definition_index *definitions, string_list *names)
{
    for (size_t i = 0; i < MIN(aliases.count, ALIAS_LIMIT); i++) {
        if (!is_function_symbol(&aliases.items[i]))
            continue;
        // A folded function keeps its DWARF entry, and an alias never had one.
        if (definitions && !is_mangled(&aliases.items[i]) &&
            !definition_index_can_contain(definitions, aliases.items[i].name))
            continue;
        SCOPED_STRBUF(formatted_name);
        format_symbol_name(aliases.items[i].name, true, &formatted_name);
        const char *name = string_pool_add(&symbolization->tables.strings, formatted_name.bytes);
        if (!list_contains(names, name))
            ARRAY_PUSH(names, name);
    }
    ARRAY_SORT(names, string_compare_indirect);
}

static const char *format_group(struct symbolization *symbolization, const string_list *names)
{
    SCOPED_STRBUF(group);
    for (size_t i = 0; i < MIN(names->count, LISTED_NAME_LIMIT); i++)
        strbuf_append_item(&group, " = ", names->items[i]);
    if (names->count > LISTED_NAME_LIMIT)
        strbuf_appendf(&group, " = %zu more", names->count - LISTED_NAME_LIMIT);
    return string_pool_add(&symbolization->tables.strings, group.bytes);
}

void aliases_report_folding(struct symbolization *symbolization, const symbol_table *table)
{
    SCOPED(id_table) aliased_function_table functions = {};
    SCOPED_VALUE(definition_index) struct definition_index definitions = {.dwarf = symbolization->dwarf};
    find_aliased_functions(symbolization, symbolization->lookups, symbolization->lookups + symbolization->lookup_count,
                           table, &functions);
    for (uint32_t id = 0; id < functions.count; id++) {
        const struct aliased_function *aliased = &functions.rows[id];
        symbol_table aliases = symbol_table_get_aliases(table, aliased->symbol);
        SCOPED(array) string_list names = {};
        if (aliases.count > 1 && !are_library_aliases(aliases) &&
            !is_assembly(&symbolization->tables, aliased->function))
            list_functions(symbolization, aliases,
                           symbolization->dwarf && aliased->is_from_dwarf ? &definitions : nullptr, &names);
        if (names.count > 1)
            symbolization->tables.functions.rows[aliased->function].folded_names = format_group(symbolization, &names);
    }
}
