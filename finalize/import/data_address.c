#include "finalize/import/data_address.h"

constexpr int SEGMENT_LIMIT = 8;
constexpr uint64_t IMAGE_SIZE_LIMIT = UINT64_C(1) << 32;

static const struct module *get_region_module(const struct process_tracker *tracker, const struct mapped_region *region)
{
    return &tracker->module_table->modules.rows[region->module];
}

static bool has_named_data(const struct process_tracker *tracker, const struct mapped_region *region)
{
    return region && module_traits[get_region_module(tracker, region)->kind].has_named_data;
}

// Returns the executable region of the file that `region` maps, or nullptr.
static const struct mapped_region *find_code_region(const struct process_tracker *tracker, uint32_t space,
                                                    const struct mapped_region *region, bool is_descending)
{
    const char *path = get_region_module(tracker, region)->path;
    for (int i = 0; i < SEGMENT_LIMIT && region && get_region_module(tracker, region)->path == path; i++) {
        if (!region->is_data)
            return region;
        region = is_descending ? address_map_find_previous(&tracker->spaces, space, region->start)
                               : address_map_find_next(&tracker->spaces, space, region->end);
    }
    return nullptr;
}

// A recording made without -d has only executable mappings, so the fallback is the nearest one below `address`.
static const struct mapped_region *find_file_region(const struct process_tracker *tracker, uint32_t space,
                                                    uint64_t address)
{
    const struct mapped_region *region = address_map_find(&tracker->spaces, space, address);
    if (has_named_data(tracker, region))
        return region;
    const struct mapped_region *previous_region =
        address_map_find_previous(&tracker->spaces, space, region ? region->start : address);
    if (!has_named_data(tracker, previous_region))
        return nullptr;
    return (region ? previous_region->end == region->start : address - previous_region->end < IMAGE_SIZE_LIMIT)
               ? previous_region
               : nullptr;
}

struct module_offset resolve_data_address(const struct process_tracker *tracker, const struct task_state *task,
                                          uint64_t address)
{
    const struct mapped_region *file = find_file_region(tracker, task->user_space, address), *code = nullptr;
    const struct mapped_region *kernel = &tracker->kernel_image;
    if (file && !(code = find_code_region(tracker, task->user_space, file, true)))
        code = find_code_region(tracker, task->user_space, file, false);
    if (!file && kernel->start && address - kernel->start < IMAGE_SIZE_LIMIT)
        code = kernel;
    return code ? (struct module_offset){code->module, code->offset + (address - code->start)}
                : (struct module_offset){NO_ID, 0};
}
