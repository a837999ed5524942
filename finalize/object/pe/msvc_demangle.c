#include "finalize/object/pe/msvc_demangle.h"

#include "finalize/object/pe/llvm_tool.h"

constexpr int SYMBOL_LENGTH_LIMIT = 1 << 14;
constexpr int ALIAS_LIMIT = 1024;

// __stdcall decorates a name as "_name@8", __fastcall as "@name@8", __vectorcall as "name@@8", and __cdecl as "_name".
static const char *strip_calling_convention(const char *symbol, bool is_export, struct arena *arena)
{
    const char *at_sign = strrchr(symbol, '@');
    bool has_size = at_sign && at_sign > symbol && at_sign[1] && !at_sign[1 + strspn(at_sign + 1, "0123456789")];
    if (!has_size)
        return symbol + (*symbol == '_' && !is_export && symbol[1]);
    if (at_sign[-1] == '@')
        return arena_copy(arena, symbol, (size_t)(at_sign - 1 - symbol));
    // MinGW exports a __stdcall function without the underscore prefix, so in an export "_Z" starts the mangled name.
    bool has_prefix = *symbol == '@' || (*symbol == '_' && !(is_export && symbol[1] == 'Z'));
    return arena_copy(arena, symbol + has_prefix, (size_t)(at_sign - symbol) - has_prefix);
}

void strip_calling_conventions(symbol_table *table, bool is_export_table, struct arena *arena)
{
    ARRAY_EACH(symbol, table) {
        const char *undecorated_name =
            *symbol->name == '?' ? "" : strip_calling_convention(symbol->name, is_export_table, arena);
        if (*undecorated_name)
            symbol->name = undecorated_name;
    }
}

void msvc_demangler_queue_symbol(struct msvc_demangler *demangler, const symbol_table *table,
                                 const struct symbol *symbol)
{
    symbol_table aliases = symbol_table_get_aliases(table, symbol);
    for (size_t i = 0; i <= MIN(aliases.count, ALIAS_LIMIT); i++) {
        const char *name = i ? aliases.items[i - 1].name : symbol->name;
        if (*name == '?' && strlen(name) < SYMBOL_LENGTH_LIMIT && !strpbrk(name, "\r\n"))
            ID_INTERN(&demangler->symbols, &(struct demangled_symbol){string_pool_add(&demangler->strings, name)});
    }
}

size_t find_parameter_list_offset(const char *declaration)
{
    const char *closing_parenthesis = strrchr(declaration, ')');
    // Only qualifiers such as const follow the parameters.
    if (!closing_parenthesis || strpbrk(closing_parenthesis, ":>'"))
        return strlen(declaration);
    size_t depth = 0;
    for (size_t offset = (size_t)(closing_parenthesis - declaration); offset > 0; offset--) {
        depth += declaration[offset] == ')';
        if (declaration[offset] == '(' && !--depth)
            return offset;
    }
    return strlen(declaration);
}

// Interns `declaration` with "(void)" replaced by "()", the form that Itanium demangling produces.
static const char *normalize_declaration(const char *declaration, struct string_pool *strings)
{
    size_t length = find_parameter_list_offset(declaration);
    if (!string_starts_with(declaration + length, "(void)"))
        return string_pool_add(strings, declaration);
    return string_pool_format(strings, "%.*s()%s", (int)length, declaration, declaration + length + strlen("(void)"));
}

// For each symbol, llvm-undname prints the symbol, its declaration if it is valid, and an empty line.
static void parse_undname_output(struct msvc_demangler *demangler, char *output)
{
    for (uint32_t id = demangler->demangled_count; id < demangler->symbols.count; id++) {
        struct demangled_symbol *queued_symbol = &demangler->symbols.rows[id];
        const char *echoed_symbol = llvm_tool_read_line(&output), *declaration = llvm_tool_read_line(&output);
        if (!declaration || !string_equals(echoed_symbol, queued_symbol->symbol))
            return;
        if (*declaration && llvm_tool_read_line(&output))
            queued_symbol->declaration = normalize_declaration(declaration, &demangler->strings);
    }
}

static void run_undname(struct msvc_demangler *demangler)
{
    static const char *const arguments[] = {LLVM_UNDNAME,       "--no-access-specifier", "--no-calling-convention",
                                            "--no-member-type", "--no-return-type",      nullptr};
    SCOPED_STRBUF(input);
    SCOPED_STRBUF(output);
    for (uint32_t id = demangler->demangled_count; id < demangler->symbols.count; id++)
        strbuf_appendf(&input, "%s\n", demangler->symbols.rows[id].symbol);
    // llvm-undname exits with an error if any symbol is invalid, but still demangles the others.
    SCOPED(error) struct error *err = llvm_tool_run(arguments, &input, demangler->limits, &output);
    demangler->is_tool_missing = err && !llvm_tool_is_installed(LLVM_UNDNAME);
    parse_undname_output(demangler, output.bytes);
    demangler->demangled_count = demangler->symbols.count;
}

void msvc_demangler_demangle_table(struct msvc_demangler *demangler, symbol_table *table)
{
    if (demangler->demangled_count < demangler->symbols.count)
        run_undname(demangler);
    ARRAY_EACH(symbol, table) {
        if (*symbol->name != '?' || !demangler->symbols.count)
            continue;
        uint32_t id = ID_FIND(&demangler->symbols,
                              &(struct demangled_symbol){string_pool_add(&demangler->strings, symbol->name)});
        if (id != NO_ID && demangler->symbols.rows[id].declaration)
            symbol->name = demangler->symbols.rows[id].declaration;
    }
}

void msvc_demangler_release(struct msvc_demangler *demangler)
{
    id_table_release(&demangler->symbols.table);
    string_pool_release(&demangler->strings);
}
