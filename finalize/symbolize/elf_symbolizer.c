#include "finalize/symbolize/elf_symbolizer.h"

#include "finalize/object/aliases.h"
#include "finalize/object/dwarf/units.h"
#include "finalize/object/elf/elf_image.h"
#include "finalize/object/elf/elf_symbols.h"
#include "finalize/object/jit_lines.h"
#include "finalize/symbolize/kallsyms.h"
#include "schema/model/jit_identity.h"

#include <errno.h>

struct elf_symbolizer {
    struct symbolization *symbolization;
    Elf *binary, *debug_elf;
    symbol_table symbols, bounds;
    symbol_table fallback_symbols; // Loaded on the first address that `symbols` does not cover.
    struct arena arena;
    bool has_read_fallback_symbols;
};

// Returns the primary symbol table if it covers `address`, and otherwise the fallback table.
static const symbol_table *select_symbol_table(struct elf_symbolizer *symbolizer, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(&symbolizer->symbols, address);
    if (symbol)
        return &symbolizer->symbols;
    if (!symbolizer->has_read_fallback_symbols)
        elf_read_fallback_symbols(symbolizer->binary, symbolizer->debug_elf, &symbolizer->bounds, &symbolizer->arena,
                                  &symbolizer->fallback_symbols);
    symbolizer->has_read_fallback_symbols = true;
    return &symbolizer->fallback_symbols;
}

static const struct symbol *find_symbol(void *symbolizer, uint64_t address)
{
    return symbol_table_find(select_symbol_table(symbolizer, address), address);
}

// These are never called: the kernel or libc uses their first byte as a return address.
static bool is_trampoline(const char *name)
{
    static const char *const names[] = {"__restore_rt",          "__restore",
                                        "__kernel_rt_sigreturn", "__kernel_sigreturn",
                                        "__vdso_rt_sigreturn",   "__default_rt_sa_restorer",
                                        "__default_sa_restorer", "__kernel_sigtramp_rt64",
                                        "__start_context",       "__startcontext"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (string_equals(name, names[i]))
            return true;
    return false;
}

static void symbolize_trampoline(struct elf_symbolizer *symbolizer, struct lookup *lookup)
{
    const struct symbol *symbol = symbol_table_find(&symbolizer->symbols, lookup->address + 1);
    if (!symbol || symbol->address != lookup->address + 1 || !is_trampoline(symbol->name))
        return;
    uint32_t function = symbolization_add_symbol(symbolizer->symbolization, symbol, NO_ID);
    lookup->frame = ID_INTERN(&symbolizer->symbolization->tables.frames,
                              &(struct frame){NO_ID, function, NO_ID, 0, symbol->address});
    lookup->level = LEVEL_SYMBOLS;
}

// Returns false, and stores the error in `symbolization`, if a located file can no longer be opened.
static bool open_file(const struct elf_file *file, struct symbolization *symbolization, Elf **elf)
{
    if (!file || (*elf = elf_image_open(file->path)))
        return true;
    symbolization_set_error(symbolization, KIND_NAME(BINARY_UNREADABLE), "%s cannot be read: %s.", file->display_path,
                            strerror(errno));
    symbolization->rejects_file = true;
    return false;
}

static void symbolize_from_bounds(struct elf_symbolizer *symbolizer, struct lookup *lookup)
{
    const struct symbol *bounds = symbol_table_find(&symbolizer->bounds, lookup->address);
    if (bounds)
        symbolization_name_by_address(symbolizer->symbolization, lookup, bounds->address);
}

// The compilation unit of a `perf inject --jit` file has no address range, so the DWARF symbolizer skips it.
static void add_injected_lines(const struct elf_symbolizer *symbolizer)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_image_find_debug_section(symbolizer->debug_elf, "line", &header);
    if (section && symbolizer->symbols.count == 1)
        jit_add_injected_lines(symbolizer->symbolization, elf_image_get_section_bytes(symbolizer->debug_elf, section),
                               symbolizer->symbols.items);
}

static void symbolize_variables(const struct elf_symbolizer *symbolizer)
{
    SCOPED(array) symbol_table variables = {};
    elf_read_variables(symbolizer->binary, symbolizer->debug_elf, &variables);
    for (size_t i = 0; i < symbolizer->symbolization->lookup_count; i++)
        symbolization_resolve_lookup(symbolizer->symbolization, &symbolizer->symbolization->lookups[i], &variables);
}

// Returns false, and stores the error in the symbolization, if the files cannot be used.
static bool open_files(const struct symbolize_request *request, struct elf_symbolizer *symbolizer, uint64_t *slide)
{
    const struct module_files *files = request->files;
    if (!open_file(files->binary, symbolizer->symbolization, &symbolizer->binary))
        return false;
    if (files->debug == files->binary)
        symbolizer->debug_elf = symbolizer->binary;
    else if (!open_file(files->debug, symbolizer->symbolization, &symbolizer->debug_elf))
        return false;
    return request->module->kind != MODULE_KERNEL ||
           kernel_find_slide(
               request->module, files->verification_result.verification,
               &(struct kernel_symbols){.find = elf_find_symbol_address, .symbols = symbolizer->debug_elf},
               symbolizer->symbolization, slide);
}

bool elf_open_code(const struct symbolize_request *request, struct symbolization *symbolization,
                   struct code_image *code)
{
    struct elf_symbolizer symbolizer = {.symbolization = symbolization};
    SCOPED(array) symbol_table fallback_symbols = {};
    size_t size = 0;
    if (!open_files(request, &symbolizer, &code->slide))
        return false;
    Elf *elf = symbolizer.binary ? symbolizer.binary : symbolizer.debug_elf;
    const char *bytes = elf_rawfile(elf, &size);
    code->bytes = cursor_create(bytes, size, elf_image_get_section_bytes(elf, nullptr).is_swapped);
    elf_read_frame_bounds(elf, &code->bounds);
    elf_read_symbols(symbolizer.binary, symbolizer.debug_elf, &code->bounds, &code->arena, &code->symbols);
    elf_read_got_slots(elf, &code->symbols, &code->got_slots);
    elf_read_fallback_symbols(symbolizer.binary, symbolizer.debug_elf, &code->bounds, &code->arena, &fallback_symbols);
    ARRAY_EACH(symbol, &fallback_symbols)
        ARRAY_PUSH(&code->symbols, *symbol);
    symbol_table_sort(&code->symbols);
    return true;
}

void elf_symbolize_addresses(const struct symbolize_request *request, struct symbolization *symbolization)
{
    const struct module *module = request->module;
    const struct module_files *files = request->files;
    struct lookup *end = symbolization->lookups + symbolization->lookup_count;
    struct elf_symbolizer symbolizer = {.symbolization = symbolization};
    uint64_t slide = 0;
    if (!open_files(request, &symbolizer, &slide))
        return;
    for (struct lookup *lookup = symbolization->lookups; lookup < end; lookup++)
        lookup->address -= slide;
    if (symbolization->is_data_lookup) {
        symbolize_variables(&symbolizer);
        return;
    }
    elf_read_frame_bounds(symbolizer.binary, &symbolizer.bounds);
    elf_read_symbols(symbolizer.binary, symbolizer.debug_elf, &symbolizer.bounds, &symbolizer.arena,
                     &symbolizer.symbols);
    // A kernel module's DWARF is invalid until its relocations are applied.
    if (files->debug && files->debug->has_debug_info && !files->debug->is_relocatable && !request->skips_debug_info)
        dwarf_symbolize_addresses(
            &(struct dwarf_request){
                {list_split_file_paths, request}, files, find_symbol, &symbolizer, request->limits->job_count},
            symbolization);
    for (struct lookup *lookup = symbolization->lookups; lookup < end; lookup++) {
        if (lookup->is_return)
            symbolize_trampoline(&symbolizer, lookup);
        if (lookup->level == LEVEL_NONE)
            symbolization_resolve_lookup(symbolization, lookup, select_symbol_table(&symbolizer, lookup->address));
        if (lookup->level == LEVEL_NONE)
            symbolize_from_bounds(&symbolizer, lookup);
    }
    if (symbolizer.debug_elf && !request->skips_debug_info && module_is_injected_jit(module))
        add_injected_lines(&symbolizer);
    add_function_aliases(symbolization, symbolization->lookups, end, &symbolizer.symbols);
    add_function_aliases(symbolization, symbolization->lookups, end, &symbolizer.fallback_symbols);
    if (!module_is_kernel_code(module)) // The kernel aliases dozens of system calls to one stub by design.
        aliases_report_folding(symbolization, &symbolizer.symbols);
    free(symbolizer.symbols.items);
    free(symbolizer.fallback_symbols.items);
    free(symbolizer.bounds.items);
    arena_release(&symbolizer.arena);
}
