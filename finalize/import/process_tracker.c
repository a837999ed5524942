#include "finalize/import/process_tracker.h"

#include "finalize/import/remapped_text.h"

// A forked process shares its parent's regions. A sentinel region at this address names the module that overrides the
// anonymous ones, so a fork's cost does not depend on their count.
constexpr uint64_t INHERITANCE_ADDRESS = UINT64_MAX - 1;

struct tracker_builder {
    struct process_tracker *tracker;
    struct module_table *module_table;
    // The pid (or KERNEL_ID) and timestamp of the address space that owns the unfrozen nodes.
    int64_t mutable_space_id;
    uint64_t mutable_space_time;
};

constexpr int KERNEL_ID = -2;
static const struct task_version empty_version = {.owner = NO_ID, .space = NO_ID};

static struct task_versions *get_versions(task_version_table *version_table, int32_t id)
{
    return ID_ROW(version_table, &(struct task_versions){.id = id});
}

static struct task_version get_latest_version(const struct task_versions *versions)
{
    return versions->entries.count ? ARRAY_LAST(&versions->entries) : empty_version;
}

static void append_version(struct task_versions *versions, struct task_version version, uint64_t time)
{
    version.start_time = time;
    if (versions->entries.count && ARRAY_LAST(&versions->entries).start_time == time)
        versions->entries.count--;
    ARRAY_PUSH(&versions->entries, version);
}

static uint32_t add_process(struct process_tracker *tracker, const char *name, bool is_exec)
{
    ARRAY_PUSH(&tracker->processes, (struct tracked_process){name, is_exec, NO_ID, NO_ID});
    return (uint32_t)tracker->processes.count - 1;
}

static void start_thread(struct process_tracker *tracker, int32_t tid, const char *name, uint64_t time)
{
    ARRAY_PUSH(&tracker->thread_names, name);
    struct task_version version = {.owner = (uint32_t)tracker->thread_names.count - 1, .command = name};
    append_version(get_versions(&tracker->tids, tid), version, time);
}

// Returns the latest version of `pid`. Creates one at time 0 if there is none.
static struct task_version get_current_process(struct process_tracker *tracker, int32_t pid)
{
    struct task_versions *versions = get_versions(&tracker->pids, pid);
    if (!versions->entries.count)
        append_version(versions, (struct task_version){.owner = add_process(tracker, nullptr, false), .space = NO_ID},
                       0);
    return get_latest_version(versions);
}

static void apply_comm(struct process_tracker *tracker, const struct sideband_event *event)
{
    struct task_version thread = get_latest_version(get_versions(&tracker->tids, event->tid));
    if (thread.owner == NO_ID) {
        start_thread(tracker, event->tid, event->name, 0);
    } else {
        tracker->thread_names.items[thread.owner] = thread.command = event->name;
        append_version(get_versions(&tracker->tids, event->tid), thread, event->time);
    }
    uint32_t id = get_current_process(tracker, event->pid).owner;
    struct tracked_process *process = &tracker->processes.items[id];
    if (!process->name || (event->pid == event->tid && !process->is_named_by_exec))
        process->name = event->name;
}

static void apply_exec(struct process_tracker *tracker, const struct sideband_event *event)
{
    struct task_version version = {.owner = add_process(tracker, event->name, true), .space = NO_ID};
    append_version(get_versions(&tracker->pids, event->pid), version, event->time);
    start_thread(tracker, event->tid, event->name, event->time);
}

static struct task_version create_child_version(struct tracker_builder *builder, struct task_version parent,
                                                const char *name, int32_t pid)
{
    struct process_tracker *tracker = builder->tracker;
    struct task_version version = {.owner = add_process(tracker, name, false), .space = parent.space};
    if (parent.owner == NO_ID)
        return version;
    struct tracked_process *child = &tracker->processes.items[version.owner];
    uint32_t code_module = tracker->processes.items[parent.owner].generated_code_module;
    child->program_module = tracker->processes.items[parent.owner].program_module;
    if (code_module != NO_ID) {
        child->generated_code_module =
            module_table_add_inherited_module(builder->module_table, code_module, pid, version.owner);
        module_table_record_generated_code(builder->module_table, child->generated_code_module, version.owner);
        version.space =
            address_map_set(&tracker->spaces, version.space,
                            (struct mapped_region){INHERITANCE_ADDRESS, UINT64_MAX, 0, child->generated_code_module});
        address_map_freeze(&tracker->spaces);
    }
    return version;
}

static void apply_fork(struct tracker_builder *builder, const struct sideband_event *event)
{
    struct process_tracker *tracker = builder->tracker;
    // Without timestamps, a fork record can follow the records of its child, and must not reset them.
    bool is_new_task = event->time && event->kind == SIDEBAND_FORK;
    const char *name = get_latest_version(get_versions(&tracker->tids, event->parent_tid)).command;
    struct task_versions *thread = get_versions(&tracker->tids, event->tid);
    if (is_new_task || !thread->entries.count)
        start_thread(tracker, event->tid, name, event->time);
    if (event->pid == event->parent_pid || event->pid != event->tid)
        return;
    struct task_version parent = event->kind == SIDEBAND_FORK
                                     ? get_latest_version(get_versions(&tracker->pids, event->parent_pid))
                                     : empty_version;
    struct task_versions *process = get_versions(&tracker->pids, event->pid);
    address_map_freeze(&tracker->spaces);
    if (is_new_task || !process->entries.count)
        append_version(process, create_child_version(builder, parent, name, event->pid), event->time);
}

static void apply_kernel_image(struct tracker_builder *builder, const struct sideband_event *event)
{
    const struct raw_mapping *mapping = &event->mapping;
    // With kptr_restrict the size is 0, which means the whole address range.
    uint64_t end = mapping->size ? add_saturating(mapping->start, mapping->size) : UINT64_MAX;
    struct mapped_region *image = &builder->tracker->kernel_image;
    if (!image->end)
        *image = (struct mapped_region){.start = mapping->start,
                                        .module = module_table_add_mapping(builder->module_table, event, 0)};
    // There is one kernel image: the union of all kernel mappings.
    image->offset = image->start = MIN(image->start, mapping->start);
    image->end = MAX(image->end, end);
}

// If the order of samples and mappings is unknown, a range in which two different mappings overlap is treated as
// unmapped.
static uint32_t map_out_of_order(struct address_map *spaces, uint32_t space, struct mapped_region region)
{
    constexpr int OVERLAP_LIMIT = 64; // Beyond it the remaining range is ambiguous, which avoids quadratic time.
    struct mapped_region ambiguous_region = {.module = MODULE_TABLE_UNMAPPED};
    size_t overlap_count = 0;
    for (const struct mapped_region *old_region = address_map_find_next(spaces, space, region.start);
         old_region && old_region->start < region.end && ambiguous_region.end < region.end;
         old_region = address_map_find_next(spaces, space, old_region->end)) {
        bool is_last = ++overlap_count == OVERLAP_LIMIT;
        if (!is_last && old_region->module == region.module &&
            old_region->offset - old_region->start == region.offset - region.start)
            continue;
        if (!ambiguous_region.end)
            ambiguous_region.offset = ambiguous_region.start = MAX(old_region->start, region.start);
        ambiguous_region.end = is_last ? region.end : MIN(old_region->end, region.end);
    }
    return address_map_set(spaces, address_map_set(spaces, space, region), ambiguous_region);
}

static void record_code_mapping(struct tracker_builder *builder, const struct raw_mapping *mapping, uint32_t owner,
                                uint32_t module)
{
    struct tracked_process *process = &builder->tracker->processes.items[owner];
    if (mapping->kind == MAPPING_FILE && process->program_module == NO_ID)
        process->program_module = module;
    if (mapping->kind == MAPPING_ANONYMOUS) {
        process->generated_code_module = module;
        module_table_record_generated_code(builder->module_table, module, owner);
    }
}

static uint32_t map_user_region(struct tracker_builder *builder, struct task_version version,
                                const struct raw_mapping *mapping, struct mapped_region region)
{
    struct process_tracker *tracker = builder->tracker;
    if (builder->module_table->recording->sample_order == ORDER_UNKNOWN)
        return mapping->is_data ? version.space : map_out_of_order(&tracker->spaces, version.space, region);
    return map_preserving_remapped_text(&tracker->spaces, version.space, region, tracker->module_table,
                                        tracker->processes.items[version.owner].program_module);
}

static void apply_mapping(struct tracker_builder *builder, const struct sideband_event *event)
{
    struct process_tracker *tracker = builder->tracker;
    const struct raw_mapping *mapping = &event->mapping;
    bool is_kernel = mapping->space == SPACE_KERNEL;
    struct task_version version =
        is_kernel ? get_latest_version(&tracker->kernel) : get_current_process(tracker, event->pid);
    struct mapped_region region = {mapping->start, add_saturating(mapping->start, mapping->size),
                                   mapping->kind == MAPPING_ANONYMOUS ? mapping->start : mapping->offset, NO_ID,
                                   mapping->is_data};
    if (event->kind == SIDEBAND_MMAP)
        region.module = module_table_add_mapping(builder->module_table, event, version.owner);
    tracker->user_code_can_be_global |= is_kernel && mapping_traits[mapping->kind].can_be_global_user_code;

    int64_t id = is_kernel ? KERNEL_ID : (int64_t)(uint32_t)event->pid;
    if (id != builder->mutable_space_id || event->time != builder->mutable_space_time)
        address_map_freeze(&tracker->spaces);
    builder->mutable_space_id = id;
    builder->mutable_space_time = event->time;
    if (is_kernel || event->kind == SIDEBAND_MUNMAP) {
        version.space = address_map_set(&tracker->spaces, version.space, region);
    } else {
        if (!mapping->is_data)
            record_code_mapping(builder, mapping, version.owner, region.module);
        version.space = map_user_region(builder, version, mapping, region);
    }
    append_version(is_kernel ? &tracker->kernel : get_versions(&tracker->pids, event->pid), version, event->time);
}

struct ordered_event {
    uint64_t time;
    const struct sideband_event *event;
};

static int compare_events(const void *a_pointer, const void *b_pointer)
{
    const struct ordered_event *a = a_pointer, *b = b_pointer;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->event, b->event);
}

void process_tracker_build(struct process_tracker *tracker, struct recording *recording,
                           struct module_table *module_table)
{
    struct tracker_builder builder = {.tracker = tracker, .module_table = module_table};
    tracker->module_table = &module_table->profile;
    SCOPED(array) ARRAY(struct ordered_event) ordered_events = {};
    ARRAY_EACH(event, &recording->sideband_events)
        ARRAY_PUSH(&ordered_events, (struct ordered_event){event->time, event});
    ARRAY_SORT(&ordered_events, compare_events);
    ARRAY_EACH(entry, &ordered_events) {
        const struct sideband_event *event = entry->event;
        if (event->kind == SIDEBAND_MMAP && event->mapping.kind == MAPPING_KERNEL)
            apply_kernel_image(&builder, event);
        else if (event->kind == SIDEBAND_MMAP || event->kind == SIDEBAND_MUNMAP)
            apply_mapping(&builder, event);
        else if (event->kind == SIDEBAND_FORK || event->kind == SIDEBAND_EXISTING_TASK)
            apply_fork(&builder, event);
        else if (event->kind == SIDEBAND_EXEC && event->time)
            apply_exec(tracker, event);
        else
            apply_comm(tracker, event);
    }
    // An unprivileged recorder cannot describe the kernel, yet a sample in kernel mode is still the kernel's.
    if (!tracker->kernel_image.end)
        apply_kernel_image(&builder,
                           &(struct sideband_event){.mapping = {.kind = MAPPING_KERNEL, .path = "", .build_id = ""}});
}

// Returns the version at `time`, and narrows the validity range of `state` to it.
static struct task_version find_version(const struct task_versions *versions, uint64_t time, struct task_state *state)
{
    size_t upper_bound = versions ? ARRAY_UPPER_BOUND(&versions->entries, time) : 0;
    if (versions && upper_bound < versions->entries.count)
        state->end_time = MIN(state->end_time, versions->entries.items[upper_bound].start_time);
    if (!upper_bound)
        return empty_version;
    state->start_time = MAX(state->start_time, versions->entries.items[upper_bound - 1].start_time);
    return versions->entries.items[upper_bound - 1];
}

static const struct task_versions *find_versions(task_version_table *version_table, int32_t id)
{
    uint32_t row = ID_FIND(version_table, &(struct task_versions){.id = id});
    return row == NO_ID ? nullptr : &version_table->rows[row];
}

struct task_state process_tracker_get_task_state(struct process_tracker *tracker, int32_t pid, int32_t tid,
                                                 uint64_t time)
{
    struct task_state state = {.end_time = UINT64_MAX};
    struct task_version process = find_version(find_versions(&tracker->pids, pid), time, &state);
    struct task_version thread = find_version(find_versions(&tracker->tids, tid), time, &state);
    state.kernel_space = find_version(&tracker->kernel, time, &state).space;
    state.process = process.owner;
    state.user_space = process.space;
    state.thread = thread.owner;
    state.command = thread.command;
    return state;
}

static uint32_t get_region_module(const struct process_tracker *tracker, const struct task_state *task,
                                  const struct mapped_region *region)
{
    const struct module *modules = tracker->module_table->modules.rows;
    if (modules[region->module].kind != MODULE_ANONYMOUS)
        return region->module;
    const struct mapped_region *inheritance_region =
        address_map_find(&tracker->spaces, task->user_space, INHERITANCE_ADDRESS);
    bool is_inherited = inheritance_region && modules[inheritance_region->module].kind == MODULE_ANONYMOUS &&
                        modules[inheritance_region->module].pid != modules[region->module].pid;
    return is_inherited ? inheritance_region->module : region->module;
}

struct module_offset process_tracker_resolve_address(const struct process_tracker *tracker,
                                                     const struct task_state *task, enum address_space space,
                                                     uint64_t address)
{
    const struct mapped_region *region = nullptr, *image = &tracker->kernel_image;
    if (space == SPACE_USER)
        region = address_map_find(&tracker->spaces, task->user_space, address);
    if (space == SPACE_KERNEL || (space == SPACE_USER && !region && tracker->user_code_can_be_global))
        region = address_map_find(&tracker->spaces, task->kernel_space, address);
    if (space == SPACE_KERNEL && !region && address >= image->start && address < image->end)
        region = image;
    if (!region)
        return (struct module_offset){space == SPACE_GUEST ? MODULE_TABLE_GUEST : MODULE_TABLE_UNMAPPED, address};
    return (struct module_offset){get_region_module(tracker, task, region), region->offset + (address - region->start)};
}

static struct module_offset resolve_user_address(const void *context, const struct task_state *task, uint64_t address)
{
    return process_tracker_resolve_address(context, task, SPACE_USER, address);
}

struct address_resolver process_tracker_make_user_resolver(const struct process_tracker *tracker)
{
    return (struct address_resolver){resolve_user_address, tracker, MODULE_TABLE_UNMAPPED};
}

static void release_version_table(task_version_table *version_table)
{
    for (uint32_t i = 0; i < version_table->count; i++)
        free(version_table->rows[i].entries.items);
    id_table_release(&version_table->table);
}

void process_tracker_release(struct process_tracker *tracker)
{
    release_version_table(&tracker->pids);
    release_version_table(&tracker->tids);
    free(tracker->kernel.entries.items);
    free(tracker->spaces.nodes.items);
    free(tracker->processes.items);
    free(tracker->thread_names.items);
}
