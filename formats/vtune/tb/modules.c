// Converts module records to mappings. The records of a process overlap in address and in time; a sample belongs to the
// covering module that is unloaded first.
#include "formats/vtune/tb/tb.h"

#include "base/os/path.h"

// After this many steps, unloading a module no longer restores the mappings that it overlapped.
constexpr uint64_t OVERLAP_STEP_LIMIT = UINT64_C(1) << 28;
constexpr int SIDEBAND_EVENT_LIMIT = 1 << 22;

struct mapping_builder {
    struct recording *recording;
    double ns_per_tick;
    bool is_windows;
    uint64_t step_count;
};

static uint64_t get_end_address(const struct tb_module *module)
{
    return add_saturating(module->address, module->length);
}

static enum mapping_kind get_mapping_kind(const struct mapping_builder *builder, const struct tb_module *module)
{
    const char *name = path_get_basename(module->path);
    if (builder->is_windows)
        return MAPPING_WINDOWS;
    if (!module->pid && string_ends_with(name, ".ko"))
        return MAPPING_KERNEL_MODULE;
    if (!module->pid && string_starts_with(name, "vmlinu"))
        return MAPPING_KERNEL;
    return string_starts_with(name, "[vdso") ? MAPPING_VDSO : MAPPING_ELF_LOADED;
}

static void add_mapping_event(struct mapping_builder *builder, enum sideband_kind kind, const struct tb_module *module,
                              uint64_t start, uint64_t end, uint64_t tsc)
{
    struct sideband_event sideband_event = {
        .time = tb_convert_tsc_to_ns(tsc, builder->ns_per_tick), .kind = kind, .pid = (int32_t)module->pid};
    sideband_event.mapping = (struct raw_mapping){.kind = get_mapping_kind(builder, module),
                                                  .space = module->pid ? SPACE_USER : SPACE_KERNEL,
                                                  .start = start,
                                                  .size = end - start,
                                                  .offset = start - module->address,
                                                  .path = module->path};
    if (sideband_event.mapping.kind == MAPPING_KERNEL) {
        sideband_event.mapping.path = "_text";
        sideband_event.mapping.offset = module->address;
    }
    recording_add_sideband_event(builder->recording, sideband_event);
}

// Remaps every module that is loaded at `tsc`, within the address range of `changed_module`. The last mapping wins.
static void remap_overlapping_modules(struct mapping_builder *builder, const struct tb_module *first,
                                      const struct tb_module *end, const struct tb_module *changed_module, uint64_t tsc)
{
    builder->step_count += (uint64_t)(end - first);
    if (builder->step_count > OVERLAP_STEP_LIMIT || builder->recording->sideband_events.count > SIDEBAND_EVENT_LIMIT) {
        first = changed_module;
        end = changed_module + 1;
    }
    for (const struct tb_module *module = first; module < end; module++) {
        uint64_t overlap_start = MAX(module->address, changed_module->address),
                 overlap_end = MIN(get_end_address(module), get_end_address(changed_module));
        if (module->address && overlap_start < overlap_end && module->load_tsc <= tsc && tsc <= module->unload_tsc)
            add_mapping_event(builder, SIDEBAND_MMAP, module, overlap_start, overlap_end, tsc);
    }
}

static void add_process_mappings(struct mapping_builder *builder, const struct tb_module *first,
                                 const struct tb_module *end)
{
    const struct tb_module *executable_module = nullptr;
    for (const struct tb_module *module = first; module < end; module++) {
        executable_module = !executable_module && module->is_process_name ? module : executable_module;
        if (!module->address) // The kernel in a tb6, and records that only name a process.
            continue;
        remap_overlapping_modules(builder, first, end, module, module->load_tsc);
        if (module->unload_tsc < UINT64_MAX) {
            add_mapping_event(builder, SIDEBAND_MUNMAP, module, module->address, get_end_address(module),
                              module->unload_tsc + 1);
            remap_overlapping_modules(builder, first, end, module, module->unload_tsc + 1);
        }
    }
    if (!executable_module ||
        (!first->pid && executable_module->address)) // pid 0 is also used for the modules of all processes.
        return;
    const char *name = path_get_basename(executable_module->path), *backslash = strrchr(name, '\\');
    recording_add_sideband_event(builder->recording, (struct sideband_event){.kind = SIDEBAND_COMM,
                                                                             .pid = (int32_t)first->pid,
                                                                             .tid = (int32_t)first->pid,
                                                                             .name = backslash ? backslash + 1 : name});
}

static int compare_modules(const void *left, const void *right)
{
    const struct tb_module *a = left, *b = right;
    int order = COMPARE(a->pid, b->pid);
    order = order ? order : COMPARE(b->unload_tsc, a->unload_tsc);
    order = order ? order : COMPARE(a->load_tsc, b->load_tsc);
    return order ? order : strcmp(a->path, b->path);
}

void tb_add_mappings(struct tb_contents *contents, double ns_per_tick, bool is_windows)
{
    struct mapping_builder builder = {
        .recording = contents->recording, .ns_per_tick = ns_per_tick, .is_windows = is_windows};
    ARRAY_SORT(&contents->modules, compare_modules);
    for (size_t first = 0, end = 0; first < contents->modules.count; first = end) {
        while (end < contents->modules.count && contents->modules.items[end].pid == contents->modules.items[first].pid)
            end++;
        add_process_mappings(&builder, contents->modules.items + first, contents->modules.items + end);
    }
}
