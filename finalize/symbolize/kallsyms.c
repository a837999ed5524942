#include "finalize/symbolize/kallsyms.h"

#include "finalize/locate/running_system.h"
#include "finalize/object/aliases.h"
#include "finalize/object/symbol_map_lines.h"

// Old recorders give the kernel everything up to its first module, which says nothing about its size.
constexpr int KERNEL_SIZE_LIMIT = 256 << 20;
constexpr int MODULE_ALIGNMENT = 4096;
constexpr int LAST_SYMBOL_SIZE = 4096;
constexpr int PERF_PAGE_SIZE = 4096;
constexpr int SHORT_LINE_SIZE = 32;
// A list this short may be a deliberate description of a few ranges, so it is used even without static functions.
constexpr size_t HANDWRITTEN_SYMBOL_LIMIT = 16;

struct kallsyms_entry {
    uint64_t address;
    const char *name, *module; // The module is "" in the kernel itself.
    char type;
};

typedef ARRAY(struct kallsyms_entry) kallsyms_entries;

struct kallsyms_corruption {
    size_t first_offset;            // Of the first damaged line in the file, or 0 if there is none.
    string_list incomplete_modules; // Any of their symbols may be missing. "" is the kernel itself.
};

// A kernel lists some 200,000 symbols, so these avoid strchr and strcmp where they can.
static bool is_code(char type)
{
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

static bool is_writable_data(char type)
{
    return type == 'd' || type == 'D' || type == 'b' || type == 'B';
}

static bool is_named(const struct kallsyms_entry *symbol, const char *name)
{
    return symbol->name[0] == name[0] && symbol->name[1] == name[1] && string_equals(symbol->name, name);
}

static bool reject_symbol_source(struct symbolization *symbolization, const char *kind, const char *problem)
{
    symbolization_set_error(symbolization, kind, "%s", problem);
    symbolization->rejects_file = true;
    return false;
}

// Once perf has read the kernel's symbols, as it has for the later files of a series, it ends the kernel's mapping one
// whole page after the last of them.
static bool is_one_page_before_end(const struct module *kernel, uint64_t address)
{
    return (address + PERF_PAGE_SIZE - 1) / PERF_PAGE_SIZE * PERF_PAGE_SIZE + PERF_PAGE_SIZE == kernel->text_end;
}

static bool has_recorded_size(const struct module *kernel, const struct kernel_symbols *symbols, uint64_t slide)
{
    static const char *const end_symbols[] = {"_etext", "_einittext", "_edata", "_end"};
    for (size_t i = 0; i < COUNT_OF(end_symbols); i++) {
        uint64_t end = symbols->find(symbols->symbols, end_symbols[i]) + slide;
        if (end == kernel->text_end || is_one_page_before_end(kernel, end))
            return true;
    }
    return is_one_page_before_end(kernel, symbols->last_code + slide) ||
           is_one_page_before_end(kernel, symbols->last_data + slide);
}

bool kernel_find_slide(const struct module *kernel, enum verification verification,
                       const struct kernel_symbols *symbols, struct symbolization *symbolization, uint64_t *slide)
{
    uint64_t anchor = symbols->find(symbols->symbols, *kernel->path ? kernel->path : "_text");
    *slide = 0;
    if (verification == VERIFIED_RECORDED && !(anchor && kernel->load_address && *kernel->path))
        return true;
    if (!kernel->load_address)
        return reject_symbol_source(symbolization, KIND_NAME(KERNEL_ADDRESS_HIDDEN),
                                    "The recording does not say where the kernel was loaded. Record as root, or with "
                                    "kernel.kptr_restrict=0.");
    if (!anchor)
        return reject_symbol_source(
            symbolization, KIND_NAME(KERNEL_SYMBOLS_MISSING),
            "The kernel symbols that were found lack the start of its code, so they were filtered or cut. "
            "Pass a whole copy of the recording machine's /proc/kallsyms with -kallsyms.");
    *slide = kernel->load_address - anchor;
    bool has_size =
        kernel->text_end > kernel->load_address && kernel->text_end - kernel->load_address < KERNEL_SIZE_LIMIT;
    if (verification == VERIFIED_BY_SHAPE && has_size && !has_recorded_size(kernel, symbols, *slide))
        return reject_symbol_source(
            symbolization, KIND_NAME(SHAPE_MISMATCH),
            "The kernel symbols that were found are of another kernel: its code has another size. Pass a "
            "copy of the recording machine's /proc/kallsyms with -kallsyms.");
    return true;
}

// A line is "ADDRESS TYPE NAME", perhaps with "[MODULE]" after it.
static bool parse_line(char *line, struct kallsyms_entry *symbol)
{
    char *remainder = line;
    const char *type;
    if (!symbol_map_read_hex(&remainder, &symbol->address) || !(type = symbol_map_read_token(&remainder)) || type[1] ||
        !(symbol->name = symbol_map_read_token(&remainder)))
        return false;
    symbol->type = *type;
    char *module = *remainder ? symbol_map_read_token(&remainder) : nullptr;
    symbol->module = "";
    if (!module)
        return true;
    if (*module != '[' || !string_ends_with(module, "]"))
        return false;
    module[strlen(module) - 1] = '\0';
    symbol->module = module + 1;
    return true;
}

// Blank lines, comments and the undefined symbols that nm lists stand for no code.
static bool is_ignorable_line(const char *line)
{
    return strchr(" \t\r\n#", *line);
}

static void mark_module_incomplete(struct kallsyms_corruption *corruption, const char *module)
{
    if (!corruption->incomplete_modules.count || !string_equals(ARRAY_LAST(&corruption->incomplete_modules), module))
        ARRAY_PUSH(&corruption->incomplete_modules, module);
}

// Lines are missing after the last of `symbols`. The kernel's are in address order, so only the end of that symbol is
// unknown. A module's are in no order.
static void record_gap(kallsyms_entries *symbols, size_t offset, struct kallsyms_corruption *corruption)
{
    if (!symbols->count || ARRAY_LAST(symbols).type == '?')
        return;
    struct kallsyms_entry previous = ARRAY_LAST(symbols);
    corruption->first_offset = corruption->first_offset ? corruption->first_offset : offset;
    if (*previous.module)
        mark_module_incomplete(corruption, previous.module);
    ARRAY_PUSH(symbols, (struct kallsyms_entry){previous.address + 1, "", previous.module, '?'});
}

static bool is_kernel_in_address_order(const kallsyms_entries *symbols)
{
    uint64_t previous_address = 0;
    ARRAY_EACH(symbol, symbols) {
        if (*symbol->module || symbol->type == '?')
            continue;
        if (symbol->address < previous_address)
            return false;
        previous_address = symbol->address;
    }
    return true;
}

// Returns whether any line was a symbol, with an address or without.
static bool parse_kallsyms(struct strbuf *content, kallsyms_entries *symbols, struct kallsyms_corruption *corruption)
{
    struct kallsyms_entry symbol;
    bool is_list = false, follows_gap = false;
    char *next = content->bytes;
    ARRAY_RESERVE(symbols, content->length / SHORT_LINE_SIZE);
    while (next) {
        const char *start = next;
        // What follows a zero-filled block is the end of another line, even if it parses.
        bool has_zeros = *strchrnul(start, '\n') != '\n', is_ignorable = !has_zeros && is_ignorable_line(start);
        char *line = symbol_map_read_line(content, &next);
        if (!line)
            break;
        if (has_zeros || !parse_line(line, &symbol)) {
            if (!is_ignorable)
                record_gap(symbols, (size_t)(start - content->bytes), corruption);
            follows_gap |= !is_ignorable && symbols->count;
            continue;
        }
        is_list = true;
        if (!symbol.address)
            continue;
        if (follows_gap && *symbol.module)
            mark_module_incomplete(corruption, symbol.module);
        follows_gap = false;
        ARRAY_PUSH(symbols, symbol);
    }
    // A line without its end may have half a name, but it still ends the symbol before it.
    size_t tail_offset = next ? (size_t)(next - content->bytes) : 0;
    bool has_tail_symbol = next && parse_line(next, &symbol) && symbol.address;
    if (content->length - tail_offset > 1 && symbols->count && *ARRAY_LAST(symbols).module &&
        !(has_tail_symbol && *symbol.module))
        record_gap(symbols, tail_offset, corruption);
    if (has_tail_symbol) {
        symbol.type = '?';
        ARRAY_PUSH(symbols, symbol);
    }
    if (corruption->first_offset && !is_kernel_in_address_order(symbols))
        mark_module_incomplete(corruption, "");
    return is_list;
}

static bool is_module_incomplete(const struct kallsyms_corruption *corruption, const struct module *module,
                                 struct string_pool *strings)
{
    const char *name = module->kind == MODULE_KERNEL ? "" : normalize_kernel_module_name(module->name, strings);
    ARRAY_EACH(module_name, &corruption->incomplete_modules)
        if (string_equals(*module_name, name))
            return true;
    return false;
}

// Every kernel has static functions. Where they were filtered out, their addresses fall to the symbols before them.
static bool is_filtered(const kallsyms_entries *symbols, const struct symbol_map *source)
{
    ARRAY_EACH(symbol, symbols)
        if (symbol->type == 't')
            return false;
    return source->verification != VERIFIED_RECORDED;
}

static uint64_t find_symbol_address(const void *symbols, const char *name)
{
    ARRAY_EACH(symbol, (const kallsyms_entries *)symbols)
        if (!*symbol->module && is_named(symbol, name))
            return symbol->address;
    return 0;
}

static struct kernel_symbols describe_kernel(const kallsyms_entries *symbols)
{
    struct kernel_symbols kernel = {.find = find_symbol_address, .symbols = symbols};
    ARRAY_EACH(symbol, symbols) {
        if (!*symbol->module && is_code(symbol->type))
            kernel.last_code = MAX(kernel.last_code, symbol->address);
        if (!*symbol->module && is_writable_data(symbol->type))
            kernel.last_data = MAX(kernel.last_data, symbol->address);
    }
    return kernel;
}

static bool is_function(const struct kallsyms_entry *symbol)
{
    return is_code(symbol->type) && !is_named(symbol, "_etext") && !is_named(symbol, "_einittext") &&
           !is_mapping_symbol(symbol->name);
}

// The linker's section boundary symbols are listed as data too.
static bool is_variable(const struct kallsyms_entry *symbol)
{
    static const char *const boundary_symbols[] = {"_sdata", "_edata", "_end", "_stext", "_etext"};
    static const char *const boundary_substrings[] = {"_start", "_begin", "_stop", "_end", "_base", "_limit"};
    for (size_t i = 0; i < COUNT_OF(boundary_symbols); i++)
        if (string_equals(symbol->name, boundary_symbols[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(boundary_substrings); i++)
        if (string_starts_with(symbol->name, "__") && strstr(symbol->name, boundary_substrings[i]))
            return false;
    return strchr("dDbBrR", symbol->type) && !is_mapping_symbol(symbol->name);
}

// The list has no sizes, so a symbol reaches to the next. Unselected symbols only bound others.
static void select_symbols(const kallsyms_entries *symbols, const char *module,
                           bool (*is_selected)(const struct kallsyms_entry *), symbol_table *table)
{
    ARRAY_RESERVE(table, *module ? 0 : symbols->count);
    ARRAY_EACH(symbol, symbols) {
        if (*symbol->module != *module || (*module && !string_equals(symbol->module, module)))
            continue;
        ARRAY_PUSH(table, (struct symbol){.address = symbol->address,
                                          .size = is_selected(symbol),
                                          .name = symbol->name,
                                          .is_local = symbol->type == 't' || symbol->type == 'd' ||
                                                      symbol->type == 'b' || symbol->type == 'r',
                                          .is_weak = symbol->type == 'w' || symbol->type == 'W'});
    }
    symbol_table_sort(table);
    uint64_t next = 0;
    for (size_t i = table->count; i-- > 0;) {
        struct symbol *symbol = &table->items[i];
        if (i + 1 < table->count && symbol[1].address > symbol->address)
            next = symbol[1].address;
        // A whole list goes on past the kernel's code, but not past a module's.
        symbol->size *= next ? next - symbol->address : *module ? LAST_SYMBOL_SIZE : 0;
    }
}

static bool has_code_in_module(const symbol_table *table, const struct module *module)
{
    ARRAY_EACH(symbol, table)
        if (symbol->size && symbol->address - module->load_address < module->text_end)
            return true;
    return false;
}

// Makes a module's addresses count from its start, since each boot loads it elsewhere. Returns that start, which is
// taken from the first function if `start` is 0.
static uint64_t rebase_symbols(symbol_table *table, uint64_t start)
{
    ARRAY_EACH(symbol, table) {
        if (symbol->size && !start)
            start = symbol->address & -(uint64_t)MODULE_ALIGNMENT;
        if (!start || symbol->address < start)
            *symbol = (struct symbol){.name = ""};
        else
            symbol->address -= start;
    }
    return start;
}

static void symbolize_module(const kallsyms_entries *symbols, const struct symbol_map *source,
                             const struct module *module, struct symbolization *symbolization, struct lookup *first,
                             const struct lookup *end)
{
    SCOPED(array) symbol_table table = {};
    // Only the addresses show that a live kernel without ids is the recorded one.
    bool requires_same_address = source->is_live && source->verification == VERIFIED_BY_SHAPE;
    uint64_t slide = 0;
    if (module->kind == MODULE_KERNEL) {
        struct kernel_symbols kernel = describe_kernel(symbols);
        if (!kernel_find_slide(module, source->verification, &kernel, symbolization, &slide))
            return;
        if (requires_same_address && (slide || (!*module->kernel_release && !has_recorded_size(module, &kernel, 0)))) {
            symbolization->rejects_file = true;
            return;
        }
        select_symbols(symbols, "", symbolization->is_data_lookup ? is_variable : is_function, &table);
    } else {
        select_symbols(symbols, normalize_kernel_module_name(module->name, &symbolization->tables.strings), is_function,
                       &table);
        bool has_recorded_address = source->verification == VERIFIED_RECORDED && has_code_in_module(&table, module);
        if (rebase_symbols(&table, has_recorded_address ? module->load_address : 0) != module->load_address &&
            requires_same_address)
            return;
    }
    for (struct lookup *lookup = first; lookup < end; lookup++) {
        lookup->address -= slide;
        symbolization_resolve_lookup(symbolization, lookup, &table);
    }
    add_function_aliases(symbolization, first, end, &table);
}

// Returns false, with the error set, if no name in the list can be used.
static bool validate_list(const kallsyms_entries *symbols, bool is_list, const struct symbol_map *source,
                          struct symbolization *symbolization)
{
    if (!symbols->count)
        symbolization_set_error(
            symbolization, KIND_NAME(KERNEL_SYMBOLS_MISSING),
            is_list ? "%s has no addresses, as happens without privileges. Copy /proc/kallsyms as root on "
                      "the recording machine and pass it with -kallsyms."
                    : "%s is no list of kernel symbols in plain text. Pass an unchanged copy of "
                      "/proc/kallsyms with -kallsyms.",
            source->display_path);
    else if (symbols->count > HANDWRITTEN_SYMBOL_LIMIT && is_filtered(symbols, source))
        symbolization_set_error(symbolization, KIND_NAME(KERNEL_SYMBOLS_FILTERED),
                                "%s has no static functions, so it was filtered and is not used. Pass a whole copy of "
                                "/proc/kallsyms with -kallsyms.",
                                source->display_path);
    else
        return true;
    symbolization->rejects_file = true;
    return false;
}

void kallsyms_symbolize(struct strbuf *content, const struct symbol_map *source, const struct profile *profile,
                        struct symbolization *symbolization)
{
    SCOPED(array) kallsyms_entries symbols = {};
    struct kallsyms_corruption corruption = {};
    bool is_list = parse_kallsyms(content, &symbols, &corruption);
    if (corruption.first_offset)
        symbolization_set_error(
            symbolization, KIND_NAME(KERNEL_SYMBOLS_FILTERED),
            "%s is damaged at offset %zu, so the code whose symbols may be missing has no names. Pass a "
            "whole copy of /proc/kallsyms with -kallsyms.",
            source->display_path, corruption.first_offset);
    struct lookup *end = symbolization->lookups +
                         (validate_list(&symbols, is_list, source, symbolization) ? symbolization->lookup_count : 0);
    for (struct lookup *first = symbolization->lookups, *next; first < end; first = next) {
        const struct module *module = &profile->modules.rows[first->module];
        for (next = first; next < end && (next->module == first->module || module->kind == MODULE_KERNEL);)
            next++;
        if (!is_module_incomplete(&corruption, module, &symbolization->tables.strings))
            symbolize_module(&symbols, source, module, symbolization, first, next);
    }
    if (!symbolization->rejects_file && is_filtered(&symbols, source))
        symbolization_set_error(
            symbolization, KIND_NAME(KERNEL_SYMBOLS_FILTERED),
            "%s has no static functions, so it was filtered, and their samples go to the wrong names. Pass "
            "a whole copy of /proc/kallsyms with -kallsyms, and finalize with -force.",
            source->display_path);
    free(corruption.incomplete_modules.items);
}
