#include "finalize/symbolize/pe_symbolizer.h"

#include "finalize/object/aliases.h"
#include "finalize/object/dwarf/units.h"
#include "finalize/object/elf/synthetic_elf.h"
#include "finalize/object/pe/llvm_tool.h"
#include "finalize/object/pe/msvc_demangle.h"
#include "finalize/object/pe/pdb/pdb_functions.h"
#include "finalize/object/pe/pdb/pdbutil_dump.h"
#include "finalize/object/pe/pe_symbols.h"

#include <errno.h>

#define INSTALL_LLVM_HINT "Install LLVM 13 or later (the package llvm), and run finalize -r on this result."

// In order of preference.
enum symbol_source { SYMBOLS_PDB_PUBLICS, SYMBOLS_COFF, SYMBOLS_EXPORTS, SYMBOL_SOURCE_COUNT };

struct pe_symbolizer {
    const struct symbolize_request *request;
    struct symbolization *symbolization;
    struct pe_image image;
    struct pe_image debug_image; // The separate debug file with DWARF. Zeroed if there is none.
    struct pdb pdb;
    symbol_table tables[SYMBOL_SOURCE_COUNT];
    struct msvc_demangler demangler;
    struct arena arena;
};

bool pe_offset_to_address(const struct module *, const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    *address = pe_file_downcast(file)->base + offset;
    const struct elf_segment *section = pe_file_find_section(pe_file_downcast(file), *address);
    return section && section->is_executable;
}

static const struct symbol *find_symbol(const struct pe_symbolizer *symbolizer, const symbol_table *table,
                                        uint64_t address)
{
    return pe_find_symbol(&symbolizer->image, table, pe_image_follow_thunk(&symbolizer->image, address));
}

// A symbol table without static functions is assumed to have been stripped of its local symbols.
static bool has_static_function(const symbol_table *table)
{
    ARRAY_EACH(symbol, table)
        if (symbol->is_local)
            return true;
    return false;
}

static void build_symbol_table(struct pe_symbolizer *symbolizer, enum symbol_source source, symbol_table *starts)
{
    symbol_table *table = &symbolizer->tables[source];
    pe_compute_symbol_sizes(&symbolizer->image, starts, has_static_function(starts), table);
    if (symbolizer->image.file->coff_machine == PE_MACHINE_I386)
        strip_calling_conventions(table, source == SYMBOLS_EXPORTS, &symbolizer->arena);
    const struct symbol *previous_symbol = nullptr;
    for (size_t i = 0; table->count && i < symbolizer->symbolization->lookup_count; i++) {
        const struct lookup *lookup = &symbolizer->symbolization->lookups[i];
        // A function's range in the debug information may exceed the inferred size of its public symbol.
        size_t upper_bound = ARRAY_UPPER_BOUND(table, pe_image_follow_thunk(&symbolizer->image, lookup->address));
        const struct symbol *symbol = find_symbol(symbolizer, table, lookup->address);
        if (!symbol && upper_bound && source == SYMBOLS_PDB_PUBLICS)
            symbol = &table->items[upper_bound - 1];
        if (symbol && symbol != previous_symbol && lookup->level == LEVEL_NONE)
            msvc_demangler_queue_symbol(&symbolizer->demangler, table, previous_symbol = symbol);
    }
    msvc_demangler_demangle_table(&symbolizer->demangler, table);
}

static void set_pdb_error(struct symbolization *symbolization, const char *path, const struct error *err)
{
    symbolization_set_error(symbolization, KIND_NAME(DEBUG_INFO_DAMAGED),
                            "%s cannot be read: %s. Copy that file again or, if it is sound, raise -symbol-memory.",
                            path, err->message);
}

// Leaves the PDB open if its GUID and age match the image's. Otherwise stores the reason in `rejection_reasons`.
static bool open_matching_pdb(struct pe_symbolizer *symbolizer, const char *path,
                              struct symbolization *rejection_reasons)
{
    const struct pe_file *file = symbolizer->image.file;
    const char *key = "";
    pdb_release(&symbolizer->pdb);
    SCOPED(error) struct error *err = pdb_open(&symbolizer->pdb, path, file, symbolizer->request->limits);
    err = err ? err : pdb_read_key(&symbolizer->pdb, &key);
    if (err)
        set_pdb_error(rejection_reasons, path, err);
    else if (!string_equals(key, file->pdb.key))
        symbolization_set_error(
            rejection_reasons, KIND_NAME(BUILD_ID_MISMATCH),
            "%s is of another build: its GUID and age are %s, but the image has %s. So it is not used.", path, key,
            file->pdb.key);
    return !err && string_equals(key, file->pdb.key);
}

// Opens the first matching PDB and returns its path, or nullptr.
static const char *select_pdb(struct pe_symbolizer *symbolizer)
{
    const struct module_files *files = symbolizer->request->files;
    SCOPED_VALUE(symbolization) struct symbolization rejection_reasons = {};
    for (size_t i = 0; i < files->pdb_count; i++)
        if (open_matching_pdb(symbolizer, files->pdbs[i], &rejection_reasons))
            return files->pdbs[i];
    symbolization_set_error(symbolizer->symbolization, rejection_reasons.problem_kind, "%s", rejection_reasons.problem);
    return nullptr;
}

static const char *find_missing_tool(void)
{
    if (!llvm_tool_is_installed(LLVM_SYMBOLIZER))
        return LLVM_SYMBOLIZER;
    return llvm_tool_is_installed(LLVM_PDBUTIL) ? nullptr : LLVM_PDBUTIL;
}

static void symbolize_from_pdb(struct pe_symbolizer *symbolizer)
{
    struct symbolization *symbolization = symbolizer->symbolization;
    const char *first_candidate = symbolizer->request->files->pdbs[0], *tool = find_missing_tool();
    if (tool) {
        symbolization_set_error(symbolization, KIND_NAME(TOOL_MISSING),
                                "Reading %s needs %s, which was not found. " INSTALL_LLVM_HINT, first_candidate, tool);
        // The file can be archived unverified, since every use verifies it.
        ARRAY_PUSH(&symbolization->split_files, (struct split_file){PDB_UNIT_ID, first_candidate});
        return;
    }
    const char *path = select_pdb(symbolizer);
    if (!path)
        return;
    ARRAY_PUSH(&symbolization->split_files, (struct split_file){PDB_UNIT_ID, path});
    SCOPED(array) symbol_table starts = {};
    bool is_rearranged = false;
    SCOPED(error) struct error *err = pdb_list_publics(&symbolizer->pdb, &starts, &is_rearranged);
    if (is_rearranged) {
        symbolization_set_error(symbolization, KIND_NAME(NO_DEBUG_INFO),
                                "Its code was rearranged after linking, and " LLVM_SYMBOLIZER
                                " does not follow the map of that in %s, so that file is not used.",
                                path);
        return;
    }
    if (!err) {
        build_symbol_table(symbolizer, SYMBOLS_PDB_PUBLICS, &starts);
        err = pdb_symbolize_addresses(&symbolizer->pdb, &symbolizer->image, &symbolizer->tables[SYMBOLS_PDB_PUBLICS],
                                      symbolization);
    }
    if (err)
        set_pdb_error(symbolization, path, err);
    else
        symbolization->pdb_path = path;
}

static const struct symbol *find_coff_symbol(void *context, uint64_t address)
{
    const struct pe_symbolizer *symbolizer = context;
    return symbol_table_find(&symbolizer->tables[SYMBOLS_COFF], address);
}

// libdw reads only ELF files, so the image's DWARF sections are copied into a synthetic one.
static void symbolize_from_dwarf(struct pe_symbolizer *symbolizer, const struct pe_image *image)
{
    const struct symbolize_request *request = symbolizer->request;
    const struct pe_file *file = image->file;
    SCOPED(array) ARRAY(struct synthetic_section) sections = {};
    uint64_t lowest_code_address = UINT64_MAX;
    for (size_t i = 0; i < file->common.segment_count; i++) {
        const struct elf_segment *section = &file->common.segments[i];
        if (section->is_executable)
            lowest_code_address = MIN(lowest_code_address, section->address);
        if (string_starts_with(file->section_names[i], ".debug_"))
            ARRAY_PUSH(&sections, (struct synthetic_section){.name = file->section_names[i],
                                                             .bytes = pe_image_get_bytes(image, section->address)});
    }
    dwarf_symbolize_elf(
        synthetic_elf_open(file->common.machine, sections.items, sections.count), lowest_code_address,
        &(struct dwarf_request){
            {list_split_file_paths, request}, request->files, find_coff_symbol, symbolizer, request->limits->job_count},
        symbolizer->symbolization);
}

static uint32_t add_symbol(struct symbolization *symbolization, const struct symbol *symbol)
{
    size_t length = find_parameter_list_offset(symbol->name);
    if (!symbol->name[length])
        return symbolization_add_symbol(symbolization, symbol, NO_ID);
    SCOPED(memory) char *name = string_format("%.*s", (int)length, symbol->name);
    return profile_add_function(&symbolization->tables,
                                (struct function){.name = name,
                                                  .full_name = symbol->name,
                                                  .discriminator = symbol->is_local ? symbol->address : 0,
                                                  .file = NO_ID,
                                                  .start_address = symbol->address});
}

static void symbolize_from_table(struct pe_symbolizer *symbolizer, const symbol_table *table)
{
    struct symbolization *symbolization = symbolizer->symbolization;
    const struct symbol *previous_symbol = nullptr;
    uint32_t frame = NO_ID;
    for (struct lookup *lookup = symbolization->lookups; lookup < symbolization->lookups + symbolization->lookup_count;
         lookup++) {
        const struct symbol *symbol =
            lookup->level == LEVEL_NONE ? find_symbol(symbolizer, table, lookup->address) : nullptr;
        if (!symbol)
            continue;
        if (symbol != previous_symbol)
            frame = ID_INTERN(&symbolization->tables.frames,
                              &(struct frame){NO_ID, add_symbol(symbolization, symbol), NO_ID, 0, symbol->address});
        previous_symbol = symbol;
        lookup->frame = frame;
        lookup->level = LEVEL_SYMBOLS;
    }
}

static void symbolize_from_bounds(struct pe_symbolizer *symbolizer, struct lookup *lookup)
{
    const struct pe_function *function =
        pe_image_find_function(&symbolizer->image, pe_image_follow_thunk(&symbolizer->image, lookup->address));
    if (function)
        symbolization_name_by_address(symbolizer->symbolization, lookup, function->entry_point);
}

static void symbolize_from_symbols(struct pe_symbolizer *symbolizer)
{
    struct symbolization *symbolization = symbolizer->symbolization;
    struct lookup *end = symbolization->lookups + symbolization->lookup_count;
    symbolize_from_table(symbolizer, &symbolizer->tables[SYMBOLS_PDB_PUBLICS]);
    symbolize_from_table(symbolizer, &symbolizer->tables[SYMBOLS_COFF]);
    SCOPED(array) symbol_table exports = {};
    pe_add_exports(&symbolizer->image, &exports);
    build_symbol_table(symbolizer, SYMBOLS_EXPORTS, &exports);
    symbolize_from_table(symbolizer, &symbolizer->tables[SYMBOLS_EXPORTS]);
    for (struct lookup *lookup = symbolization->lookups; lookup < end; lookup++)
        if (lookup->level == LEVEL_NONE)
            symbolize_from_bounds(symbolizer, lookup);
    const symbol_table *preferred_table = symbolizer->tables;
    while (!preferred_table->count && preferred_table < &symbolizer->tables[SYMBOLS_EXPORTS])
        preferred_table++;
    add_function_aliases(symbolization, symbolization->lookups, end, preferred_table);
    aliases_report_folding(symbolization, preferred_table);
}

static bool open_image(const struct elf_file *file, struct pe_image *image, struct symbolization *symbolization)
{
    if (pe_image_open(image, pe_file_downcast(file)))
        return true;
    symbolization_set_error(symbolization, KIND_NAME(BINARY_UNREADABLE), "%s cannot be read: %s.", file->display_path,
                            strerror(errno));
    symbolization->rejects_file = true;
    return false;
}

static void append_bounds(symbol_table *bounds, uint64_t start, uint64_t end)
{
    if (start < end)
        ARRAY_PUSH(bounds, (struct symbol){.address = start, .size = end - start, .name = ""});
}

// Leaf functions have no .pdata entry, so each gap between entries is analyzed as one function.
static void add_section_bounds(const struct pe_image *image, const struct elf_segment *section, symbol_table *bounds)
{
    uint64_t covered_end = section->address, end = section->address + section->file_size, entry_point = 0;
    ARRAY_EACH(fragment, &image->functions) {
        if (fragment->range_start < covered_end || fragment->end > end)
            continue;
        append_bounds(bounds, covered_end, fragment->range_start);
        if (fragment->range_start == covered_end && fragment->entry_point == entry_point && bounds->count)
            ARRAY_LAST(bounds).size += fragment->end - covered_end;
        else
            append_bounds(bounds, fragment->range_start, fragment->end);
        covered_end = fragment->end;
        entry_point = fragment->entry_point;
    }
    append_bounds(bounds, covered_end, end);
}

// The image stays mapped until the worker exits.
bool pe_open_code(const struct symbolize_request *request, struct symbolization *symbolization, struct code_image *code)
{
    struct pe_image image = {};
    if (!open_image(code->file, &image, symbolization))
        return false;
    const struct elf_file *file = request->files->binary;
    code->bytes = image.bytes;
    for (size_t i = 0; i < file->segment_count; i++)
        if (file->segments[i].is_executable)
            add_section_bounds(&image, &file->segments[i], &code->bounds);
    symbol_table_sort(&code->bounds);
    free(image.functions.items);
    return true;
}

static void pe_symbolizer_release(struct pe_symbolizer *symbolizer)
{
    for (size_t i = 0; i < SYMBOL_SOURCE_COUNT; i++)
        free(symbolizer->tables[i].items);
    pe_image_release(&symbolizer->image);
    pe_image_release(&symbolizer->debug_image);
    pdb_release(&symbolizer->pdb);
    msvc_demangler_release(&symbolizer->demangler);
    arena_release(&symbolizer->arena);
}

void pe_symbolize_addresses(const struct symbolize_request *request, struct symbolization *symbolization)
{
    const struct module_files *files = request->files;
    SCOPED_VALUE(pe_symbolizer)
    struct pe_symbolizer symbolizer = {.request = request,
                                       .symbolization = symbolization,
                                       .pdb = {.fd = -1},
                                       .demangler = {.limits = request->limits}};
    bool has_debug_file = files->debug && files->debug != files->binary;
    if (!open_image(files->binary, &symbolizer.image, symbolization) ||
        (has_debug_file && !open_image(files->debug, &symbolizer.debug_image, symbolization)))
        return;
    const struct pe_image *debug_image = has_debug_file ? &symbolizer.debug_image : &symbolizer.image;
    if (files->pdb_count && !request->skips_debug_info)
        symbolize_from_pdb(&symbolizer);
    SCOPED(array) symbol_table starts = {};
    pe_add_coff_symbols(debug_image, &symbolizer.arena, &starts);
    build_symbol_table(&symbolizer, SYMBOLS_COFF, &starts);
    if (debug_image->file->common.has_debug_info && !request->skips_debug_info)
        symbolize_from_dwarf(&symbolizer, debug_image);
    symbolize_from_symbols(&symbolizer);
    if (symbolizer.demangler.is_tool_missing)
        symbolization_set_error(symbolization, KIND_NAME(TOOL_MISSING),
                                "Its C++ names stay decorated, since " LLVM_UNDNAME
                                " was not found. Install the package llvm, and run finalize -force -r on this result.");
}
