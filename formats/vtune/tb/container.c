// The container format of tb6 and tb7 files: nested section tables that locate the events, modules and samples.
#include "formats/vtune/tb/tb.h"

constexpr int TOP_TABLE_OFFSET = 16;
constexpr int ENTRY_SIZE = 40;
constexpr int SECTION_SIZE_LIMIT = 1 << 30;
constexpr int FIELD_ENTRY_SIZE = 72;
constexpr int LEGACY_EVENT_SIZE = 64;
constexpr int LEGACY_MODULE_SIZE = 64;
constexpr int MODULE_FLAG_EXECUTABLE = 1;
constexpr int EVENT_SIZE = 48;
constexpr int EVENT_BLOCK_SIZE = 32;

enum section_type {
    SECTION_SAMPLES = 1,
    SECTION_LEGACY_MODULES = 2,
    SECTION_HARDWARE = 12,
    SECTION_HOST = 13,
    SECTION_LEGACY_EVENTS = 14,
    SECTION_SYSTEM = 25,
    SECTION_MODULES = 31,
    SECTION_GLOBAL_TABLE = 34,
    SECTION_EVENTS = 36,
    SECTION_LAYOUTS = 37,
    SECTION_RECORDS = 38,
    SECTION_STREAM_TABLE = 41,
};

struct section {
    uint64_t size, offset;
    uint32_t record_size;
    uint64_t count;
};

struct container {
    struct tb_contents *contents;
    struct raw_file *raw_file;
    struct strbuf top_table, global_table, stream_table, section_buffer;
};

bool tb_has_magic(const struct strbuf *file_prefix)
{
    return string_starts_with(strbuf_get_string(file_prefix), "Sample6 ") ||
           string_starts_with(strbuf_get_string(file_prefix), "Sample7 ");
}

static struct section find_section(const struct strbuf *table, enum section_type type)
{
    for (struct cursor entries = tb_make_cursor(table); cursor_get_remaining(&entries) >= ENTRY_SIZE;) {
        struct cursor entry = cursor_read_slice(&entries, ENTRY_SIZE);
        if (cursor_read_u32_at(entry, 28) == type)
            return (struct section){cursor_read_u64_at(entry, 0), cursor_read_u64_at(entry, 8),
                                    cursor_read_u32_at(entry, 24), cursor_read_u64_at(entry, 16)};
    }
    return (struct section){};
}

static struct cursor load_section_bytes(struct container *container, struct section section, struct strbuf *bytes)
{
    raw_file_load_range(container->raw_file, section.offset, MIN(section.size, SECTION_SIZE_LIMIT), bytes);
    container->contents->is_truncated |= bytes->length < section.size;
    return tb_make_cursor(bytes);
}

static struct cursor load_section(struct container *container, const struct strbuf *table, enum section_type type)
{
    return load_section_bytes(container, find_section(table, type), &container->section_buffer);
}

const char *tb_read_string(struct cursor bytes, struct string_pool *strings)
{
    const char *string = cursor_read_string(&bytes);
    for (const char *byte = string; *byte; byte++)
        if ((uint8_t)*byte < ' ')
            return nullptr;
    return *string ? string_pool_add(strings, string) : nullptr;
}

static const char *read_referenced_string(struct raw_file *raw_file, uint64_t reference, struct string_pool *strings)
{
    SCOPED_STRBUF(bytes);
    if (reference >> 63)
        raw_file_load_range(raw_file, reference << 1 >> 1, TB_PATH_LIMIT, &bytes);
    return tb_read_string(tb_make_cursor(&bytes), strings);
}

void tb_read_legacy_events(struct tb_contents *contents, struct cursor section)
{
    uint32_t count = cursor_read_u32_at(section, 0);
    if (contents->events.count || count > TB_EVENT_LIMIT)
        return;
    for (uint32_t i = 0; i < count; i++) {
        struct cursor entry = cursor_seek(section, 16 + (uint64_t)i * LEGACY_EVENT_SIZE);
        struct cursor counter = cursor_seek(section, (uint64_t)cursor_read_u32_at(entry, 36) + 4);
        struct tb_event event = {
            .layout = cursor_read_u32(&counter),
            .group = cursor_read_u32_at(entry, 52) >> 8,
            .sample_after = cursor_read_u64_at(entry, 56),
            .name = tb_read_string(cursor_seek(section, cursor_read_u32_at(entry, 0)), &contents->recording->strings)};
        if (event.name && !counter.overrun && event.layout < TB_EVENT_LIMIT &&
            cursor_get_remaining(&entry) >= LEGACY_EVENT_SIZE)
            ARRAY_PUSH(&contents->events, event);
    }
}

static void read_events(struct container *container, struct cursor section)
{
    struct tb_contents *contents = container->contents;
    struct string_pool *strings = &contents->recording->strings;
    for (uint32_t layout_index = 0; cursor_get_remaining(&section) >= EVENT_SIZE && layout_index < TB_EVENT_LIMIT;
         layout_index++) {
        struct cursor entry = cursor_read_slice(&section, EVENT_SIZE);
        struct tb_event event = {
            .layout = layout_index,
            .group = cursor_read_u16_at(entry, 4),
            .sample_after = cursor_read_u64_at(entry, 16),
            .name = read_referenced_string(container->raw_file, cursor_read_u64_at(entry, 24), strings),
            .core_type = read_referenced_string(container->raw_file, cursor_read_u64_at(entry, 32), strings)};
        cursor_skip_items(&section, cursor_read_u32_at(entry, 8), EVENT_BLOCK_SIZE);
        if (event.name)
            ARRAY_PUSH(&contents->events, event);
    }
}

// Replaces the module list if `candidate` is longer, and frees the other list.
static bool replace_modules_if_more(struct tb_contents *contents, tb_modules candidate)
{
    bool is_larger = candidate.count > contents->modules.count;
    free(is_larger ? contents->modules.items : candidate.items);
    contents->modules = is_larger ? candidate : contents->modules;
    return is_larger;
}

bool tb_read_modules(struct tb_contents *contents, struct cursor records, struct raw_file *strings)
{
    tb_modules modules = {};
    while (cursor_get_remaining(&records) >= TB_MODULE_SIZE) {
        struct cursor record = cursor_read_slice(&records, TB_MODULE_SIZE);
        struct tb_module module = {
            .pid = cursor_read_u32_at(record, 8),
            .load_tsc = cursor_read_u64_at(record, 16),
            .length = cursor_read_u64_at(record, 40),
            .address = cursor_read_u64_at(record, 48),
            .unload_tsc = cursor_read_u64_at(record, 72),
            .path = read_referenced_string(strings, cursor_read_u64_at(record, 80), &contents->recording->strings)};
        module.is_process_name = (cursor_read_u32_at(record, 64) & MODULE_FLAG_EXECUTABLE) ||
                                 (!module.address && module.length == UINT32_MAX);
        bool has_no_path = !cursor_read_u64_at(record, 80) && !cursor_is_all_zeros(record);
        if (module.path && module.load_tsc <= module.unload_tsc)
            ARRAY_PUSH(&modules, module);
        else if (!has_no_path)
            contents->corrupt_module_count++;
    }
    return replace_modules_if_more(contents, modules);
}

// Path offsets are relative to `base` bytes before `strings`. A record whose path length field is wrong is skipped.
static tb_modules parse_legacy_modules(struct cursor records, struct cursor strings, uint64_t base,
                                       struct string_pool *pool)
{
    tb_modules modules = {};
    while (cursor_get_remaining(&records) >= LEGACY_MODULE_SIZE) {
        struct cursor record = cursor_read_slice(&records, LEGACY_MODULE_SIZE);
        uint64_t offset = cursor_read_u32_at(record, 44) - base, length = cursor_read_u16_at(record, 48);
        struct tb_module module = {.is_process_name = cursor_read_u32_at(record, 12) & MODULE_FLAG_EXECUTABLE,
                                   .length = cursor_read_u64_at(record, 16),
                                   .address = cursor_read_u64_at(record, 24),
                                   .pid = cursor_read_u32_at(record, 32),
                                   .unload_tsc = cursor_read_u64_at(record, 36),
                                   .path = tb_read_string(cursor_seek(strings, offset), pool)};
        if (module.path && length - strlen(module.path) <= 1 && (!offset || !strings.next[offset - 1]))
            ARRAY_PUSH(&modules, module);
    }
    return modules;
}

// In a consolidated file the paths follow the records. In an intermediate file, offsets may be relative to its start.
bool tb_read_legacy_modules(struct tb_contents *contents, struct cursor records, struct cursor strings)
{
    const uint64_t bases[] = {0, cursor_get_remaining(&records), cursor_read_u32_at(records, 44)};
    bool is_replaced = false;
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        is_replaced |= replace_modules_if_more(
            contents, parse_legacy_modules(records, strings, bases[i], &contents->recording->strings));
    return is_replaced;
}

static void read_modules(struct container *container)
{
    struct tb_contents *contents = container->contents;
    struct section module_section = find_section(&container->global_table, SECTION_MODULES),
                   legacy_section = find_section(&container->top_table, SECTION_LEGACY_MODULES);
    tb_read_modules(contents, load_section_bytes(container, module_section, &container->section_buffer),
                    container->raw_file);
    if (module_section.size && contents->modules.count >= module_section.size / TB_MODULE_SIZE)
        return;
    struct cursor strings = load_section_bytes(container, legacy_section, &container->section_buffer);
    struct cursor records = cursor_read_slice(
        &strings, MIN(legacy_section.count, cursor_get_remaining(&strings) / LEGACY_MODULE_SIZE) * LEGACY_MODULE_SIZE);
    tb_read_legacy_modules(contents, records, strings);
    contents->is_truncated |=
        !contents->modules.count && (module_section.size || legacy_section.size || !container->stream_table.length);
}

// A record ends where its last field does. A field at offset 0 begins the next layout.
static void read_layouts(struct cursor section, struct tb_samples *samples)
{
    while (cursor_get_remaining(&section) >= FIELD_ENTRY_SIZE && samples->record_sizes.count <= TB_EVENT_LIMIT) {
        struct cursor field = cursor_read_slice(&section, FIELD_ENTRY_SIZE);
        uint64_t offset = cursor_read_u32_at(field, 4), end = offset + cursor_read_u32_at(field, 12);
        if (!offset || !samples->record_sizes.count)
            ARRAY_PUSH(&samples->record_sizes, 0);
        ARRAY_LAST(&samples->record_sizes) = MAX(ARRAY_LAST(&samples->record_sizes), (uint32_t)MIN(end, UINT32_MAX));
    }
}

static void locate_samples(struct container *container)
{
    struct tb_samples *samples = &container->contents->samples;
    struct section legacy_section = find_section(&container->top_table, SECTION_SAMPLES);
    struct section records = find_section(&container->stream_table, SECTION_RECORDS);
    records = records.size ? records : legacy_section;
    if (samples->raw_file || !records.size)
        return;
    read_layouts(load_section(container, &container->stream_table, SECTION_LAYOUTS), samples);
    bool is_usable = samples->record_sizes.count;
    ARRAY_EACH(size, &samples->record_sizes)
        is_usable &= *size >= TB_SAMPLE_SIZE && *size <= TB_SAMPLE_SIZE_LIMIT;
    if (!is_usable) {
        samples->record_sizes.count = 0;
        ARRAY_PUSH(&samples->record_sizes, MIN(MAX(legacy_section.record_size, TB_SAMPLE_SIZE), TB_SAMPLE_SIZE_LIMIT));
    }
    samples->raw_file = container->raw_file;
    samples->start = records.offset;
    samples->size = records.size;
}

// The CPU brand string ends in the nominal frequency, which is the TSC frequency.
static void read_frequency(struct cursor section, struct recording *recording)
{
    const char *start = (const char *)section.next, *unit = memmem(start, cursor_get_remaining(&section), "GHz", 3);
    const char *at_sign = unit ? memrchr(start, '@', (size_t)(unit - start)) : nullptr;
    double gigahertz = at_sign ? strtod(at_sign + 1, nullptr) : 0;
    if (!recording->reference_frequency_hz && gigahertz > 0.1 && gigahertz < 100)
        recording->reference_frequency_hz = recording->cpu_frequency_hz = (uint64_t)(gigahertz * 1e3 + 0.5) * 1000000;
}

static void read_host(struct container *container)
{
    struct recording *recording = container->contents->recording;
    struct cursor host = load_section(container, &container->top_table, SECTION_HOST);
    recording->host = recording->host ? recording->host : tb_read_string(host, &recording->strings);
    recording->os = recording->os ? recording->os : tb_read_string(cursor_seek(host, 128), &recording->strings);
    read_frequency(load_section(container, &container->top_table, SECTION_HARDWARE), recording);
    read_frequency(load_section(container, &container->global_table, SECTION_SYSTEM), recording);
}

void tb_read_container(struct tb_contents *contents, struct raw_file *raw_file)
{
    struct container container = {.contents = contents, .raw_file = raw_file};
    struct cursor header =
        load_section_bytes(&container, (struct section){.size = TOP_TABLE_OFFSET}, &container.section_buffer);
    if (tb_has_magic(&container.section_buffer)) {
        contents->is_version_7 = container.section_buffer.bytes[strlen("Sample")] == '7';
        uint64_t table_size = (uint64_t)(uint16_t)cursor_read_u32_at(header, 12) * ENTRY_SIZE;
        load_section_bytes(&container, (struct section){table_size, TOP_TABLE_OFFSET, 0}, &container.top_table);
        load_section_bytes(&container, find_section(&container.top_table, SECTION_GLOBAL_TABLE),
                           &container.global_table);
        load_section_bytes(&container, find_section(&container.global_table, SECTION_STREAM_TABLE),
                           &container.stream_table);
        if (!contents->events.count)
            read_events(&container, load_section(&container, &container.stream_table, SECTION_EVENTS));
        tb_read_legacy_events(contents, load_section(&container, &container.top_table, SECTION_LEGACY_EVENTS));
        read_modules(&container);
        locate_samples(&container);
        read_host(&container);
    }
    strbuf_release(&container.top_table);
    strbuf_release(&container.global_table);
    strbuf_release(&container.stream_table);
    strbuf_release(&container.section_buffer);
}
