// The tracing data of a recording: a header, then the format text of each tracepoint, grouped by system. libtraceevent
// is not safe for untrusted input, so a worker process parses it, and the reply is validated like any input.
#include "formats/perf/tracepoints/tracepoints.h"

#include "base/os/workers.h"

constexpr int FIELD_LIMIT = 128;
constexpr int FIELD_NAME_LIMIT = 128;
constexpr int WORKER_TIMEOUT_SECONDS = 20;
constexpr int WORKER_MEMORY_MIB = 512;

struct tracing_data {
    struct cursor systems;
    unsigned long_size;
};

static void skip_sized_section(struct cursor *data)
{
    cursor_skip(data, cursor_read_u64(data));
}

static struct tracing_data read_header(const struct strbuf *bytes)
{
    static const char magic[] = "\x17\x08\x44tracing";
    struct cursor data = cursor_create(bytes->bytes, bytes->length, false);
    for (const char *expected = magic; *expected; expected++) {
        bool is_mismatch = cursor_read_u8(&data) != (uint8_t)*expected;
        data.overrun |= is_mismatch;
    }
    cursor_read_string(&data); // The version.
    data.is_swapped = (cursor_read_u8(&data) != 0) != HOST_IS_BIG_ENDIAN;
    unsigned long_size = cursor_read_u8(&data);
    cursor_read_u32(&data);       // The page size.
    for (int i = 0; i < 2; i++) { // The headers of a page and of an event.
        cursor_read_string(&data);
        skip_sized_section(&data);
    }
    return (struct tracing_data){data, long_size};
}

static void parse_system(const char *system, struct tracing_data *data, struct strbuf *reply)
{
    for (uint32_t remaining_count = cursor_read_u32(&data->systems); remaining_count; remaining_count--) {
        struct cursor format = cursor_read_slice(&data->systems, cursor_read_u64(&data->systems));
        if (format.overrun)
            return;
        tracepoint_parse(system, format, data->long_size, reply);
    }
}

static void parse_all_systems(void *bytes, struct strbuf *reply)
{
    struct tracing_data data = read_header(bytes);
    parse_system("ftrace", &data, reply);
    for (uint32_t remaining_count = cursor_read_u32(&data.systems); remaining_count && !data.systems.overrun;
         remaining_count--)
        parse_system(cursor_read_string(&data.systems), &data, reply);
}

static bool is_number_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static void read_reply_fields(struct cursor reply, struct tracepoint *tracepoint, struct recording *recording)
{
    while (cursor_get_remaining(&reply) && tracepoint->fields.count < FIELD_LIMIT) {
        struct payload_field field = {.name = string_pool_add(&recording->strings, cursor_read_string(&reply))};
        field.enum_names = string_pool_add(&recording->strings, cursor_read_string(&reply));
        field.offset = cursor_read_u32(&reply);
        field.size = cursor_read_u32(&reply);
        field.item_size = cursor_read_u32(&reply);
        field.array_format = cursor_read_u32(&reply);
        uint32_t location = cursor_read_u32(&reply), form = cursor_read_u32(&reply);
        bool has_valid_size =
            form == VALUE_TEXT ? !field.item_size || is_number_size(field.item_size) : is_number_size(field.size);
        if (reply.overrun || field.array_format >= ARRAY_FORMAT_COUNT || location > FIELD_STORAGE_REL_LOC ||
            form == VALUE_ABSENT || form >= VALUE_FORM_COUNT || !has_valid_size ||
            strlen(field.name) > FIELD_NAME_LIMIT || payload_find_field(&tracepoint->fields, field.name))
            continue;
        field.storage = location;
        field.form = form;
        field.key = recording_add_field(recording, field.name, field.form, field.enum_names);
        ARRAY_PUSH(&tracepoint->fields, field);
    }
}

static bool has_payload(const struct perf_event *event)
{
    return event->type == TYPE_TRACEPOINT && (event->sample_type & SAMPLE_RAW);
}

struct parsed_format {
    uint64_t id;
    const char *name;
    struct cursor fields;
};

// Returns the number of events without a format.
static size_t read_worker_reply(const struct strbuf *bytes, const struct perf_layout *layout,
                                struct tracepoint *tracepoints, struct recording *recording)
{
    SCOPED(id_table) ID_TABLE(struct parsed_format, name) formats = {};
    size_t missing_count = 0;
    for (struct cursor reply = cursor_create(bytes->bytes, bytes->length, false); cursor_get_remaining(&reply);) {
        struct parsed_format format = {.id = cursor_read_u32(&reply)};
        format.name = cursor_read_string(&reply);
        format.fields = cursor_read_slice(&reply, cursor_read_u32(&reply));
        if (!reply.overrun)
            ID_INTERN(&formats, &format);
    }
    for (size_t i = 0; i < layout->events.count; i++) {
        if (!has_payload(&layout->events.items[i]))
            continue;
        uint32_t format_id = ID_FIND(&formats, &(struct parsed_format){.id = layout->events.items[i].config});
        missing_count += format_id == NO_ID;
        if (format_id == NO_ID)
            continue;
        tracepoints[i].name = string_pool_add(&recording->strings, formats.rows[format_id].name);
        read_reply_fields(formats.rows[format_id].fields, &tracepoints[i], recording);
    }
    return missing_count;
}

struct tracepoint *tracepoints_read(const struct strbuf *tracing_data, const struct perf_layout *layout,
                                    struct recording *recording)
{
    struct tracepoint *tracepoints = NEW_ARRAY(struct tracepoint, layout->events.count);
    struct worker_task task = {.run = parse_all_systems, .context = (void *)tracing_data};
    struct worker_limits limits = {
        .job_count = 1, .timeout_seconds = WORKER_TIMEOUT_SECONDS, .memory_mib = WORKER_MEMORY_MIB};
    bool needs_formats = false;
    ARRAY_EACH(event, &layout->events)
        needs_formats |= has_payload(event);
    if (needs_formats && tracing_data->length)
        workers_run(&task, 1, &limits, nullptr, "reading formats");
    size_t missing_count = read_worker_reply(&task.reply, layout, tracepoints, recording);
    strbuf_release(&task.reply);
    if (missing_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_FIELDS_UNREAD, recording->name, missing_count,
                        "The fields of %zu tracepoint%s cannot be read, since %s", missing_count,
                        get_plural_suffix(missing_count),
                        !tracing_data->length ? "the recording has no formats" : "the formats are broken");
    return tracepoints;
}

void tracepoints_destroy(struct tracepoint *tracepoints, size_t count)
{
    for (size_t i = 0; tracepoints && i < count; i++)
        free(tracepoints[i].fields.items);
    free(tracepoints);
}
