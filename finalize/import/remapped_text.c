#include "finalize/import/remapped_text.h"

#include "base/strbuf.h"

// OVERLAP_LIMIT prevents quadratic time.
constexpr int HUGE_PAGE_SIZE = 2 << 20;
constexpr int OVERLAP_LIMIT = 8;

// Huge pages are anonymous, or belong to a file that was unlinked at once.
static bool is_anonymous_memory(const struct module *module)
{
    return module->kind == MODULE_ANONYMOUS ||
           (module->kind == MODULE_FILE && !*module->build_id && string_ends_with(module->path, " (deleted)"));
}

static bool is_file_backed_code(const struct profile *module_table, const struct mapped_region *region)
{
    const struct module *module = &module_table->modules.rows[region->module];
    return module->kind == MODULE_FILE && region->offset >= module->text_start && region->offset < module->text_end;
}

static bool is_huge_page_aligned(const struct mapped_region *region)
{
    return region->start % HUGE_PAGE_SIZE == 0 && region->end % HUGE_PAGE_SIZE == 0;
}

// Unloading a library is not recorded, so only huge pages within its code indicate remapping. The executable is never
// unloaded.
static bool is_remapped_text(const struct mapped_region *code, const struct mapped_region *memory,
                             uint32_t program_module)
{
    return code->module == program_module ||
           (is_huge_page_aligned(memory) && memory->start >= code->start && memory->end <= code->end);
}

static uint32_t map_anonymous_memory(struct address_map *spaces, uint32_t space, struct mapped_region memory,
                                     const struct profile *module_table, uint32_t program_module)
{
    struct mapped_region retained_regions[OVERLAP_LIMIT];
    size_t count = 0;
    const struct mapped_region *old_region = address_map_find_next(spaces, space, memory.start);
    for (size_t overlap_count = 0; old_region && old_region->start < memory.end && overlap_count < OVERLAP_LIMIT;
         overlap_count++) {
        if (old_region->module != memory.module && is_file_backed_code(module_table, old_region) &&
            is_remapped_text(old_region, &memory, program_module))
            retained_regions[count++] = *old_region;
        old_region = address_map_find_next(spaces, space, old_region->end);
    }
    space = address_map_set(spaces, space, memory);
    for (size_t i = 0; i < count; i++)
        space = address_map_set(spaces, space, retained_regions[i]);
    return space;
}

// A recorder that attaches after the remapping sees two mappings of the file, with the huge pages between them.
static struct mapped_region merge_across_huge_pages(const struct address_map *spaces, uint32_t space,
                                                    struct mapped_region region, const struct profile *module_table)
{
    const struct mapped_region *gap =
        region.start % HUGE_PAGE_SIZE ? nullptr : address_map_find(spaces, space, region.start - 1);
    if (!gap || gap->end != region.start || !is_huge_page_aligned(gap) ||
        !is_anonymous_memory(&module_table->modules.rows[gap->module]))
        return region;
    const struct mapped_region *previous_region = address_map_find(spaces, space, gap->start - 1);
    if (!previous_region || previous_region->module != region.module ||
        previous_region->offset - previous_region->start != region.offset - region.start)
        return region;
    return (struct mapped_region){previous_region->start, region.end, previous_region->offset, region.module};
}

uint32_t map_preserving_remapped_text(struct address_map *spaces, uint32_t space, struct mapped_region region,
                                      const struct profile *module_table, uint32_t program_module)
{
    if (is_anonymous_memory(&module_table->modules.rows[region.module]))
        return map_anonymous_memory(spaces, space, region, module_table, program_module);
    return address_map_set(spaces, space, merge_across_huge_pages(spaces, space, region, module_table));
}
