// Pass 2: converts the samples and switch records of one sample range to format-independent samples and sched events.
#include "formats/perf/reader.h"

#include "formats/perf/records/branch_stack.h"
#include "formats/perf/records/callchain.h"
#include "formats/perf/records/fast_path.h"

static const enum address_space spaces_by_cpu_mode[MISC_MODE_MASK + 1] = {
    SPACE_UNKNOWN, SPACE_KERNEL, SPACE_USER, SPACE_UNKNOWN, SPACE_GUEST, SPACE_GUEST, SPACE_UNKNOWN, SPACE_UNKNOWN};

// Stores the cumulative value in `current_counter`, and returns its increase since the previous sample.
static uint64_t update_counter_delta(struct perf_reader *reader, const struct perf_event *leader,
                                     struct perf_counter current_counter, uint64_t fallback_period)
{
    struct perf_counter *existing_entry =
        ID_ROW(&reader->counters, &(struct perf_counter){.id = current_counter.id, .tid = current_counter.tid});
    struct perf_counter previous_counter = *existing_entry;
    *existing_entry = current_counter;
    // --overwrite puts the newest sample first.
    if (perf_event_has_flag(leader, ATTR_WRITE_BACKWARD))
        return previous_counter.is_seen && previous_counter.value >= current_counter.value
                   ? previous_counter.value - current_counter.value
                   : fallback_period;
    return current_counter.value >= previous_counter.value ? current_counter.value - previous_counter.value
                                                           : current_counter.value;
}

// Only per-task events are inherited. simpleperf sets ATTR_INHERIT too, but its totals are per process.
static bool has_per_thread_counter(struct perf_reader *reader, const struct perf_event *leader, uint64_t id)
{
    return perf_event_has_flag(leader, ATTR_INHERIT) && !reader->is_android &&
           ID_FIND(&reader->cpu_wide_ids, &id) == NO_ID;
}

// With leader sampling, a sample gets a value for every group member whose counter increased.
static void add_values(struct perf_reader *reader, const struct perf_event *leader, struct cursor counters,
                       struct raw_sample *sample, struct sample_sink *sink)
{
    sink->values.count = 0;
    while (cursor_get_remaining(&counters)) {
        struct cursor counter = cursor_read_slice(&counters, perf_get_counter_size(leader));
        uint64_t id = perf_get_counter_id(leader, counter);
        struct perf_counter current_counter = {.id = id,
                                               .tid = has_per_thread_counter(reader, leader, id) ? (uint32_t)sample->tid
                                                                                                 : 0,
                                               .value = cursor_read_u64(&counter),
                                               .is_seen = true};
        struct raw_value value = {.event = perf_layout_get_event_by_id(&reader->layout, id)};
        value.period =
            update_counter_delta(reader, leader, current_counter, value.event == sample->event ? sample->period : 0);
        if (value.event != NO_ID && value.period)
            ARRAY_PUSH(&sink->values, value);
    }
    sample->values = sink->values.items;
    sample->value_count = (uint32_t)sink->values.count;
}

// Also passes the sample's branches to `sink`, since they share some of the labels.
static void add_labels(const struct perf_reader *reader, const struct perf_sample *fields, struct raw_sample *sample,
                       struct sample_sink *sink)
{
    const struct perf_event *event = &reader->layout.events.items[sample->event];
    sink->labels.count = 0;
    perf_labels_add(event, fields, &reader->label_keys, sink);
    sample->labels = sink->labels.items;
    sample->label_count = (uint32_t)sink->labels.count;
    if (perf_event_has_branch_stack(event) && sink->add_branches) {
        perf_read_branch_stack(event, fields, sink);
        sink->add_branches(sink, sample);
    }
}

// An --off-cpu sample is emitted twice: for its own event, and here as a wait.
static void emit_wait(const struct recording *recording, struct raw_sample sample, struct sample_sink *sink)
{
    sample.event = recording->first_state_event + (sample.time ? STATE_BLOCKED : STATE_BLOCKED_IN_SUM);
    sample.time = sample.sched_events->time;
    sample.sched_event_count = sample.value_count = 0;
    sink->add_sample(sink, &sample);
}

HOT_INLINE bool emit_sample(struct perf_reader *reader, const struct perf_record *record, struct sample_sink *sink)
{
    uint32_t index = perf_layout_get_sample_event(&reader->layout, record->body);
    struct perf_sample fields;
    if (index == NO_ID || !perf_sample_decode(&reader->layout.events.items[index], record->body, &fields))
        return false;
    const struct perf_event *event = &reader->layout.events.items[index];
    struct raw_sample sample = {.time = fields.time,
                                .period = fields.period,
                                .ip = fields.ip,
                                .event = index,
                                .pid = fields.pid,
                                .tid = fields.tid,
                                .cpu = fields.cpu,
                                .space =
                                    fields.is_wait ? SPACE_USER : spaces_by_cpu_mode[record->misc & MISC_MODE_MASK]};
    struct raw_user_state state;
    struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT];
    struct raw_payload payload;
    if (event->sample_type & reader->label_field_mask)
        add_labels(reader, &fields, &sample, sink);
    if (reader->tracepoints[index].name) {
        payload = (struct raw_payload){&reader->tracepoints[index].fields, fields.raw_data};
        sample.payload = &payload;
    }
    if (reader->scheduler.events[index].role) {
        sample.sched_event_count =
            scheduler_decode_sample(&reader->scheduler.events[index], reader->recording, &fields, sched_events);
        sample.sched_events = sched_events;
    }
    if (perf_sample_has_tail(event)) {
        perf_sample_add_stack(reader, event, &fields, &sink->callchain_buffer, &state, &sample);
        if (cursor_get_remaining(&fields.counters) && (event->read_format & READ_ID)) {
            add_values(reader, event, fields.counters, &sample, sink);
            if (!sample.value_count)
                return true;
        }
    }
    sink->add_sample(sink, &sample);
    if (sample.sched_event_count && sample.sched_events->kind == SCHED_RECORDED_WAIT)
        emit_wait(reader->recording, sample, sink);
    return true;
}

// If a sample range has a read error in pass 2, it has gaps that pass 1 did not see, and is scanned again.
struct range_reader {
    struct perf_visitor visitor;
    struct perf_reader *reader;
    struct sample_sink *sink;
    const struct perf_sample_range *sample_range;
    uint64_t emitted_count;
};

// Fills and returns `tracepoint_data`, or returns nullptr if the sample has no payload and no sched events.
HOT_INLINE const struct tracepoint_data *fill_tracepoint_data(const struct perf_reader *reader,
                                                              const struct fast_sample *decoded_sample,
                                                              struct tracepoint_data *tracepoint_data)
{
    const struct scheduler_event *scheduler_event = &reader->scheduler.events[decoded_sample->event];
    if (!decoded_sample->payload_size && !scheduler_event->role)
        return nullptr;
    tracepoint_data->fields = &reader->tracepoints[decoded_sample->event].fields;
    tracepoint_data->payload = decoded_sample->payload;
    tracepoint_data->payload_size = (uint32_t)decoded_sample->payload_size;
    tracepoint_data->sched_event_count =
        scheduler_event->role
            ? scheduler_decode_fast_sample(scheduler_event, decoded_sample, tracepoint_data->sched_events)
            : 0;
    return tracepoint_data;
}

// Consumes and emits the leading samples and switches of `run` that the fast path can decode. Returns the sample count.
static uint64_t emit_sample_batch(struct perf_reader *reader, struct cursor *run, struct sample_sink *sink)
{
    struct compact_sample batch[SAMPLE_BATCH_LIMIT];
    struct tracepoint_data tracepoint_data[SAMPLE_BATCH_LIMIT];
    struct fast_sample_layout sample_layout = NO_FAST_SAMPLE_LAYOUT;
    struct fast_switch_layout switch_layout = {};
    const uint8_t *next = run->next, *end = run->end;
    size_t count = 0;
    while (count < SAMPLE_BATCH_LIMIT) {
        struct fast_sample decoded_sample;
        struct fast_switch decoded_switch;
        if (fast_sample_decode(&reader->layout, &sample_layout, next, end, &decoded_sample)) {
            if (decoded_sample.depth >= 2 &&
                perf_callchain_get_entry(decoded_sample.callchain, decoded_sample.depth - 2) == CALLCHAIN_USER_DEFERRED)
                break;
            enum address_space space = spaces_by_cpu_mode[decoded_sample.misc & MISC_MODE_MASK];
            size_t leaf_depth = perf_callchain_count_leaf_entries(decoded_sample.callchain, decoded_sample.depth,
                                                                  decoded_sample.ip, space);
            batch[count] =
                (struct compact_sample){decoded_sample.time,
                                        decoded_sample.period,
                                        decoded_sample.ip,
                                        decoded_sample.event,
                                        decoded_sample.pid,
                                        decoded_sample.tid,
                                        decoded_sample.cpu,
                                        space,
                                        (uint32_t)(decoded_sample.depth - leaf_depth),
                                        decoded_sample.callchain + 8 * leaf_depth,
                                        fill_tracepoint_data(reader, &decoded_sample, &tracepoint_data[count])};
            count++;
            next += decoded_sample.size;
        } else if (fast_switch_decode(&reader->layout, &switch_layout, next, end, &decoded_switch)) {
            scheduler_add_switch(decoded_switch.sample_id, decoded_switch.misc, &sink->sched_events);
            next += decoded_switch.size;
        } else {
            break;
        }
    }
    if (count)
        sink->add_sample_batch(sink, batch, count);
    run->next = next;
    return count;
}

// Emits the samples of the complete records in the sink's buffer, which was loaded from file offset `start`.
static void emit_record_run(struct range_reader *range_reader, uint64_t start)
{
    const struct raw_file *raw_file = range_reader->sample_range->raw_file;
    const struct strbuf *buffer = &range_reader->sink->range_buffer;
    struct cursor run = cursor_create(buffer->bytes, buffer->length, range_reader->reader->layout.is_byte_swapped);
    bool has_duplicates = raw_file->duplicate_ranges.count;
    bool uses_fast_path = !has_duplicates && range_reader->sink->add_sample_batch;
    uint64_t handled_count = 0;
    for (struct perf_record record;;) {
        for (uint64_t count;
             uses_fast_path && (count = emit_sample_batch(range_reader->reader, &run, range_reader->sink));)
            handled_count += count;
        uint64_t offset = start + buffer->length - cursor_get_remaining(&run);
        size_t size = perf_record_peek(run, &record);
        if (size < RECORD_HEADER_SIZE || !cursor_skip(&run, size))
            break;
        if (record.type == RECORD_SAMPLE)
            handled_count += (has_duplicates && raw_file_is_duplicate_range(raw_file, offset, size)) ||
                             emit_sample(range_reader->reader, &record, range_reader->sink);
        else if (perf_record_is_switch(record.type))
            scheduler_add_switch(perf_layout_split_sample_id(&range_reader->reader->layout, &record.body), record.misc,
                                 &range_reader->sink->sched_events);
    }
    range_reader->emitted_count += handled_count;
}

static bool ignore_record(struct perf_visitor *visitor, const struct perf_record *record, uint64_t start, uint64_t end)
{
    (void)visitor, (void)record, (void)start, (void)end;
    return true;
}

static bool ignore_gap(struct perf_visitor *visitor, enum gap_kind, uint64_t start, uint64_t end,
                       const struct perf_record *truncated_record)
{
    return ignore_record(visitor, truncated_record, start, end);
}

static void emit_intact_run(struct perf_visitor *visitor, uint64_t start, uint64_t end, uint64_t)
{
    struct range_reader *range_reader = (struct range_reader *)visitor;
    struct strbuf *buffer = &range_reader->sink->range_buffer;
    raw_file_load_range(range_reader->sample_range->raw_file, start, end - start, buffer);
    emit_record_run(range_reader, start);
}

void perf_read_sample_range(void *context, size_t index, struct sample_sink *sink)
{
    struct perf_reader *reader = context;
    const struct perf_sample_range *sample_range = &reader->sample_ranges.items[index];
    struct range_reader range_reader = {
        {.visit_record = ignore_record, .visit_run = emit_intact_run, .visit_gap = ignore_gap},
        reader,
        sink,
        sample_range,
        0};
    struct strbuf *buffer = &sink->range_buffer;
    sink->logical_time =
        reader->recording->sample_order == ORDER_BY_POSITION ? sample_range->preceding_sideband_count + 1 : 0;
    uint64_t initial_unreadable_size = sample_range->raw_file->unreadable_byte_count;
    raw_file_load_range(sample_range->raw_file, sample_range->start, sample_range->size, buffer);
    if (sample_range->raw_file->unreadable_byte_count == initial_unreadable_size)
        emit_record_run(&range_reader, sample_range->start);
    else
        perf_scan_records(sample_range->raw_file, sample_range->start, sample_range->start + sample_range->size,
                          &reader->layout, &range_reader.visitor);
    sample_bounds_release(&range_reader.visitor.bounds);
    sink->unreadable_sample_count +=
        sample_range->sample_count - MIN(range_reader.emitted_count, sample_range->sample_count);
}
