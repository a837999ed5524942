#include "finalize/object/pe/pdb/pdbutil_dump.h"

#include "finalize/object/pe/llvm_tool.h"

#include <inttypes.h>

// Starting llvm-pdbutil costs about as much as dumping this many object files.
constexpr int OBJECTS_PER_INVOCATION = 4;

// A section contribution: an address range of the image that comes from one object file.
struct contribution {
    uint64_t address, size;
    uint64_t object_index;
};

typedef ARRAY(struct contribution) contributions;

// `second_option` may be nullptr.
[[nodiscard]] static struct error *run_pdbutil_dump(struct pdb *pdb, const char *first_option,
                                                    const char *second_option, struct strbuf *output)
{
    SCOPED(memory) char *path = llvm_tool_format_fd_path(pdb->fd);
    const char *arguments[] = {LLVM_PDBUTIL, "dump", path, first_option, second_option, nullptr};
    return llvm_tool_run(arguments, nullptr, pdb->limits, output);
}

static const char *skip_past_label(const char *line, const char *label)
{
    const char *match = line ? strstr(line, label) : nullptr;
    return match ? match + strlen(label) : "";
}

// Parses `address_text`, which is "SECTION:OFFSET" in decimal. Returns false unless it is in an executable section.
static bool parse_section_address(const struct pe_file *image, const char *address_text, uint64_t *address)
{
    char *end;
    uint64_t section_number = strtoull(address_text, &end, 10);
    if (*end != ':' || !section_number || section_number > image->common.segment_count)
        return false;
    const struct elf_segment *section = &image->common.segments[section_number - 1];
    uint64_t offset = strtoull(end + 1, nullptr, 10);
    *address = section->address + offset;
    return section->is_executable && offset < section->memory_size;
}

// A symbol is printed as "OFFSET | KIND [size = N] `NAME`", with its address on the next line.
struct error *pdb_list_publics(struct pdb *pdb, symbol_table *starts, bool *is_rearranged)
{
    SCOPED_STRBUF(output);
    TRY(run_pdbutil_dump(pdb, "-streams", "-publics", &output));
    *is_rearranged = strstr(strbuf_get_string(&output), "[Omap From Source Data]");
    char *remaining_output = output.bytes;
    for (const char *line; (line = llvm_tool_read_line(&remaining_output));) {
        const char *name = skip_past_label(skip_past_label(line, "| S_PUB32 "), "`"), *end = strrchr(name, '`');
        struct symbol symbol = {};
        if (!end || end == name ||
            !parse_section_address(pdb->image, skip_past_label(llvm_tool_read_line(&remaining_output), "addr = "),
                                   &symbol.address))
            continue;
        symbol.name = arena_copy(&pdb->strings.arena, name, (size_t)(end - name));
        // A vector deleting destructor is usually an alias of the scalar deleting destructor.
        symbol.is_label = string_starts_with(name, "??_E");
        ARRAY_PUSH(starts, symbol);
    }
    return nullptr;
}

// Each contribution is printed as "SC[SECTION] | mod = OBJECT, ADDRESS, size = N, ...".
[[nodiscard]] static struct error *list_contributions(struct pdb *pdb, contributions *contribution_list,
                                                      uint64_t *object_count)
{
    SCOPED_STRBUF(output);
    TRY(run_pdbutil_dump(pdb, "-section-contribs", nullptr, &output));
    char *remaining_output = output.bytes;
    for (const char *line; (line = llvm_tool_read_line(&remaining_output));) {
        const char *fields = skip_past_label(line, "| mod = ");
        struct contribution contribution = {.size = strtoull(skip_past_label(fields, "size = "), nullptr, 10),
                                            .object_index = (uint16_t)strtoul(fields, nullptr, 10)};
        if (!contribution.size ||
            !parse_section_address(pdb->image, skip_past_label(fields, ", "), &contribution.address))
            continue;
        ARRAY_PUSH(contribution_list, contribution);
        *object_count = MAX(*object_count, contribution.object_index + 1);
    }
    ARRAY_SORT_BY_FIRST(contribution_list);
    return nullptr;
}

// `module_option` is the -modi option that selects one object file, or nullptr for all.
[[nodiscard]] static struct error *dump_function_bounds(struct pdb *pdb, const char *module_option,
                                                        symbol_table *bounds)
{
    SCOPED_STRBUF(output);
    TRY(run_pdbutil_dump(pdb, "-symbols", module_option, &output));
    char *remaining_output = output.bytes;
    for (const char *line; (line = llvm_tool_read_line(&remaining_output));) {
        if (!strstr(line, "| S_GPROC32") && !strstr(line, "| S_LPROC32"))
            continue;
        const char *address_text = skip_past_label(llvm_tool_read_line(&remaining_output), "addr = ");
        struct symbol function = {.size = strtoull(skip_past_label(address_text, "code size = "), nullptr, 10),
                                  .name = ""};
        if (parse_section_address(pdb->image, address_text, &function.address))
            ARRAY_PUSH(bounds, function);
    }
    return nullptr;
}

// The dump of a large program is far larger than its PDB, so only object files that have samples are dumped.
struct error *pdb_list_bounds(struct pdb *pdb, const pdb_lookups *lookups, symbol_table *bounds)
{
    SCOPED(array) contributions all_contributions = {};
    SCOPED(id_table) ID_SET(uint64_t) objects = {};
    uint64_t object_count = 0;
    TRY(list_contributions(pdb, &all_contributions, &object_count));
    ARRAY_EACH(lookup, lookups) {
        size_t upper_bound = ARRAY_UPPER_BOUND(&all_contributions, lookup->address);
        if (upper_bound && lookup->frame_count)
            ID_INTERN(&objects, &all_contributions.items[upper_bound - 1].object_index);
    }
    bool dumps_all_objects = objects.count > object_count / OBJECTS_PER_INVOCATION;
    if (dumps_all_objects)
        TRY(dump_function_bounds(pdb, nullptr, bounds));
    for (uint32_t id = 0; !dumps_all_objects && id < objects.count; id++) {
        SCOPED(memory) char *module_option = string_format("-modi=%" PRIu64, objects.rows[id]);
        TRY(dump_function_bounds(pdb, module_option, bounds));
    }
    symbol_table_sort(bounds);
    return nullptr;
}
