// Decodes mapping records, and identifies the file of each mapping.
#include "formats/perf/reader.h"

#include "base/os/path.h"

#include <sys/sysmacros.h>

#define KERNEL_NAME "[kernel.kallsyms]"

constexpr int PROTECTION_EXECUTE = 4;
constexpr int PROTECTION_SIMPLEPERF_JIT = 0x4000;
constexpr int KSYMBOL_UNREGISTER = 1;

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "[heap]", "[stack",    "[anon",          "/memfd:doublemapper"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

static void classify_mapping(struct raw_mapping *mapping, struct string_pool *strings)
{
    const char *path = mapping->path;
    if (string_starts_with(path, KERNEL_NAME)) {
        mapping->space = SPACE_KERNEL;
        mapping->kind = MAPPING_KERNEL;
        mapping->path = string_pool_add(strings, path + strlen(KERNEL_NAME));
    } else if (mapping->space == SPACE_KERNEL) {
        mapping->kind = MAPPING_KERNEL_MODULE;
        mapping->offset = 0;
    } else if (string_starts_with(path, "[vdso") || string_equals(path, "[vsyscall]")) {
        mapping->kind = string_starts_with(path, "[vdso") ? MAPPING_VDSO : MAPPING_FILE;
        mapping->offset = 0;
    } else if (is_anonymous(path)) {
        mapping->kind = MAPPING_ANONYMOUS;
    }
}

static void read_file_identity(struct cursor *body, uint16_t misc, struct raw_mapping *mapping,
                               struct string_pool *strings)
{
    struct cursor identity = cursor_read_slice(body, 24);
    if (misc & MISC_MMAP_BUILD_ID) {
        SCOPED_STRBUF(hex);
        size_t size = cursor_read_u8(&identity);
        const uint8_t *id = cursor_skip(&identity, 3 + BUILD_ID_FIELD_SIZE);
        if (id && !cursor_is_all_zeros(cursor_create(id + 3, BUILD_ID_FIELD_SIZE, false)))
            strbuf_append_hex(&hex, id + 3, MIN(size, BUILD_ID_FIELD_SIZE));
        mapping->build_id = string_pool_add(strings, hex.bytes);
    } else {
        mapping->device = makedev(cursor_read_u32_at(identity, 0), cursor_read_u32_at(identity, 4));
        mapping->inode = cursor_read_u64_at(identity, 8);
        mapping->generation = cursor_read_u64_at(identity, 16);
    }
    uint32_t protection = cursor_read_u32(body);
    cursor_skip(body, 4);
    if (protection & PROTECTION_SIMPLEPERF_JIT)
        mapping->offset = mapping->start; // Its symbols have run-time addresses.
    else if (protection && !(protection & PROTECTION_EXECUTE))
        mapping->is_data = true;
}

static void apply_kernel_symbol(struct recording *recording, struct cursor body, uint64_t time)
{
    struct sideband_event sideband_event = {.time = time, .mapping = {.kind = MAPPING_BPF, .space = SPACE_KERNEL}};
    sideband_event.mapping.start = cursor_read_u64(&body);
    sideband_event.mapping.size = cursor_read_u32(&body);
    cursor_skip(&body, 2);
    sideband_event.kind = cursor_read_u16(&body) & KSYMBOL_UNREGISTER ? SIDEBAND_MUNMAP : SIDEBAND_MMAP;
    sideband_event.mapping.path = string_pool_add(&recording->strings, cursor_read_string(&body));
    if (!body.overrun)
        recording_add_sideband_event(recording, sideband_event);
}

void perf_mapping_apply(struct perf_reader *reader, struct perf_record record, uint64_t time)
{
    struct recording *recording = reader->recording;
    struct cursor *body = &record.body;
    unsigned mode = record.misc & MISC_MODE_MASK;
    if (mode >= MISC_GUEST_KERNEL)
        return;
    if (record.type == RECORD_KSYMBOL) {
        apply_kernel_symbol(recording, *body, time);
        return;
    }
    struct sideband_event sideband_event = {.time = time, .kind = SIDEBAND_MMAP, .pid = (int32_t)cursor_read_u32(body)};
    struct raw_mapping *mapping = &sideband_event.mapping;
    sideband_event.tid = (int32_t)cursor_read_u32(body);
    mapping->space = mode == MISC_KERNEL ? SPACE_KERNEL : SPACE_USER;
    mapping->is_data = record.misc & MISC_MMAP_DATA;
    mapping->start = cursor_read_u64(body);
    mapping->size = cursor_read_u64(body);
    mapping->offset = cursor_read_u64(body);
    if (record.type == RECORD_MMAP2)
        read_file_identity(body, record.misc, mapping, &recording->strings);
    if (body->overrun)
        return;
    mapping->path = string_pool_add_bytes(&recording->strings, body->next, cursor_get_remaining(body));
    classify_mapping(mapping, &recording->strings);
    // A kernel module is a path or "[name]". Other kernel-space mappings count as the kernel, as they do in perf.
    if (mapping->kind == MAPPING_KERNEL_MODULE && *mapping->path != '/' && *mapping->path != '[')
        return;
    reader->map_timeout_count += (record.misc & MISC_MAPS_TIMED_OUT) != 0;
    recording_add_sideband_event(recording, sideband_event);
}

static const char *find_build_id(struct perf_reader *reader, const char *path)
{
    struct perf_build_id key = {.path = string_pool_add(&reader->recording->strings, path)};
    uint32_t row = ID_FIND(&reader->build_ids, &key);
    return row == NO_ID ? "" : reader->build_ids.rows[row].id;
}

// The table lists the kernel under the path of a vmlinux, if the recorder found one.
static const char *find_kernel_build_id(struct perf_reader *reader)
{
    for (uint32_t i = 0; i < reader->build_ids.count; i++) {
        const struct perf_build_id *entry = &reader->build_ids.rows[i];
        if (string_starts_with(entry->path, KERNEL_NAME) ||
            string_starts_with(path_get_basename(entry->path), "vmlinux"))
            return entry->id;
    }
    return "";
}

struct latest_file {
    const char *path;
    uint64_t time, inode, generation;
};

// The recorder reads build ids when it exits. If several files had the same path, the id applies only to the last one.
void perf_mappings_add_build_ids(struct perf_reader *reader)
{
    SCOPED(id_table) ID_TABLE(struct latest_file, time) latest_files = {};
    ARRAY_EACH(sideband_event, &reader->recording->sideband_events) {
        struct latest_file file = {sideband_event->mapping.path, sideband_event->time, sideband_event->mapping.inode,
                                   sideband_event->mapping.generation};
        struct latest_file *existing_entry = ID_ROW(&latest_files, &file);
        if (file.inode && file.time >= existing_entry->time)
            *existing_entry = file;
    }
    const char *kernel_id = find_kernel_build_id(reader);
    ARRAY_EACH(sideband_event, &reader->recording->sideband_events) {
        struct raw_mapping *mapping = &sideband_event->mapping;
        if (sideband_event->kind != SIDEBAND_MMAP || *mapping->build_id)
            continue;
        const struct latest_file *file = ID_ROW(&latest_files, &(struct latest_file){.path = mapping->path});
        bool is_replaced =
            mapping->inode && (mapping->inode != file->inode ||
                               (mapping->generation && file->generation && mapping->generation != file->generation));
        if (!is_replaced)
            mapping->build_id = mapping->kind == MAPPING_KERNEL ? kernel_id : find_build_id(reader, mapping->path);
    }
}
