// Feature sections: metadata about the host, the events and the binaries. The sections are independent, so a corrupt
// one does not affect the others.
#include "formats/perf/reader.h"

#include <inttypes.h>

constexpr int FEATURE_SIZE_LIMIT = 1 << 30;
constexpr int TABLE_ENTRY_SIZE = 16;
constexpr int MAX_TABLE_PADDING = 1 << 16;
constexpr int CLOCK_DATA_VERSION = 1;

// A string is NUL-terminated within its declared size, and zero-padded. Otherwise this sets `content->overrun`.
static const char *read_padded_string(struct perf_reader *reader, struct cursor *content)
{
    struct cursor field = cursor_read_slice(content, cursor_read_u32(content));
    const char *string = cursor_read_string(&field);
    content->overrun |= field.overrun || !cursor_is_all_zeros(field);
    return string_pool_add(&reader->recording->strings, content->overrun ? "" : string);
}

// Reads a section that consists of one string. Leaves `*out` unchanged if the section is corrupt.
static bool read_string(struct perf_reader *reader, struct cursor content, const char **out)
{
    const char *string = read_padded_string(reader, &content);
    if (content.overrun || !cursor_is_all_zeros(content))
        return false;
    *out = string;
    return true;
}

bool perf_build_id_add(struct perf_reader *reader, const struct perf_record *record)
{
    struct cursor body = cursor_seek(record->body, 4);
    const uint8_t *id = cursor_skip(&body, BUILD_ID_FIELD_SIZE + 4);
    if (!id || !cursor_get_remaining(&body))
        return false;
    if ((record->misc & MISC_MODE_MASK) >= MISC_GUEST_KERNEL)
        return true;
    size_t size = BUILD_ID_FIELD_SIZE;
    if (record->misc & MISC_BUILD_ID_SIZE)
        size = MIN(id[BUILD_ID_FIELD_SIZE], size);
    else
        while (size && cursor_is_all_zeros(cursor_create(id + size - 4, 4, false)))
            size -= 4;
    SCOPED_STRBUF(hex);
    strbuf_append_hex(&hex, id, size);
    struct string_pool *strings = &reader->recording->strings;
    struct perf_build_id entry = {string_pool_add_bytes(strings, body.next, cursor_get_remaining(&body)),
                                  string_pool_add(strings, hex.bytes)};
    struct perf_build_id *existing_entry = size ? ID_ROW(&reader->build_ids, &entry) : &entry;
    if (existing_entry->id != entry.id)
        existing_entry->id = "";
    return true;
}

static bool read_build_ids(struct perf_reader *reader, struct cursor table)
{
    while (cursor_get_remaining(&table)) {
        struct perf_record record;
        if (!cursor_skip(&table, perf_record_peek(table, &record)) || !perf_build_id_add(reader, &record))
            return false;
    }
    return true;
}

static bool read_command_line(struct perf_reader *reader, struct cursor content)
{
    SCOPED_STRBUF(line);
    // hiperf writes one string, where the others write a count of strings.
    uint32_t count =
        cursor_read_u32_at(content, 0) == cursor_get_remaining(&content) - 4 ? 1 : cursor_read_u32(&content);
    for (; count && !content.overrun; count--) {
        const char *argument = read_padded_string(reader, &content);
        strbuf_append_item(&line, " ", argument);
        reader->has_thread_per_cpu |= string_equals(argument, "--threads") || string_equals(argument, "--threads=cpu");
        reader->has_switch_output |= string_starts_with(argument, "--switch-output");
    }
    if (content.overrun || cursor_get_remaining(&content))
        return false;
    reader->recording->command_line = string_pool_add(&reader->recording->strings, line.bytes);
    return true;
}

static bool read_event_names(struct perf_reader *reader, struct cursor content)
{
    struct perf_layout *layout = &reader->layout;
    uint32_t count = cursor_read_u32(&content), attr_size = cursor_read_u32(&content);
    bool supplies_events = !layout->events.count, is_consistent = true;
    for (uint32_t i = 0; i < count; i++) {
        struct perf_event described_event = perf_event_decode(cursor_read_slice(&content, attr_size));
        uint64_t id_count = cursor_read_u32(&content);
        const char *name = read_padded_string(reader, &content);
        struct cursor ids = cursor_read_slice(&content, id_count * 8);
        if (content.overrun)
            return false;
        if (supplies_events)
            perf_layout_add_event(layout, described_event, ids);
        uint32_t index =
            id_count && count > 1 ? perf_layout_get_event_by_id(layout, cursor_read_u64_at(ids, 0)) : NO_ID;
        index = index == NO_ID ? i : index;
        if (index >= layout->events.count) // `perf inject` can drop an event and keep its description.
            continue;
        struct perf_event *event = &layout->events.items[index];
        if (event->type != described_event.type || event->config != described_event.config) {
            is_consistent = false;
            continue;
        }
        event->name = name;
        while (cursor_get_remaining(&ids)) // The attr table's id lists may be corrupt.
            perf_layout_add_id(layout, cursor_read_u64(&ids), index);
    }
    return count && !content.overrun && (is_consistent || count != layout->events.count);
}

// The first list has, for each package, its CPUs as "0-3,8-11". The second has an entry for each physical core.
static bool read_topology(struct perf_reader *reader, struct cursor content)
{
    struct recording *recording = reader->recording;
    uint32_t count = cursor_read_u32(&content);
    size_t remaining_cpu_count = CPU_LIMIT;
    for (int32_t package = 0; (uint32_t)package < count && !content.overrun; package++) {
        for (char *cpu_list = (char *)read_padded_string(reader, &content); *cpu_list; cpu_list += *cpu_list != '\0') {
            unsigned long first = strtoul(cpu_list, &cpu_list, 10),
                          last = *cpu_list == '-' ? strtoul(cpu_list + 1, &cpu_list, 10) : first;
            if (last >= CPU_LIMIT || first > last || last - first >= remaining_cpu_count)
                return false;
            remaining_cpu_count -= last - first + 1;
            while (recording->package_by_cpu.count <= last)
                ARRAY_PUSH(&recording->package_by_cpu, -1);
            while (first <= last)
                recording->package_by_cpu.items[first++] = package;
        }
    }
    struct cursor cores = content;
    recording->core_count = cursor_read_u32(&cores);
    return !content.overrun;
}

// Intel brand strings end in the nominal frequency, which is the rate of reference cycles.
static bool read_cpu_name(struct perf_reader *reader, struct cursor content)
{
    struct recording *recording = reader->recording;
    if (!read_string(reader, content, &recording->cpu_name))
        return false;
    const char *at_sign = strrchr(recording->cpu_name, '@');
    char *unit = nullptr;
    double gigahertz = at_sign ? strtod(at_sign + 1, &unit) : 0;
    if (unit && gigahertz > 0 && gigahertz < 100 && string_starts_with(unit, "GHz"))
        recording->reference_frequency_hz = recording->cpu_frequency_hz = (uint64_t)(gigahertz * 1e3 + 0.5) * 1000000;
    return true;
}

static bool read_version(struct perf_reader *reader, struct cursor content)
{
    const char *version;
    if (!read_string(reader, content, &version))
        return false;
    reader->recording->collector = string_pool_format(&reader->recording->strings, "perf %s", version);
    return true;
}

static bool read_cpu_count(struct recording *recording, struct cursor content)
{
    uint32_t available_count = cursor_read_u32(&content), online_count = cursor_read_u32(&content);
    if (available_count > CPU_LIMIT || !online_count || online_count > CPU_LIMIT)
        return false;
    recording->cpu_count = online_count;
    return true;
}

static bool read_clock_data(struct perf_reader *reader, struct cursor content)
{
    uint32_t version = cursor_read_u32(&content);
    cursor_skip(&content, 4);
    uint64_t wall_ns = cursor_read_u64(&content), clock_ns = cursor_read_u64(&content);
    // `perf stat record` writes the section without reading the clocks.
    if (content.overrun || version != CLOCK_DATA_VERSION || !wall_ns != !clock_ns ||
        (!wall_ns && !reader->has_counts_only))
        return false;
    reader->recording->clock_offset_ns = (int64_t)(wall_ns - clock_ns);
    reader->reference_time = clock_ns;
    return true;
}

bool perf_feature_apply(struct perf_reader *reader, uint64_t feature, struct cursor content)
{
    struct recording *recording = reader->recording;
    reader->has_counts_only |= feature == FEATURE_STAT;
    if (!cursor_get_remaining(&content))
        return true;
    switch (feature) {
    case FEATURE_TRACING_DATA:
        perf_set_tracing_data(reader, content);
        return true;
    case FEATURE_CPU_ID:
        return read_string(reader, content, &recording->cpu_id);
    case FEATURE_BUILD_ID:
        return read_build_ids(reader, content);
    case FEATURE_COMMAND_LINE:
        return read_command_line(reader, content);
    case FEATURE_EVENT_NAMES:
        return read_event_names(reader, content);
    case FEATURE_CPU_TOPOLOGY:
        return read_topology(reader, content);
    case FEATURE_HOSTNAME:
        return read_string(reader, content, &recording->host);
    case FEATURE_OS_RELEASE:
        return read_string(reader, content, &recording->kernel_release);
    case FEATURE_VERSION:
        return read_version(reader, content);
    case FEATURE_ARCH:
        return read_string(reader, content, &recording->architecture);
    case FEATURE_CPU_COUNT:
        return read_cpu_count(recording, content);
    case FEATURE_CPU_NAME:
        return read_cpu_name(reader, content);
    case FEATURE_SAMPLE_TIME:
        reader->last_sample_time = cursor_read_u64_at(content, 8);
        return true;
    case FEATURE_CLOCK_DATA:
        return read_clock_data(reader, content);
    default:
        return perf_android_feature_apply(reader, feature, content);
    }
}

// The features that are read, with their names for diagnostics.
static const char *const feature_titles[FEATURE_COUNT] = {
    [FEATURE_TRACING_DATA] = "tracepoint formats",
    [FEATURE_BUILD_ID] = "build ids",
    [FEATURE_HOSTNAME] = "host name",
    [FEATURE_OS_RELEASE] = "kernel release",
    [FEATURE_VERSION] = "recorder version",
    [FEATURE_ARCH] = "architecture",
    [FEATURE_CPU_COUNT] = "CPU count",
    [FEATURE_CPU_NAME] = "CPU name",
    [FEATURE_CPU_ID] = "CPU model",
    [FEATURE_COMMAND_LINE] = "command line",
    [FEATURE_EVENT_NAMES] = "event names",
    [FEATURE_CPU_TOPOLOGY] = "CPU topology",
    [FEATURE_STAT] = "counting mode",
    [FEATURE_SAMPLE_TIME] = "time span",
    [FEATURE_CLOCK_DATA] = "wall-clock time",
    [FEATURE_SIMPLEPERF_FILES] = "symbols",
    [FEATURE_SIMPLEPERF_META] = "event names",
    [FEATURE_SIMPLEPERF_FILES2] = "symbols",
    [FEATURE_SIMPLEPERF_INITIAL_MAPS] = "initial mappings",
    [FEATURE_HIPERF_FIRST] = "symbols",
};

// The sections are contiguous after the table. simpleperf reserves space for unused table entries.
bool perf_is_feature_table_offset(struct raw_file *raw_file, bool is_byte_swapped, const struct perf_header *header,
                                  uint64_t offset)
{
    uint64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        count += (uint64_t)__builtin_popcountll(header->features[i]);
    if (!count)
        return offset == raw_file->size;
    SCOPED_STRBUF(bytes);
    raw_file_load_range(raw_file, offset, UINT64_C(2) * TABLE_ENTRY_SIZE, &bytes);
    struct cursor table = cursor_create(bytes.bytes, bytes.length, is_byte_swapped);
    uint64_t first_offset = cursor_read_u64(&table), first_size = cursor_read_u64(&table),
             second_offset = cursor_read_u64(&table);
    uint64_t table_end = add_saturating(header->data_end, count * TABLE_ENTRY_SIZE);
    return first_offset == table_end || (first_offset > table_end && first_offset - table_end <= MAX_TABLE_PADDING &&
                                         second_offset == first_offset + first_size);
}

uint64_t perf_features_read(struct perf_reader *reader, struct raw_file *raw_file, const struct perf_header *header,
                            uint64_t table_offset)
{
    SCOPED_STRBUF(table_bytes);
    SCOPED_STRBUF(content);
    SCOPED_STRBUF(lost_titles);
    raw_file_load_range(raw_file, table_offset, (uint64_t)FEATURE_COUNT * TABLE_ENTRY_SIZE, &table_bytes);
    struct cursor table = cursor_create(table_bytes.bytes, table_bytes.length, reader->layout.is_byte_swapped);
    uint64_t shift = table_offset - header->data_end;
    uint64_t lost_count = 0, end = table_offset;
    bool is_truncated = false;
    for (uint32_t feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(header->features[feature / 64] >> feature % 64 & 1))
            continue;
        uint64_t offset = cursor_read_u64(&table) + shift, size = cursor_read_u64(&table);
        strbuf_appendf(&reader->recording->headers, "feature %" PRIu32 ": offset %" PRIu64 ", size %" PRIu64 "\n",
                       feature, offset, size);
        bool is_in_file = !table.overrun && add_saturating(offset, size) <= raw_file->size;
        is_truncated |= !is_in_file;
        end = MAX(end, add_saturating(offset, size));
        if (!feature_titles[feature])
            continue;
        if (is_in_file && offset >= table_offset && size <= FEATURE_SIZE_LIMIT) {
            raw_file_load_range(raw_file, offset, size, &content);
            if (perf_feature_apply(reader, feature, cursor_create(content.bytes, content.length, table.is_swapped)))
                continue;
        }
        strbuf_append_item(&lost_titles, ", ", feature_titles[feature]);
        lost_count++;
    }
    if (lost_count || is_truncated)
        diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_METADATA_LOST, raw_file->path, MAX(lost_count, 1),
                        "The feature sections in bytes %" PRIu64 "-%" PRIu64 " are cut or broken; lost: %s",
                        table_offset, raw_file->size, lost_count ? lost_titles.bytes : "nothing that is used");
    return is_truncated ? 0 : end;
}
