// The format extensions of simpleperf and hiperf: extra records and features, and embedded symbol tables.
#include "formats/perf/reader.h"

#include "base/os/file.h"
#include "simpleperf_files.pb-c.h"

enum simpleperf_file_kind { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF, FILE_DEX };
constexpr int SPLIT_RECORD_LIMIT = 256 << 20;

static struct raw_symbol_file *add_symbol_file(struct recording *recording, const char *path, uint32_t kind,
                                               uint64_t text_address)
{
    bool has_text = kind == FILE_ELF || kind == FILE_KERNEL_MODULE;
    ARRAY_PUSH(&recording->symbol_files, (struct raw_symbol_file){.path = path,
                                                                  .text_offset = has_text ? UINT64_MAX : 0,
                                                                  .text_address = has_text ? text_address : 0});
    return &ARRAY_LAST(&recording->symbol_files);
}

static bool parse_legacy_symbol_file(struct recording *recording, struct cursor entry)
{
    const char *path = string_pool_add(&recording->strings, cursor_read_string(&entry));
    uint32_t kind = cursor_read_u32(&entry);
    struct raw_symbol_file *file = add_symbol_file(recording, path, kind, cursor_read_u64(&entry));
    for (uint32_t count = cursor_read_u32(&entry); count && !entry.overrun; count--) {
        struct raw_symbol symbol = {.address = cursor_read_u64(&entry)};
        symbol.size = cursor_read_u32(&entry);
        symbol.name = string_pool_add(&recording->strings, cursor_read_string(&entry));
        ARRAY_PUSH(&file->symbols, symbol);
    }
    if (entry.overrun)
        file->symbols.count = 0;
    else if (file->text_offset && cursor_get_remaining(&entry) >= 8)
        file->text_offset = cursor_read_u64(&entry);
    return !entry.overrun;
}

static bool parse_protobuf_symbol_file(struct recording *recording, struct cursor entry)
{
    Simpleperf__File *message = simpleperf__file__unpack(nullptr, cursor_get_remaining(&entry), entry.next);
    if (!message)
        return false;
    const char *path = string_pool_add_bytes(&recording->strings, message->path.data, message->path.len);
    struct raw_symbol_file *file = add_symbol_file(recording, path, message->kind, message->text_address);
    if (message->elf || message->kernel_module)
        file->text_offset = (message->elf ? message->elf : message->kernel_module)->offset;
    for (size_t i = 0; i < message->n_symbols; i++) {
        const Simpleperf__Symbol *symbol = message->symbols[i];
        const char *name = string_pool_add_bytes(&recording->strings, symbol->name.data, symbol->name.len);
        ARRAY_PUSH(&file->symbols, (struct raw_symbol){symbol->address, symbol->size, name});
    }
    simpleperf__file__free_unpacked(message, nullptr);
    return true;
}

static bool read_symbol_files(struct recording *recording, struct cursor content,
                              bool (*read_file)(struct recording *, struct cursor))
{
    while (cursor_get_remaining(&content)) {
        struct cursor entry = cursor_read_slice(&content, cursor_read_u32(&content));
        if (content.overrun || !read_file(recording, entry))
            return false;
    }
    return true;
}

// Lines of "name,type,config".
static void set_event_names(struct perf_reader *reader, const char *lines)
{
    char *remaining_text = arena_copy_string(&reader->arena, lines);
    ARRAY_EACH(event, &reader->layout.events) {
        char *line = strsep(&remaining_text, "\n");
        if (line)
            event->name = strsep(&line, ",");
    }
}

static bool read_meta_info(struct perf_reader *reader, struct cursor content)
{
    struct recording *recording = reader->recording;
    recording->format = "simpleperf";
    while (cursor_get_remaining(&content)) {
        const char *key = cursor_read_string(&content), *value = cursor_read_string(&content);
        if (string_equals(key, "event_type_info"))
            set_event_names(reader, value);
        else if (string_equals(key, "simpleperf_version"))
            recording->collector = string_pool_format(&recording->strings, "simpleperf %s", value);
        else if (string_equals(key, "android_version") && *value)
            recording->os = string_pool_format(&recording->strings, "Android %s", value);
        else if (string_equals(key, "trace_offcpu"))
            reader->scheduler.traces_off_cpu = string_equals(value, "true");
        else if (string_equals(key, "timestamp"))
            recording->start_unix_ns = (int64_t)MIN(strtoull(value, nullptr, 10), UINT32_MAX) * NANOSECONDS_PER_SECOND;
    }
    return !content.overrun;
}

static bool read_initial_maps(struct perf_reader *reader, struct cursor content)
{
    while (cursor_get_remaining(&content)) {
        struct perf_record record;
        size_t size = perf_record_peek(content, &record);
        if (size < RECORD_HEADER_SIZE || !cursor_skip(&content, size))
            return false;
        if (record.type < RECORD_ATTR)
            perf_record_apply(reader, record);
    }
    return true;
}

bool perf_android_feature_apply(struct perf_reader *reader, uint64_t feature, struct cursor content)
{
    switch (feature) {
    case FEATURE_SIMPLEPERF_FILES:
        return read_symbol_files(reader->recording, content, parse_legacy_symbol_file);
    case FEATURE_SIMPLEPERF_FILES2:
        return read_symbol_files(reader->recording, content, parse_protobuf_symbol_file);
    case FEATURE_SIMPLEPERF_META:
        return read_meta_info(reader, content);
    case FEATURE_SIMPLEPERF_INITIAL_MAPS:
        return read_initial_maps(reader, content);
    case FEATURE_HIPERF_FIRST:
        reader->recording->format = reader->recording->collector = "hiperf";
        return true;
    default:
        return true;
    }
}

void perf_android_record_apply(struct perf_reader *reader, uint32_t type, struct cursor body)
{
    struct strbuf *split_record = &reader->split_record;
    if (type == RECORD_SIMPLEPERF_SPLIT && split_record->length < SPLIT_RECORD_LIMIT) {
        strbuf_append_bytes(split_record, body.next, cursor_get_remaining(&body));
        return;
    }
    if (type == RECORD_SIMPLEPERF_SPLIT_END) {
        body = cursor_create(split_record->bytes, split_record->length, body.is_swapped);
        type = cursor_read_u32(&body);
        cursor_skip(&body, 4);
        split_record->length = 0;
    }
    if (type == RECORD_SIMPLEPERF_KERNEL_SYMBOLS) {
        struct cursor lines = cursor_read_slice(&body, cursor_read_u32(&body));
        strbuf_resize(&reader->recording->kallsyms, 0);
        strbuf_append_bytes(&reader->recording->kallsyms, lines.next, cursor_get_remaining(&lines));
    } else if (type == RECORD_SIMPLEPERF_TRACING_DATA || type == RECORD_TRACING_DATA) {
        perf_set_tracing_data(reader, cursor_seek(body, 4));
    } else if (type == RECORD_SIMPLEPERF_EVENT_ID) {
        for (uint64_t count = cursor_read_u64(&body); count && cursor_get_remaining(&body) >= 16; count--) {
            uint64_t event = cursor_read_u64(&body);
            perf_layout_add_id(&reader->layout, cursor_read_u64(&body), event);
        }
    }
}
