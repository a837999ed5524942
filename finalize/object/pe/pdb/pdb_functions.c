// llvm-symbolizer reports the function that contains an address, but not its start address or its parameters. The start
// address comes from llvm-pdbutil's symbol dump, and the parameters from the public symbol at that address.
#include "finalize/object/pe/pdb/pdb_functions.h"

#include "finalize/object/pe/msvc_demangle.h"
#include "finalize/object/pe/pdb/pdbutil_dump.h"

struct sampled_function {
    const char *name;
    uint64_t start;
    const char *file; // The file of its first instruction; later ones may come from other files.
    uint32_t id;
};

struct name_collision_entry {
    const char *full_name, *file;
    uint64_t start;
};

struct pdb_symbolizer {
    struct pdb *pdb;
    const symbol_table *public_symbols;
    struct symbolization *symbolization;
    pdb_lookups pdb_results; // For each lookup.
    id_list function_rows;   // For each lookup: its row in `functions`, or NO_ID.
    ID_TABLE(struct sampled_function, file) functions;
    ID_TABLE(struct name_collision_entry, start) first_starts_by_name;
};

static const struct pdb_frame *get_outermost_frame(const struct pdb_lookup *pdb_result)
{
    return pdb_result->frame_count ? &pdb_result->frames[pdb_result->frame_count - 1] : nullptr;
}

[[nodiscard]] static struct error *list_functions(struct pdb_symbolizer *symbolizer)
{
    SCOPED(array) symbol_table bounds = {};
    TRY(pdb_list_bounds(symbolizer->pdb, &symbolizer->pdb_results, &bounds));
    ARRAY_EACH(pdb_result, &symbolizer->pdb_results) {
        const struct pdb_frame *frame = get_outermost_frame(pdb_result);
        // A name is used only if both llvm-symbolizer and llvm-pdbutil report a function at the address.
        const struct symbol *function_bounds = frame ? symbol_table_find(&bounds, pdb_result->address) : nullptr;
        uint32_t row = NO_ID;
        if (function_bounds)
            row = ID_INTERN(&symbolizer->functions,
                            &(struct sampled_function){frame->function, function_bounds->address, frame->file, NO_ID});
        else if (frame && !bounds.count)
            return error_new("llvm-pdbutil lists none of its functions");
        ARRAY_PUSH(&symbolizer->function_rows, row);
    }
    return nullptr;
}

[[nodiscard]] static struct error *find_files(struct pdb_symbolizer *symbolizer)
{
    SCOPED(array) pdb_lookups starts = {};
    for (uint32_t row = 0; row < symbolizer->functions.count; row++)
        ARRAY_PUSH(&starts, (struct pdb_lookup){.address = symbolizer->functions.rows[row].start});
    TRY(pdb_lookup_addresses(symbolizer->pdb, &starts));
    ARRAY_EACH(pdb_result, &starts) {
        const struct pdb_frame *frame = get_outermost_frame(pdb_result);
        if (frame && *frame->file)
            symbolizer->functions.rows[pdb_result - starts.items].file = frame->file;
    }
    return nullptr;
}

// Omits template arguments and spaces, which debug information and demangled symbols format differently.
static void append_without_template_arguments(const char *name, size_t length, struct strbuf *out)
{
    for (size_t offset = 0, depth = 0; offset < length; offset++) {
        depth += name[offset] == '<';
        if (!depth && name[offset] != ' ')
            strbuf_append_char(out, name[offset]);
        depth -= depth && name[offset] == '>';
    }
}

// After identical code folding, a symbol at the start address may belong to another function, so names are compared.
static void add_parameters(const struct pdb_symbolizer *symbolizer, const struct sampled_function *function,
                           struct strbuf *out)
{
    symbol_table symbols =
        symbol_table_get_aliases(symbolizer->public_symbols, &(struct symbol){.address = function->start});
    SCOPED_STRBUF(expected_name);
    append_without_template_arguments(function->name, strlen(function->name), &expected_name);
    ARRAY_EACH(symbol, &symbols) {
        SCOPED_STRBUF(declaration);
        SCOPED_STRBUF(name);
        format_symbol_name(symbol->name, true, &declaration);
        size_t length = find_parameter_list_offset(strbuf_get_string(&declaration));
        append_without_template_arguments(strbuf_get_string(&declaration), length, &name);
        if (string_equals(strbuf_get_string(&name), strbuf_get_string(&expected_name))) {
            strbuf_append(out, strbuf_get_string(&declaration) + length);
            return;
        }
    }
}

static uint32_t intern_source_file(struct pdb_symbolizer *symbolizer, const char *path)
{
    return *path ? profile_add_file(&symbolizer->symbolization->tables, path, "") : NO_ID;
}

static uint32_t add_function(struct pdb_symbolizer *symbolizer, const struct sampled_function *function)
{
    SCOPED_STRBUF(full_name);
    strbuf_append(&full_name, function->name);
    add_parameters(symbolizer, function, &full_name);
    // Static overloads, and the lambdas of one function, may differ only in their start address.
    struct name_collision_entry key = {string_pool_add(&symbolizer->pdb->strings, full_name.bytes), function->file,
                                       function->start};
    bool is_first = ID_ROW(&symbolizer->first_starts_by_name, &key)->start == key.start;
    return profile_add_function(&symbolizer->symbolization->tables,
                                (struct function){.name = function->name,
                                                  .full_name = full_name.bytes,
                                                  .discriminator = is_first ? 0 : key.start,
                                                  .file = intern_source_file(symbolizer, function->file),
                                                  .start_address = key.start});
}

static uint32_t add_frames(struct pdb_symbolizer *symbolizer, const struct pdb_lookup *pdb_result,
                           const struct sampled_function *function)
{
    struct profile *tables = &symbolizer->symbolization->tables;
    const struct pdb_frame *outer_frame = get_outermost_frame(pdb_result);
    uint32_t id = ID_INTERN(&tables->frames,
                            &(struct frame){NO_ID, function->id, intern_source_file(symbolizer, outer_frame->file),
                                            outer_frame->line, function->start});
    for (size_t i = pdb_result->frame_count - 1; i-- > 0;) {
        const struct pdb_frame *frame = &pdb_result->frames[i];
        uint32_t file = intern_source_file(symbolizer, frame->file);
        // The start of an inlined instance is not reported, so its lowest sampled address is used.
        struct function inlined_function = {
            .name = frame->function, .full_name = frame->function, .file = file, .start_address = pdb_result->address};
        id = ID_INTERN(&tables->frames, &(struct frame){id, profile_add_function(tables, inlined_function), file,
                                                        frame->line, pdb_result->address});
    }
    return id;
}

static void assign_lookup_frames(struct pdb_symbolizer *symbolizer)
{
    struct symbolization *symbolization = symbolizer->symbolization;
    for (uint32_t row = 0; row < symbolizer->functions.count; row++)
        symbolizer->functions.rows[row].id = add_function(symbolizer, &symbolizer->functions.rows[row]);
    for (size_t i = 0; i < symbolizer->function_rows.count; i++) {
        if (symbolizer->function_rows.items[i] == NO_ID)
            continue;
        const struct sampled_function *function = &symbolizer->functions.rows[symbolizer->function_rows.items[i]];
        const struct pdb_lookup *pdb_result = &symbolizer->pdb_results.items[i];
        struct lookup *lookup = &symbolization->lookups[i];
        // A thunk is attributed to its target function, without a source line.
        struct frame thunk = {NO_ID, function->id, NO_ID, 0, function->start};
        bool is_thunk = pdb_result->address != lookup->address;
        lookup->frame =
            is_thunk ? ID_INTERN(&symbolization->tables.frames, &thunk) : add_frames(symbolizer, pdb_result, function);
        lookup->level = LEVEL_DEBUG_INFO;
    }
}

static void pdb_symbolizer_release(struct pdb_symbolizer *symbolizer)
{
    free(symbolizer->pdb_results.items);
    free(symbolizer->function_rows.items);
    id_table_release(&symbolizer->functions.table);
    id_table_release(&symbolizer->first_starts_by_name.table);
}

struct error *pdb_symbolize_addresses(struct pdb *pdb, const struct pe_image *image, const symbol_table *public_symbols,
                                      struct symbolization *symbolization)
{
    SCOPED_VALUE(pdb_symbolizer)
    struct pdb_symbolizer symbolizer = {.pdb = pdb, .public_symbols = public_symbols, .symbolization = symbolization};
    for (size_t i = 0; i < symbolization->lookup_count; i++)
        ARRAY_PUSH(&symbolizer.pdb_results,
                   (struct pdb_lookup){.address = pe_image_follow_thunk(image, symbolization->lookups[i].address)});
    TRY(pdb_lookup_addresses(pdb, &symbolizer.pdb_results));
    TRY(list_functions(&symbolizer));
    TRY(find_files(&symbolizer));
    assign_lookup_frames(&symbolizer);
    return nullptr;
}
