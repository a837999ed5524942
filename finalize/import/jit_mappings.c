#include "finalize/import/jit_mappings.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/object/jit.h"

static bool add_loads(struct recording *recording, const struct sideband_event *marker, const char *path)
{
    SCOPED_STRBUF(content);
    SCOPED(array) code_loads loads = {};
    SCOPED(error) struct error *err = file_load(path, JIT_FILE_LIMIT, &content);
    struct jit_dump_status status;
    if (err || !jit_read_dump(&content, &loads, &status) || !status.is_monotonic)
        return false;
    struct raw_symbol_file file = {.path = marker->mapping.path};
    ARRAY_EACH(load, &loads) {
        struct sideband_event event = *marker;
        event.time = MAX(load->time, marker->time + 1);
        event.mapping.start = load->address;
        event.mapping.size = load->size;
        event.mapping.offset = load->offset;
        recording_add_sideband_event(recording, event);
        ARRAY_PUSH(&file.symbols,
                   (struct raw_symbol){load->offset, load->size, string_pool_add(&recording->strings, load->name)});
    }
    ARRAY_PUSH(&recording->symbol_files, file);
    return true;
}

struct jit_process {
    int64_t pid;
    const char *path;
    uint64_t marker_time; // 0 unless its loads became mappings.
};

// A JIT compiler mmaps its jitdump file, so that the path is recorded.
static bool is_dump_marker(const struct sideband_event *event)
{
    const char *name = path_get_basename(event->mapping.path);
    return event->kind == SIDEBAND_MMAP && event->mapping.kind == MAPPING_FILE && string_starts_with(name, "jit-") &&
           string_ends_with(name, ".dump");
}

void jit_add_loads(struct recording *recording, struct module_table *module_table, struct debug_file_locator *locator)
{
    SCOPED(id_table) ID_TABLE(struct jit_process, path) processes = {};
    size_t event_count = recording->sideband_events.count;
    for (size_t i = 0; i < event_count; i++) {
        struct sideband_event marker = recording->sideband_events.items[i];
        if (!is_dump_marker(&marker))
            continue;
        struct jit_process *process = ID_ROW(&processes, &(struct jit_process){.pid = marker.pid});
        if (process->path)
            continue;
        process->path = marker.mapping.path;
        if (!recording->capabilities.has_monotonic_clock)
            continue;
        marker.mapping.kind = MAPPING_JIT_DUMP;
        uint32_t module = module_table_add_mapping(module_table, &marker, 0);
        const struct module_files *files = locator_find_files(locator, &module_table->profile.modules.rows[module]);
        if (files->symbol_map_count && add_loads(recording, &marker, files->symbol_maps->path))
            process->marker_time = MAX(marker.time, 1);
    }
    for (size_t i = 0; i < event_count; i++) {
        struct sideband_event *event = &recording->sideband_events.items[i];
        if (event->kind != SIDEBAND_MMAP || event->mapping.kind != MAPPING_ANONYMOUS)
            continue;
        uint32_t id = ID_FIND(&processes, &(struct jit_process){.pid = event->pid});
        event->mapping.path = id == NO_ID ? "" : processes.rows[id].path;
        // Each mprotect emits another mmap event, which must not replace the code loads in its range.
        if (id != NO_ID && processes.rows[id].marker_time)
            event->time = MIN(event->time, processes.rows[id].marker_time);
    }
}
