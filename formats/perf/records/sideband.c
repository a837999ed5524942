// Sideband records: tasks, lost samples and, in pipe mode, the metadata that a file has in its header.
#include "formats/perf/reader.h"

constexpr int EVENT_UPDATE_NAME = 2;
constexpr int ID_INDEX_ENTRY_SIZE = 32;
constexpr int ANY_TASK = -1;
constexpr uint64_t PLAUSIBLE_LOSS_LIMIT = UINT64_C(1) << 48;

static void apply_task_record(struct perf_reader *reader, struct perf_record record, uint64_t time)
{
    struct cursor *body = &record.body;
    struct sideband_event sideband_event = {.time = time, .pid = (int32_t)cursor_read_u32(body)};
    if (record.type == RECORD_COMM) {
        sideband_event.kind = record.misc & MISC_COMM_EXEC ? SIDEBAND_EXEC : SIDEBAND_COMM;
        sideband_event.tid = (int32_t)cursor_read_u32(body);
        sideband_event.name =
            string_pool_add_bytes(&reader->recording->strings, body->next, cursor_get_remaining(body));
    } else {
        sideband_event.kind = record.misc & MISC_FORK_EXISTING ? SIDEBAND_EXISTING_TASK : SIDEBAND_FORK;
        sideband_event.parent_pid = (int32_t)cursor_read_u32(body);
        sideband_event.tid = (int32_t)cursor_read_u32(body);
        sideband_event.parent_tid = (int32_t)cursor_read_u32(body);
    }
    if (!body->overrun)
        recording_add_sideband_event(reader->recording, sideband_event);
}

static void apply_deferred_callchain(struct perf_reader *reader, struct cursor full_body, struct cursor body)
{
    struct perf_deferred_callchain callchain = {.cookie = cursor_read_u64(&body)};
    uint64_t count = cursor_read_u64(&body);
    const uint8_t *entries = cursor_skip_items(&body, count, 8);
    if (!entries)
        return;
    callchain.tid = cursor_read_u32_at(full_body, (size_t)(body.end - full_body.next) + 4); // The tid in the sample_id.
    callchain.size = count * 8;
    callchain.entries = (const uint8_t *)arena_copy(&reader->arena, entries, callchain.size);
    ID_INTERN(&reader->deferred_callchains, &callchain);
}

static void apply_id_index(struct perf_reader *reader, struct cursor body)
{
    for (uint64_t count = cursor_read_u64(&body); count && cursor_get_remaining(&body) >= ID_INDEX_ENTRY_SIZE;
         count--) {
        struct cursor entry = cursor_read_slice(&body, ID_INDEX_ENTRY_SIZE);
        uint64_t id = cursor_read_u64_at(entry, 0), cpu = cursor_read_u64_at(entry, 16);
        if ((int32_t)cursor_read_u64_at(entry, 24) == ANY_TASK)
            ID_INTERN(&reader->cpu_wide_ids, &id);
        reader->stream_log.has_indexed_events = true;
        if (cpu < CPU_LIMIT) {
            ID_INTERN(&reader->cpus, &cpu);
            ID_INTERN(&reader->stream_log.event_cpus, &(struct event_cpu){id, cpu});
        }
    }
}

static void apply_thread_map(struct perf_reader *reader, struct cursor body)
{
    constexpr int ENTRY_SIZE = 24;
    for (uint64_t count = cursor_read_u64(&body); count && cursor_get_remaining(&body) >= ENTRY_SIZE; count--) {
        int32_t tid = (int32_t)cursor_read_u64_at(cursor_read_slice(&body, ENTRY_SIZE), 0);
        if (tid > 0)
            ID_INTERN(&reader->recording->coverage.target_tids, &tid);
    }
}

static void apply_event_update(struct perf_reader *reader, struct cursor body)
{
    uint64_t kind = cursor_read_u64(&body);
    uint32_t event = perf_layout_get_event_by_id(&reader->layout, cursor_read_u64(&body));
    if (kind == EVENT_UPDATE_NAME && event != NO_ID)
        reader->layout.events.items[event].name =
            string_pool_add_bytes(&reader->recording->strings, body.next, cursor_get_remaining(&body));
}

static void apply_feature(struct perf_reader *reader, struct cursor body)
{
    uint64_t feature = cursor_read_u64(&body);
    if (feature < FEATURE_SIMPLEPERF_FILES && !perf_feature_apply(reader, feature, body))
        diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_METADATA_LOST, reader->recording->name, 1,
                        "Feature record %u is broken", (unsigned)feature);
}

static void add_loss(uint64_t *total, uint64_t count)
{
    *total = add_saturating(*total, count < PLAUSIBLE_LOSS_LIMIT ? count : 0);
}

static void apply_kernel_record(struct perf_reader *reader, struct perf_record record)
{
    struct cursor full_body = record.body;
    struct perf_sample_id sample_id = perf_layout_split_sample_id(&reader->layout, &record.body);
    uint64_t time = sample_id.time;
    switch (record.type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
    case RECORD_KSYMBOL:
        // Some writers omit the sample_id from synthesized records.
        if (record.type != RECORD_KSYMBOL && (!cursor_get_remaining(&record.body) || record.body.end[-1])) {
            struct cursor path = cursor_seek(record.body, record.type == RECORD_MMAP ? 32 : 64);
            cursor_read_string(&path);
            time = path.overrun ? 0 : time;
        }
        record.body = full_body;
        perf_mapping_apply(reader, record, time);
        return;
    case RECORD_COMM:
    case RECORD_FORK:
        apply_task_record(reader, record, time);
        if (record.type == RECORD_COMM && !(record.misc & MISC_COMM_EXEC))
            return;
        break;
    case RECORD_EXIT:
        ID_INTERN(&reader->exited_tids, &(int32_t){(int32_t)cursor_read_u32_at(record.body, 8)});
        break;
    case RECORD_LOST:
        add_loss(&reader->lost_record_count, cursor_read_u64_at(record.body, 8));
        return;
    case RECORD_LOST_SAMPLES:
        add_loss(record.misc & MISC_LOST_BY_FILTER ? &reader->filtered_sample_count : &reader->lost_sample_count,
                 cursor_read_u64_at(record.body, 0));
        return;
    case RECORD_THROTTLE:
        reader->throttle_count++;
        return;
    case RECORD_SAMPLE:
        reader->unknown_id_sample_count++;
        return;
    case RECORD_CALLCHAIN_DEFERRED:
        apply_deferred_callchain(reader, full_body, record.body);
        return;
    default:
        perf_labels_apply_record(reader->recording, &record);
        return;
    }
    recording_extend_time_range(reader->recording, time);
    scheduler_add_task_record(reader->recording, &record, &sample_id);
}

// In pipe mode, some perf versions pad the record that precedes the tracing data.
void perf_set_tracing_data(struct perf_reader *reader, struct cursor content)
{
    content = cursor_seek(content, cursor_read_u32_at(content, 0) ? 0 : 4);
    strbuf_resize(&reader->tracing_data, 0);
    strbuf_append_bytes(&reader->tracing_data, content.next, cursor_get_remaining(&content));
}

void perf_record_apply(struct perf_reader *reader, struct perf_record record)
{
    switch (record.type) {
    case RECORD_ATTR:
        perf_layout_add_event(&reader->layout, perf_event_decode(record.body),
                              cursor_seek(record.body, MAX(cursor_read_u32_at(record.body, 4), 64)));
        return;
    case RECORD_BUILD_ID:
        perf_build_id_add(reader, &record);
        return;
    case RECORD_TRACING_DATA:
        perf_set_tracing_data(reader, cursor_seek(record.body, 4));
        return;
    case RECORD_ID_INDEX:
        apply_id_index(reader, record.body);
        return;
    case RECORD_THREAD_MAP:
        apply_thread_map(reader, record.body);
        return;
    case RECORD_AUXTRACE_INFO:
    case RECORD_AUXTRACE:
        reader->has_hardware_trace = true;
        return;
    case RECORD_STAT:
        reader->has_counts_only = true;
        return;
    case RECORD_EVENT_UPDATE:
        apply_event_update(reader, record.body);
        return;
    case RECORD_FEATURE:
        apply_feature(reader, record.body);
        return;
    default:
        break;
    }
    if (record.type < RECORD_KERNEL_END)
        apply_kernel_record(reader, record);
    else if (perf_record_is_simpleperf(record.type))
        perf_android_record_apply(reader, record.type, record.body);
    else if ((record.type < RECORD_ATTR || record.type >= RECORD_PERF_END) && !reader->unknown_record_count++)
        reader->first_unknown_type = record.type;
}
