#include "finalize/object/dwarf/units.h"

#include "finalize/object/dwarf/lines.h"
#include "finalize/object/dwarf/split.h"
#include "finalize/object/elf/elf_image.h"

#include <assert.h>
#include <errno.h>

struct dwarf_reader {
    const struct dwarf_request *request;
    struct symbolization *symbolization;
    struct dwarf_name_builder name_builder;
    struct unit_scopes unit; // The unit that is being symbolized.
    ARRAY(struct sampled_unit) units;
    uint64_t lowest_code_address;
    struct function_index functions;
    struct split_reader split_reader;
    bool *is_claimed;     // For each lookup.
    bool has_usable_dies; // False if dwz's alternate file is missing; only the line tables are usable then.
};

// A scope's ids in the function and frame tables.
struct scope_ids {
    uint32_t function, inlined_into;
};

// Interns the frame for a line of scope `id`, and the frames of its inlined callers. Unnamed scopes, which occur only
// in corrupt DWARF, are skipped.
static uint32_t intern_scope_frame(struct dwarf_reader *reader, struct scope_ids *ids_by_scope, uint32_t id,
                                   uint32_t file, uint32_t line)
{
    assert(id < reader->unit.scopes.count && reader->unit.scopes.items);
    struct code_scope *scope = &reader->unit.scopes.items[id];
    if (ids_by_scope[id].function == NO_ID) {
        if (scope->parent_scope != NO_ID)
            ids_by_scope[id].inlined_into = intern_scope_frame(
                reader, ids_by_scope, scope->parent_scope,
                source_files_resolve_attribute(&reader->name_builder.files, &scope->die, DW_AT_call_file),
                (uint32_t)die_get_number(&scope->die, DW_AT_call_line));
    }
    if (scope->parent_scope == NO_ID || ids_by_scope[id].inlined_into != NO_ID)
        ids_by_scope[id].function = function_index_intern_scope(&reader->functions, scope, file, line);
    if (ids_by_scope[id].function == NO_ID)
        return ids_by_scope[id].inlined_into;
    return ID_INTERN(
        &reader->symbolization->tables.frames,
        &(struct frame){ids_by_scope[id].inlined_into, ids_by_scope[id].function, file, line, scope->start_address});
}

static void find_lines(struct dwarf_reader *reader, Dwarf_Die *root, line_lookups *lines)
{
    ARRAY_EACH(address, &reader->unit.addresses)
        ARRAY_PUSH(lines, (struct line_lookup){.address = address->address});
    if (dwarf_hasattr(root, DW_AT_stmt_list))
        line_table_resolve_addresses(
            cursor_seek(reader->name_builder.files.line_section, die_get_number(root, DW_AT_stmt_list)),
            reader->unit.lowest_code_address, lines);
}

static struct frame make_line_frame(struct dwarf_reader *reader, Dwarf_Die *root, const struct line_lookup *lookup)
{
    uint32_t file =
        lookup->is_found ? source_files_resolve_number(&reader->name_builder.files, root->cu, lookup->file) : NO_ID;
    return (struct frame){.inlined_into = NO_ID, .file = file, .line = file == NO_ID ? 0 : lookup->line};
}

// Frees the unit's lists.
static void symbolize_unit(struct dwarf_reader *reader, struct sampled_unit *sampled_unit)
{
    const struct dwarf_request *request = reader->request;
    struct unit_scopes *unit = &reader->unit;
    Dwarf_Die *root = &sampled_unit->root, unit_die = *root;
    *unit = sampled_unit->scopes;
    reader->functions.unit_offset = dwarf_dieoffset(root);
    if (reader->has_usable_dies && !sampled_unit->is_traversed &&
        (sampled_unit->type != DW_UT_skeleton || split_unit_open(&reader->split_reader, root, &unit_die)))
        find_unit_scopes(unit, &unit_die);
    SCOPED(memory) struct scope_ids *ids_by_scope = (struct scope_ids *)id_map_create(unit->scopes.count * 2);
    SCOPED(array) line_lookups lines = {};
    find_lines(reader, root, &lines);
    ARRAY_EACH(line, &lines) {
        const struct scoped_address *address = &unit->addresses.items[line - lines.items];
        const struct symbol *symbol;
        struct lookup *lookup = &reader->symbolization->lookups[address->lookup];
        struct frame frame = make_line_frame(reader, root, line);
        if (address->scope != NO_ID)
            lookup->frame = intern_scope_frame(reader, ids_by_scope, address->scope, frame.file, frame.line);
        if (lookup->frame != NO_ID) {
            lookup->level = LEVEL_DEBUG_INFO;
        } else if (frame.file != NO_ID && (symbol = request->find_symbol(request->context, address->address))) {
            frame.function = symbolization_add_symbol(reader->symbolization, symbol, NO_ID);
            lookup->frame = ID_INTERN(&reader->symbolization->tables.frames, &frame);
            lookup->level = LEVEL_LINES;
        }
    }
    array_cleanup(&unit->addresses);
    array_cleanup(&unit->scopes);
}

// After the linker merges the copies of an inline function, several units cover its range. The first unit claims it.
static void claim_addresses(struct dwarf_reader *reader, Dwarf_Die *root, uint8_t type)
{
    const struct symbolization *symbolization = reader->symbolization;
    Dwarf_Addr base, start, end;
    struct unit_scopes unit = {.lowest_code_address = reader->lowest_code_address};
    for (ptrdiff_t range_offset = 0; (range_offset = dwarf_ranges(root, range_offset, &base, &start, &end)) > 0;) {
        if (start < reader->lowest_code_address)
            continue;
        size_t i = array_find_upper_bound(symbolization->lookups, symbolization->lookup_count,
                                          sizeof *symbolization->lookups, start - 1);
        for (; i < symbolization->lookup_count && symbolization->lookups[i].address < end; i++) {
            if (!reader->is_claimed[i])
                ARRAY_PUSH(&unit.addresses,
                           (struct scoped_address){symbolization->lookups[i].address, (uint32_t)i, NO_ID});
            reader->is_claimed[i] = true;
        }
    }
    ARRAY_SORT_BY_FIRST(&unit.addresses);
    if (unit.addresses.count)
        ARRAY_PUSH(&reader->units, (struct sampled_unit){.root = *root, .type = type, .scopes = unit});
}

static uint64_t find_lowest_code_address(Elf *elf)
{
    uint64_t lowest_address = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
        if ((header.sh_flags & SHF_EXECINSTR) && header.sh_addr)
            lowest_address = MIN(lowest_address, header.sh_addr);
    return lowest_address;
}

// If programs share only strings, dwz's alternate file has only .debug_str. libdw rejects a file without .debug_info,
// .debug_line and .debug_frame, so an empty .debug_frame is added.
static Dwarf *open_alternate_file(Elf *elf)
{
    static const uint32_t end_of_frames = 0;
    GElf_Shdr header;
    elf_image_decompress_sections(elf, DWARF_FOR_SYMBOLIZATION);
    if (elf_image_find_debug_section(elf, "info", &header))
        return dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
    struct synthetic_section sections[] = {
        {.name = ".debug_str",
         .bytes = elf_image_get_section_bytes(elf, elf_image_find_debug_section(elf, "str", &header))},
        {.name = ".debug_frame", .bytes = cursor_create(&end_of_frames, sizeof end_of_frames, false)}};
    return cursor_get_remaining(&sections->bytes)
               ? dwarf_begin_elf(synthetic_elf_open(EM_NONE, sections, COUNT_OF(sections)), DWARF_C_READ, nullptr)
               : nullptr;
}

static bool attach_alternate_file(Dwarf *dwarf, const struct module_files *files, struct symbolization *symbolization)
{
    if (!*files->debug->alternate_id)
        return true;
    Elf *elf = files->alternate ? elf_image_open(files->alternate->path) : nullptr;
    Dwarf *alternate = elf ? open_alternate_file(elf) : nullptr;
    if (alternate) {
        dwarf_setalt(dwarf, alternate);
        return true;
    }
    SCOPED_STRBUF(cause);
    if (files->alternate)
        strbuf_appendf(&cause, "but %s cannot be read (%s)", files->alternate->display_path,
                       elf ? "it is damaged" : strerror(errno));
    else if (files->alternate_rejection.text)
        strbuf_appendf(&cause, "but %s", files->alternate_rejection.text);
    else
        strbuf_append(&cause, "which was not found");
    symbolization_set_error(symbolization, KIND_NAME(LINES_ONLY),
                            "Its debug information refers to %s (build id %s), %s, so it has lines only, "
                            "and no inlined functions. Pass that file's folder with -search-dir.",
                            files->debug->alternate_link, files->debug->alternate_id, cause.bytes);
    return false;
}

static void set_corruption_error(struct symbolization *symbolization, const struct elf_file *debug_file)
{
    symbolization_set_error(symbolization, KIND_NAME(DEBUG_INFO_DAMAGED),
                            "The debug information in %s cannot be read (%s). Copy that file again.",
                            debug_file->display_path, dwarf_errmsg(-1));
}

void dwarf_symbolize_elf(Elf *elf, uint64_t lowest_code_address, const struct dwarf_request *request,
                         struct symbolization *symbolization)
{
    const struct module_files *files = request->files;
    Dwarf *dwarf = elf_image_open_dwarf(elf, DWARF_FOR_SYMBOLIZATION);
    GElf_Shdr header;
    if (!dwarf) {
        set_corruption_error(symbolization, files->debug);
        return;
    }
    struct dwarf_reader reader = {
        .request = request, .symbolization = symbolization, .lowest_code_address = lowest_code_address};
    reader.is_claimed = NEW_ARRAY(bool, symbolization->lookup_count);
    reader.has_usable_dies = attach_alternate_file(dwarf, files, symbolization);
    symbolization->dwarf = reader.has_usable_dies ? dwarf : nullptr;
    reader.name_builder.files = (struct source_files){.tables = &symbolization->tables, .dwarf = dwarf};
    reader.name_builder.files.line_section =
        elf_image_get_section_bytes(elf, elf_image_find_debug_section(elf, "line", &header));
    reader.name_builder.closures =
        (struct closure_index){.tree = &reader.name_builder.tree, .files = &reader.name_builder.files};
    reader.functions = (struct function_index){.name_builder = &reader.name_builder,
                                               .symbolization = symbolization,
                                               .find_symbol = request->find_symbol,
                                               .context = request->context};
    reader.split_reader = (struct split_reader){.locator = request->locator, .symbolization = symbolization};
    Dwarf_Die root;
    uint8_t unit_type;
    int status;
    for (Dwarf_CU *unit = nullptr;
         (status = dwarf_get_units(dwarf, unit, &unit, nullptr, &unit_type, &root, nullptr)) == 0;) {
        if (root.addr && (unit_type == DW_UT_compile || unit_type == DW_UT_skeleton))
            claim_addresses(&reader, &root, unit_type);
    }
    if (status < 0)
        set_corruption_error(symbolization, files->debug);
    if (reader.has_usable_dies)
        find_unit_scopes_in_parallel(dwarf, reader.units.items, reader.units.count, request->job_count);
    ARRAY_EACH(unit, &reader.units)
        symbolize_unit(&reader, unit);
    dwarf_name_builder_release(&reader.name_builder);
    function_index_release(&reader.functions);
    split_reader_release(&reader.split_reader);
    free(reader.units.items);
    free(reader.is_claimed);
}

void dwarf_symbolize_addresses(const struct dwarf_request *request, struct symbolization *symbolization)
{
    Elf *elf = elf_image_open(request->files->debug->path);
    dwarf_symbolize_elf(elf, find_lowest_code_address(elf), request, symbolization);
}
