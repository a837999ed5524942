#include "formats/vtune/trace/modules.h"

constexpr int PAGE_BYTES = 4096;
constexpr int MODULE_LIMIT = 1 << 18;

static uint64_t read_word(struct cursor *bytes, bool is_32_bit)
{
    return is_32_bit ? cursor_read_u32(bytes) : cursor_read_u64(bytes);
}

static enum mapping_kind get_mapping_kind(const char *path, bool is_windows)
{
    if (is_windows)
        return MAPPING_WINDOWS;
    return string_equals(path, "[vdso]") ? MAPPING_VDSO : MAPPING_ELF_IMAGE;
}

// The end address of a mapping is exclusive and page-aligned. That of an ELF image is inclusive.
static bool read_mapping(struct cursor *bytes, bool is_32_bit, bool is_first_list, struct string_pool *strings,
                         struct raw_mapping *mapping)
{
    uint64_t start = read_word(bytes, is_32_bit);
    uint64_t end = read_word(bytes, is_32_bit);
    uint64_t offset = read_word(bytes, is_32_bit);
    bool is_windows = cursor_read_u8(bytes);
    uint16_t path_size = cursor_read_u16(bytes);
    const uint8_t *path = cursor_skip(bytes, path_size);
    if (bytes->overrun || end < start || end == UINT64_MAX)
        return false;
    bool is_end_inclusive = is_windows ? (end + 1) % PAGE_BYTES == 0 : !is_first_list || end % PAGE_BYTES;
    *mapping = (struct raw_mapping){.space = SPACE_USER,
                                    .start = start,
                                    .size = end - start + is_end_inclusive,
                                    .offset = offset,
                                    .path = string_pool_add_bytes(strings, path, path_size)};
    mapping->kind = get_mapping_kind(mapping->path, is_windows);
    if (mapping->kind == MAPPING_ELF_IMAGE && is_end_inclusive && !offset)
        mapping->image_size = mapping->size;
    return true;
}

void trace_modules_add(struct trace_modules *modules, const struct trace_record *record, struct string_pool *strings)
{
    bool is_first_list = !modules->list.count, is_32_bit = record->payload_type == TRACE_MODULES_32;
    modules->is_32_bit |= is_32_bit;
    for (struct cursor bytes = record->payload; cursor_get_remaining(&bytes);) {
        struct trace_module module = {.ticks = record->ticks};
        if (modules->list.count < MODULE_LIMIT &&
            read_mapping(&bytes, is_32_bit, is_first_list, strings, &module.mapping)) {
            ARRAY_PUSH(&modules->list, module);
        } else {
            modules->is_incomplete = true;
            return;
        }
    }
}

bool trace_modules_is_collector_code(const struct trace_modules *modules, uint64_t address)
{
    static const char *const path_patterns[] = {"/libittnotify", "/libtpss", "/libamplxe", "/pinruntime/"};
    ARRAY_EACH(module, &modules->list)
        for (size_t i = 0; address - module->mapping.start < module->mapping.size && i < COUNT_OF(path_patterns); i++)
            if (strstr(module->mapping.path, path_patterns[i]))
                return true;
    return false;
}

static void add_mapping(struct recording *recording, int32_t pid, uint64_t time, struct raw_mapping mapping)
{
    if (mapping.size)
        recording_add_sideband_event(
            recording, (struct sideband_event){.time = time, .kind = SIDEBAND_MMAP, .pid = pid, .mapping = mapping});
}

void trace_modules_emit_mappings(const struct trace_modules *modules, const struct trace_host *host, int32_t pid,
                                 uint64_t start_ns, struct recording *recording)
{
    // If the module list is complete, code outside all modules is JIT code. Page 0 never contains code.
    if (modules->list.count && !modules->is_incomplete)
        add_mapping(
            recording, pid, start_ns,
            (struct raw_mapping){
                .kind = MAPPING_GENERATED, .space = SPACE_USER, .start = PAGE_BYTES, .size = UINT64_C(1) << 57});
    // A library's initializers run before it is listed, so each address initially maps to the first module that covers
    // it.
    for (size_t i = modules->list.count; i-- > 0;)
        add_mapping(recording, pid, start_ns, modules->list.items[i].mapping);
    ARRAY_EACH(module, &modules->list)
        add_mapping(recording, pid, MAX(trace_host_convert_to_ns(host, module->ticks), start_ns), module->mapping);
}
