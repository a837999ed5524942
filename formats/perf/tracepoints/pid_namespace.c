#include "formats/perf/tracepoints/pid_namespace.h"

#include "formats/perf/reader.h"

// The two ids of one thread can be equal by chance, so the initial namespace is assumed only after two such threads, or
// after one in this many sample ranges.
constexpr size_t PROBED_RANGE_LIMIT = 4;

struct pending_exit {
    int32_t cpu, local_tid; // local_tid is -1 once the sample that follows the exit was read.
};

struct mapping_scan {
    struct perf_reader *reader;
    const struct payload_field **common_pid_fields; // By event; nullptr for an event without that field.
    ID_TABLE(struct tid_mapping, first_time) mappings;
    ID_TABLE(struct pending_exit, local_tid) exits;
    bool is_nested;
};

static void add_sample_mapping(struct mapping_scan *scan, struct cursor body)
{
    struct perf_layout *layout = &scan->reader->layout;
    uint32_t event = perf_layout_get_sample_event(layout, body);
    struct perf_sample sample;
    if (event == NO_ID || !scan->common_pid_fields[event] ||
        !perf_sample_decode(&layout->events.items[event], body, &sample))
        return;
    struct tid_mapping mapping = {(int32_t)payload_read_number(scan->common_pid_fields[event], &sample.raw_data),
                                  sample.tid, sample.time};
    // After its exit record a thread's samples have tid -1, and a short-lived thread may have no earlier sample.
    struct pending_exit *exit_record = ID_ROW(&scan->exits, &(struct pending_exit){sample.cpu, -1});
    if (mapping.local_tid < 0 && sample.cpu >= 0 && scan->is_nested)
        mapping.local_tid = exit_record->local_tid;
    exit_record->local_tid = -1;
    if (sample.raw_data.overrun || mapping.global_tid <= 0 || mapping.local_tid < 0)
        return;
    struct tid_mapping *stored_mapping = ID_ROW(&scan->mappings, &mapping);
    stored_mapping->first_time = MIN(stored_mapping->first_time, sample.time);
    scan->is_nested |= mapping.global_tid != mapping.local_tid;
}

static bool is_initial_namespace(const struct mapping_scan *scan)
{
    return !scan->is_nested && scan->mappings.count >= 2;
}

static void scan_sample_range(struct mapping_scan *scan, const struct perf_sample_range *sample_range,
                              struct strbuf *buffer)
{
    struct perf_layout *layout = &scan->reader->layout;
    raw_file_load_range(sample_range->raw_file, sample_range->start, sample_range->size, buffer);
    struct cursor records = cursor_create(buffer->bytes, buffer->length, layout->is_byte_swapped);
    for (struct perf_record record; !is_initial_namespace(scan);) {
        size_t size = perf_record_peek(records, &record);
        if (size < RECORD_HEADER_SIZE || !cursor_skip(&records, size))
            return;
        if (record.type == RECORD_SAMPLE) {
            add_sample_mapping(scan, record.body);
        } else if (record.type == RECORD_EXIT || record.type == RECORD_LOST) {
            struct perf_sample_id sample_id = perf_layout_split_sample_id(layout, &record.body);
            ID_ROW(&scan->exits, &(struct pending_exit){sample_id.cpu})->local_tid =
                record.type == RECORD_EXIT ? (int32_t)cursor_read_u32_at(record.body, 8) : -1;
        }
    }
}

static int compare_mappings(const void *left, const void *right)
{
    const struct tid_mapping *a = left, *b = right;
    return a->global_tid != b->global_tid ? COMPARE(a->global_tid, b->global_tid)
                                          : COMPARE(a->first_time, b->first_time);
}

// Returns how many of the sorted mappings are at or before `key`.
static size_t find_upper_bound(const struct tid_mapping *mappings, size_t count, struct tid_mapping key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_mappings(&mappings[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// A thread is woken and switched in before its first sample, so its mapping starts at its fork where that is recorded.
static void extend_mappings_to_forks(struct pid_namespace *pid_namespace, const struct recording *recording)
{
    SCOPED(array) ARRAY(struct tid_mapping) forks = {}; // The key is the local tid here.
    ARRAY_EACH(sideband_event, &recording->sideband_events)
        if (sideband_event->kind == SIDEBAND_FORK && sideband_event->tid > 0)
            ARRAY_PUSH(&forks, (struct tid_mapping){sideband_event->tid, sideband_event->tid, sideband_event->time});
    if (!forks.count)
        return;
    ARRAY_SORT(&forks, compare_mappings);
    ARRAY_EACH(mapping, &pid_namespace->mappings) {
        struct tid_mapping key = {mapping->local_tid, .first_time = mapping->first_time};
        size_t index = find_upper_bound(forks.items, forks.count, key);
        if (index && forks.items[index - 1].local_tid == mapping->local_tid)
            mapping->first_time = forks.items[index - 1].first_time;
    }
}

// Every task outside the namespace has pid 0, like the idle task, so no name or mapping of pid 0 describes its samples.
static void replace_outside_tasks(struct recording *recording)
{
    size_t retained_count = 0;
    ARRAY_EACH(sideband_event, &recording->sideband_events)
        if (sideband_event->pid || sideband_event->mapping.space == SPACE_KERNEL)
            recording->sideband_events.items[retained_count++] = *sideband_event;
    recording->sideband_events.count = retained_count;
    recording_add_sideband_event(recording,
                                 (struct sideband_event){.kind = SIDEBAND_COMM, .name = "[Idle or outside namespace]"});
}

void pid_namespace_detect(struct pid_namespace *pid_namespace, struct perf_reader *reader)
{
    size_t event_count = reader->layout.events.count, probed_range_count = 0;
    SCOPED(memory) const struct payload_field **fields = NEW_ARRAY(const struct payload_field *, event_count);
    struct mapping_scan scan = {.reader = reader, .common_pid_fields = fields};
    SCOPED_STRBUF(buffer);
    bool has_common_pid = false;
    for (size_t i = 0; i < event_count; i++) {
        const struct payload_field *field = payload_find_field(&reader->tracepoints[i].fields, "common_pid");
        fields[i] = field && field->form != VALUE_TEXT ? field : nullptr;
        has_common_pid |= fields[i] != nullptr;
    }
    ARRAY_EACH(sample_range, &reader->sample_ranges) {
        if (!has_common_pid || is_initial_namespace(&scan) || probed_range_count == PROBED_RANGE_LIMIT)
            break;
        scan_sample_range(&scan, sample_range, &buffer);
        probed_range_count += scan.mappings.count && !scan.is_nested;
    }
    // One corrupt payload must not turn on the translation, so most threads must have two different ids.
    size_t nested_count = 0;
    for (uint32_t id = 0; id < scan.mappings.count; id++)
        nested_count += scan.mappings.rows[id].global_tid != scan.mappings.rows[id].local_tid;
    if (2 * nested_count > scan.mappings.count) {
        for (uint32_t id = 0; id < scan.mappings.count; id++)
            ARRAY_PUSH(&pid_namespace->mappings, scan.mappings.rows[id]);
        extend_mappings_to_forks(pid_namespace, reader->recording);
        ARRAY_SORT(&pid_namespace->mappings, compare_mappings);
        if (reader->recording->last_time) // Without timestamps, sample ranges refer to sideband events by index.
            replace_outside_tasks(reader->recording);
    }
    id_table_release(&scan.mappings.table);
    id_table_release(&scan.exits.table);
}

int32_t pid_namespace_find_local_tid(const struct pid_namespace *pid_namespace, int32_t global_tid, uint64_t time)
{
    const struct tid_mapping *mappings = pid_namespace->mappings.items;
    size_t count = pid_namespace->mappings.count;
    if (!count)
        return global_tid;
    size_t index = find_upper_bound(mappings, count, (struct tid_mapping){global_tid, .first_time = time});
    if (index && mappings[index - 1].global_tid == global_tid)
        return mappings[index - 1].local_tid;
    return index < count && mappings[index].global_tid == global_tid ? mappings[index].local_tid : 0;
}
