#include "formats/perf/reader.h"

constexpr int32_t ANY_BUFFER = -1;
// Records that one writer nests or emits together can be out of order by this much.
constexpr uint64_t REORDER_TOLERANCE_NS = 100000;
// A record of round N + 2 was written after every record of round N.
constexpr uint64_t ORDERED_ROUND_DISTANCE = 2;
// Limit on buffer visits for corrupt ranges, past which the rest of the recording is one gap.
constexpr uint64_t BUFFER_VISIT_LIMIT = 1 << 22;

struct buffered_record {
    uint64_t time, id, size;
    int32_t pid, tid, cpu;
    uint32_t event; // NO_ID unless it is a sample.
    bool is_switch_out;
};

// Consecutive records of one buffer. Where records do not identify their buffer, a run of ordered timestamps.
struct segment {
    uint64_t min_time, max_time, size, round;
};

struct ring_buffer {
    int32_t cpu; // ANY_BUFFER stands for all buffers, if records do not identify theirs.
    bool has_open_gap;
    uint64_t gap_start_time, gap_round;
    uint64_t last_time, last_round, previous_round_time; // The last is `last_time` as of the end of an earlier round.
    uint64_t enabled_time;
    uint64_t reported_lost_count, total_lost_count;
    struct segment segment;
};

struct overwrite_dump {
    struct segment segment;
    uint64_t previous_dump_time;
    int32_t cpu;
};

struct buffer_scan {
    struct perf_reader *reader;
    struct recording_coverage *coverage;
    struct ring_buffer_scan_options options;
    bool identifies_buffers, is_backward, needs_all_records;
    ID_TABLE_KEYED(struct ring_buffer, sizeof(int32_t)) buffers; // Those that ID_INDEX lists come first, in CPU order.
    size_t next_marker;
    uint64_t round, visit_count, max_time, max_record_size, max_segment_size;
    uint64_t previous_round_time; // The highest timestamp before the current round.
    uint64_t drained_time;        // Every buffer was copied up to this time by the last complete round.
    uint64_t first_segment_time;  // The end of the current round's first segment.
    uint64_t reported_lost_count, unassigned_lost_count; // From LOST records, and from totals without a known buffer.
    bool has_corruption;
    uint64_t first_corruption_time;
    struct buffered_record previous_record;
    struct stream_marker previous_loss;
    uint64_t previous_loss_round;
    size_t unconfirmed_gap; // One more than the index of the gap of a LOST record that came last; otherwise 0.
    ARRAY(struct segment) large_segments;
    ARRAY(struct overwrite_dump) dumps;
    uint64_t late_event_time, late_event_round;
};

static bool has_backward_buffers(const struct perf_layout *layout)
{
    ARRAY_EACH(event, &layout->events)
        if (perf_event_has_flag(event, ATTR_CONTEXT_SWITCH))
            return perf_event_has_flag(event, ATTR_WRITE_BACKWARD);
    ARRAY_EACH(event, &layout->events)
        if (perf_event_has_flag(event, ATTR_WRITE_BACKWARD))
            return true;
    return false;
}

static struct buffered_record decode_sideband(struct perf_layout *layout, struct perf_record record)
{
    uint64_t body_size = cursor_get_remaining(&record.body), id_offset = perf_layout_get_id_offset_from_end(layout);
    uint64_t id = id_offset ? cursor_read_u64_at(record.body, body_size - id_offset) : 0;
    struct perf_sample_id sample_id = perf_layout_split_sample_id(layout, &record.body);
    return (struct buffered_record){sample_id.time,
                                    id,
                                    body_size + RECORD_HEADER_SIZE,
                                    sample_id.pid,
                                    sample_id.tid,
                                    sample_id.cpu,
                                    NO_ID,
                                    perf_record_is_switch(record.type) && (record.misc & MISC_SWITCH_OUT)};
}

void stream_log_add_record(struct perf_reader *reader, const struct raw_file *raw_file, uint64_t offset,
                           struct perf_record record)
{
    struct stream_log *log = &reader->stream_log;
    struct stream_marker marker = {MARKER_ROUND, .range_index = reader->sample_ranges.count, .raw_file = raw_file,
                                   .offset = offset};
    if (record.type == RECORD_FINISHED_ROUND) {
        log->has_rounds = true;
        ARRAY_PUSH(&log->markers, marker);
    }
    if (record.type >= RECORD_KERNEL_END || record.type == RECORD_SAMPLE || !reader->layout.events.count)
        return;
    bool is_loss =
        record.type == RECORD_LOST || (record.type == RECORD_LOST_SAMPLES && !(record.misc & MISC_LOST_BY_FILTER));
    if (!is_loss && !perf_event_has_flag(reader->layout.events.items, ATTR_WRITE_BACKWARD))
        return;
    struct buffered_record decoded_record = decode_sideband(&reader->layout, record);
    marker.kind = MARKER_SIDEBAND;
    marker.time = decoded_record.time;
    marker.size = decoded_record.size;
    marker.id = decoded_record.id;
    marker.cpu = decoded_record.cpu;
    marker.tid = decoded_record.tid;
    if (record.type == RECORD_LOST) {
        marker.kind = MARKER_LOST;
        marker.id = cursor_read_u64_at(record.body, 0);
        marker.lost_count = cursor_read_u64_at(record.body, 8);
    } else if (is_loss && !decoded_record.time) { // With a timestamp, it is about samples that the hardware dropped.
        marker.kind = MARKER_LOST_TOTAL;
        marker.lost_count = cursor_read_u64_at(record.body, 0);
    }
    log->has_losses |= marker.kind != MARKER_SIDEBAND;
    ARRAY_PUSH(&log->markers, marker);
}

void stream_log_add_corruption(struct perf_reader *reader)
{
    reader->stream_log.has_losses = true;
    ARRAY_PUSH(&reader->stream_log.markers,
               (struct stream_marker){MARKER_CORRUPTION, .range_index = reader->sample_ranges.count});
}

void stream_log_release(struct stream_log *log)
{
    array_cleanup(&log->markers);
    id_table_release(&log->event_cpus.table);
}

static bool can_identify_buffers(const struct perf_reader *reader)
{
    if (reader->stream_log.has_indexed_events && !reader->cpus.count) // --per-thread
        return false;
    uint64_t fields = SAMPLE_CPU | (reader->cpus.count ? SAMPLE_ID | SAMPLE_IDENTIFIER : 0);
    ARRAY_EACH(event, &reader->layout.events)
        if (!(event->sample_type & fields))
            return reader->cpus.count == 1;
    return true;
}

static struct ring_buffer *get_cpu_buffer(struct buffer_scan *scan, int32_t cpu)
{
    // A buffer that first appears after corrupt bytes may have had records in them.
    return ID_ROW(&scan->buffers,
                  &(struct ring_buffer){cpu, scan->has_corruption, scan->first_corruption_time, scan->round});
}

static int32_t find_event_id_cpu(struct stream_log *log, uint64_t id)
{
    uint32_t row = ID_FIND(&log->event_cpus, &(struct event_cpu){id});
    return row == NO_ID ? ANY_BUFFER : (int32_t)log->event_cpus.rows[row].cpu;
}

static struct ring_buffer *get_buffer(struct buffer_scan *scan, uint64_t id, int32_t cpu)
{
    struct perf_reader *reader = scan->reader;
    if (!scan->identifies_buffers || reader->cpus.count == 1)
        return scan->buffers.rows;
    return get_cpu_buffer(scan, cpu >= 0 ? cpu : find_event_id_cpu(&reader->stream_log, id));
}

static void close_gap(struct buffer_scan *scan, struct ring_buffer *buffer, uint64_t end_time)
{
    if (buffer->has_open_gap)
        coverage_add_gap(scan->coverage, buffer->gap_start_time, end_time, buffer->cpu);
    buffer->has_open_gap = false;
}

static void end_segment(struct buffer_scan *scan, struct ring_buffer *buffer)
{
    struct segment segment = buffer->segment;
    buffer->segment = (struct segment){};
    if (!segment.size)
        return;
    scan->max_segment_size = MAX(scan->max_segment_size, segment.size);
    if (!scan->first_segment_time && segment.round == scan->round)
        scan->first_segment_time = segment.max_time;
    if (scan->is_backward) {
        uint64_t previous_dump_time = scan->identifies_buffers ? buffer->previous_round_time : 0;
        ARRAY_PUSH(&scan->dumps, (struct overwrite_dump){segment, previous_dump_time, buffer->cpu});
        buffer->previous_round_time = segment.max_time;
    } else if (!scan->identifies_buffers && segment.size >= scan->max_segment_size / 4) {
        ARRAY_PUSH(&scan->large_segments, segment);
    }
}

static bool is_segment_continuation(const struct buffer_scan *scan, const struct ring_buffer *buffer,
                                    const struct buffered_record *record)
{
    const struct segment *segment = &buffer->segment;
    if (segment->round != scan->round)
        return false;
    if (!scan->is_backward)
        return record->time + REORDER_TOLERANCE_NS >= segment->max_time;
    bool fits_in_buffer = !scan->options.buffer_size || segment->size + record->size <= scan->options.buffer_size;
    return scan->identifies_buffers || (fits_in_buffer && record->time <= segment->min_time + REORDER_TOLERANCE_NS);
}

// Whether the next record of a buffer follows the last one in time, so that it bounds the records between them.
static bool has_ordered_records(const struct buffer_scan *scan)
{
    const struct stream_log *log = &scan->reader->stream_log;
    return !scan->is_backward && (scan->identifies_buffers || (!log->has_rounds && !log->has_indexed_events));
}

static void add_to_buffer(struct buffer_scan *scan, struct ring_buffer *buffer, const struct buffered_record *record)
{
    if (!is_segment_continuation(scan, buffer, record))
        end_segment(scan, buffer);
    struct segment *segment = &buffer->segment;
    *segment = (struct segment){segment->size ? MIN(segment->min_time, record->time) : record->time,
                                MAX(segment->max_time, record->time), segment->size + record->size, scan->round};
    if (has_ordered_records(scan))
        close_gap(scan, buffer, record->time);
    if (buffer->last_round != scan->round && !scan->is_backward)
        buffer->previous_round_time = buffer->last_time;
    buffer->last_time = record->time;
    buffer->last_round = scan->round;
    scan->max_time = MAX(scan->max_time, record->time);
    scan->max_record_size = MAX(scan->max_record_size, record->size);
    scan->previous_record = *record;
}

static void add_sample(struct buffer_scan *scan, struct ring_buffer *buffer, const struct buffered_record *sample)
{
    // If a CPU's first sample is of the idle task, it does not tell when the CPU's events were enabled.
    if (!buffer->enabled_time)
        buffer->enabled_time = sample->tid ? sample->time : 1;
    if (sample->event == scan->options.late_event && (!scan->late_event_time || sample->time < scan->late_event_time)) {
        scan->late_event_time = sample->time;
        scan->late_event_round = scan->round;
    }
    if (scan->needs_all_records)
        sched_event_log_add_event(
            &scan->reader->recording->sched_events,
            &(struct raw_sched_event){sample->time, 0, sample->pid, sample->tid, sample->cpu, SCHED_SAMPLE}, NO_ID,
            NO_ID);
}

static void add_record(struct buffer_scan *scan, const struct buffered_record *record)
{
    if (!record->time)
        return;
    // The kernel takes the timestamp of a LOST record after that of the record that it precedes.
    struct coverage_gap *gap = scan->unconfirmed_gap ? &scan->coverage->gaps.items[scan->unconfirmed_gap - 1] : nullptr;
    if (gap && record->time < gap->end_time && gap->end_time - record->time <= REORDER_TOLERANCE_NS)
        gap->end_time = MAX(record->time, gap->start_time + 1);
    scan->unconfirmed_gap = 0;
    struct ring_buffer *buffer = get_buffer(scan, record->id, record->cpu);
    add_to_buffer(scan, buffer, record);
    if (record->event != NO_ID)
        add_sample(scan, buffer, record);
}

// For records that do not identify their buffer: the earliest end of a recent segment that may have filled one.
static uint64_t estimate_overflow_time(const struct buffer_scan *scan, uint64_t upper_bound)
{
    size_t buffer_count = MAX(MAX(scan->reader->cpus.count, scan->reader->recording->cpu_count), 1);
    size_t count = scan->large_segments.count;
    uint64_t time = upper_bound, overflow_round = scan->round;
    for (size_t i = count; i > count - MIN(count, buffer_count); i--) {
        const struct segment *segment = &scan->large_segments.items[i - 1];
        if (overflow_round != scan->round && segment->round != overflow_round)
            break;
        overflow_round = segment->round;
        time = MIN(time, segment->max_time);
    }
    return time;
}

// Returns a time at or before the last record that the buffer accepted before it overflowed.
static uint64_t find_loss_start(struct buffer_scan *scan, struct ring_buffer *buffer, const struct stream_marker *loss)
{
    if (scan->is_backward)
        return scan->identifies_buffers ? buffer->previous_round_time : 0;
    if (scan->identifies_buffers)
        return MIN(buffer->last_time, loss->time - 1);
    const struct buffered_record *previous = &scan->previous_record;
    bool is_same_thread = previous->tid == loss->tid && !previous->is_switch_out;
    bool is_same_segment = scan->previous_loss.id == loss->id && scan->previous_loss_round == scan->round &&
                           scan->previous_loss.time >= buffer->segment.min_time;
    if (previous->time < loss->time && buffer->last_round == scan->round && (is_same_thread || is_same_segment))
        return previous->time;
    if (previous->time >= loss->time)
        end_segment(scan, buffer);
    return estimate_overflow_time(scan, MIN(previous->time, loss->time - 1));
}

static void add_loss(struct buffer_scan *scan, const struct stream_marker *marker)
{
    struct ring_buffer *buffer = get_buffer(scan, marker->id, marker->cpu);
    struct stream_marker loss = *marker;
    buffer->reported_lost_count = add_saturating(buffer->reported_lost_count, loss.lost_count);
    scan->reported_lost_count = add_saturating(scan->reported_lost_count, loss.lost_count);
    loss.time = loss.time ? loss.time : UINT64_MAX;
    coverage_add_gap(scan->coverage, find_loss_start(scan, buffer, &loss), loss.time, buffer->cpu);
    if (!marker->time)
        return;
    scan->unconfirmed_gap = scan->coverage->gaps.count;
    scan->previous_loss = loss;
    scan->previous_loss_round = scan->round;
    add_to_buffer(scan, buffer, &(struct buffered_record){loss.time, .size = loss.size, .tid = loss.tid});
}

// perf synthesizes this record with the CPU 0, so only its id identifies the buffer.
static void add_lost_total(struct buffer_scan *scan, const struct stream_marker *marker)
{
    int32_t cpu = find_event_id_cpu(&scan->reader->stream_log, marker->id);
    uint64_t *total = cpu == ANY_BUFFER ? &scan->unassigned_lost_count : &get_buffer(scan, 0, cpu)->total_lost_count;
    *total = add_saturating(*total, marker->lost_count);
}

static void open_gap(struct buffer_scan *scan, struct ring_buffer *buffer, uint64_t start_time)
{
    buffer->gap_start_time = buffer->has_open_gap ? MIN(buffer->gap_start_time, start_time) : start_time;
    buffer->gap_round = scan->round;
    buffer->has_open_gap = true;
}

// Corrupt or truncated bytes can hold records of any buffer, from where the file last showed that buffer.
static void add_corruption(struct buffer_scan *scan)
{
    uint64_t drained_time = scan->is_backward ? 0 : scan->drained_time;
    if (scan->identifies_buffers && !scan->reader->cpus.count && scan->reader->stream_log.has_rounds)
        get_cpu_buffer(scan, GAP_UNLISTED_CPU);
    if (!scan->has_corruption)
        scan->first_corruption_time = drained_time;
    scan->has_corruption = true;
    if ((scan->visit_count += scan->buffers.count) > BUFFER_VISIT_LIMIT) {
        coverage_add_gap(scan->coverage, scan->first_corruption_time, UINT64_MAX, GAP_ALL_CPUS);
        return;
    }
    for (struct ring_buffer *buffer = scan->buffers.rows; buffer < scan->buffers.rows + scan->buffers.count; buffer++) {
        if (!has_ordered_records(scan)) {
            open_gap(scan, buffer, drained_time);
            continue;
        }
        // In the last complete round, this buffer was copied after those of lower CPUs.
        if (scan->reader->cpus.count && buffer->last_round + 1 >= scan->round && scan->previous_round_time)
            drained_time =
                MAX(drained_time, buffer->last_round == scan->round ? buffer->previous_round_time : buffer->last_time);
        open_gap(scan, buffer, MAX(drained_time, buffer->last_time));
    }
}

static void end_round(struct buffer_scan *scan)
{
    if (!scan->identifies_buffers)
        end_segment(scan, scan->buffers.rows);
    scan->drained_time = MAX(scan->previous_round_time, scan->first_segment_time);
    scan->previous_round_time = scan->max_time;
    scan->first_segment_time = 0;
    if (scan->has_corruption && !scan->is_backward && scan->visit_count <= BUFFER_VISIT_LIMIT) {
        scan->has_corruption = false;
        scan->visit_count += scan->buffers.count;
        for (struct ring_buffer *buffer = scan->buffers.rows; buffer < scan->buffers.rows + scan->buffers.count;
             buffer++) {
            // The corrupt bytes may have held the end of their round, so the round after them can be theirs too.
            if (scan->round >= buffer->gap_round + ORDERED_ROUND_DISTANCE)
                close_gap(scan, buffer, scan->max_time);
            scan->has_corruption |= buffer->has_open_gap;
        }
    }
    scan->round++;
}

static void apply_marker(struct buffer_scan *scan, const struct stream_marker *marker)
{
    switch (marker->kind) {
    case MARKER_ROUND:
        end_round(scan);
        break;
    case MARKER_LOST:
        add_loss(scan, marker);
        break;
    case MARKER_LOST_TOTAL:
        add_lost_total(scan, marker);
        break;
    case MARKER_CORRUPTION:
        add_corruption(scan);
        break;
    case MARKER_SIDEBAND:
        add_record(scan, &(struct buffered_record){marker->time, marker->id, marker->size, .cpu = marker->cpu,
                                                   .event = NO_ID});
        break;
    }
}

// Applies the markers that precede `offset` in the sample range at `range_index`.
static void apply_markers(struct buffer_scan *scan, size_t range_index, const struct raw_file *raw_file,
                          uint64_t offset)
{
    const struct stream_log *log = &scan->reader->stream_log;
    for (; scan->next_marker < log->markers.count; scan->next_marker++) {
        const struct stream_marker *marker = &log->markers.items[scan->next_marker];
        if (marker->range_index > range_index ||
            (marker->range_index == range_index && marker->raw_file == raw_file && marker->offset > offset))
            return;
        apply_marker(scan, marker);
    }
}

static void scan_sample_range(struct buffer_scan *scan, size_t range_index, struct strbuf *bytes)
{
    struct perf_layout *layout = &scan->reader->layout;
    const struct perf_sample_range *sample_range = &scan->reader->sample_ranges.items[range_index];
    raw_file_load_range(sample_range->raw_file, sample_range->start, sample_range->size, bytes);
    struct cursor records = cursor_create(bytes->bytes, bytes->length, layout->is_byte_swapped);
    for (struct perf_record record;;) {
        apply_markers(scan, range_index, sample_range->raw_file,
                      sample_range->start + bytes->length - cursor_get_remaining(&records));
        size_t size = perf_record_peek(records, &record);
        if (size < RECORD_HEADER_SIZE || !cursor_skip(&records, size))
            return;
        uint32_t index = record.type == RECORD_SAMPLE ? perf_layout_get_sample_event(layout, record.body) : NO_ID;
        if (index != NO_ID && !perf_event_is_software(&layout->events.items[index], SOFTWARE_BPF_OUTPUT)) {
            const struct perf_event *event = &layout->events.items[index];
            struct perf_sample sample;
            perf_sample_decode_head(event, event->sample_type, &record.body, &sample);
            if (perf_event_has_flag(event, ATTR_WRITE_BACKWARD) == scan->is_backward)
                add_record(scan, &(struct buffered_record){sample.time, sample.id, size, sample.pid, sample.tid,
                                                           sample.cpu, index});
        } else if (perf_record_is_switch(record.type)) {
            struct buffered_record decoded_record = decode_sideband(layout, record);
            add_record(scan, &decoded_record);
        }
    }
}

// A buffer that wrapped is full but for a part of one record. If the size is unknown, the largest dump is taken as
// full.
static void add_overwritten_ranges(struct buffer_scan *scan)
{
    constexpr uint64_t MIN_SIZE_MARGIN = 1024;
    uint64_t buffer_size = scan->options.buffer_size ? scan->options.buffer_size : scan->max_segment_size;
    uint64_t size_margin = scan->reader->recording->capabilities.has_user_state
                               ? RECORD_SIZE_LIMIT
                               : MAX(scan->max_record_size, MIN_SIZE_MARGIN);
    ARRAY_EACH(dump, &scan->dumps)
        if (dump->segment.size + size_margin >= buffer_size)
            coverage_add_gap(scan->coverage, dump->previous_dump_time, dump->segment.min_time, dump->cpu);
}

static void finish_buffer(struct buffer_scan *scan, struct ring_buffer *buffer)
{
    end_segment(scan, buffer);
    // A buffer that overflows and gets no further record has no LOST record.
    bool has_unreported_loss = buffer->total_lost_count > buffer->reported_lost_count ||
                               scan->unassigned_lost_count > scan->reported_lost_count;
    if (has_unreported_loss && !scan->is_backward)
        open_gap(scan, buffer,
                 scan->identifies_buffers ? buffer->last_time : estimate_overflow_time(scan, buffer->last_time));
    close_gap(scan, buffer, UINT64_MAX);
    // perf enables the events of one CPU after another.
    if (scan->options.late_event != NO_ID && scan->coverage->includes_all_threads && scan->identifies_buffers &&
        !scan->is_backward)
        coverage_add_gap(scan->coverage, 0, buffer->enabled_time, buffer->cpu);
}

static bool has_found_start(const struct buffer_scan *scan)
{
    return scan->late_event_time && scan->round >= scan->late_event_round + ORDERED_ROUND_DISTANCE;
}

uint64_t ring_buffers_add_gaps(struct perf_reader *reader, struct ring_buffer_scan_options options)
{
    struct buffer_scan scan = {reader, &reader->recording->coverage, options, can_identify_buffers(reader),
                               has_backward_buffers(&reader->layout)};
    scan.needs_all_records = reader->stream_log.has_losses || options.is_truncated || scan.is_backward;
    if (!scan.needs_all_records && options.late_event == NO_ID)
        return 0;
    if (!scan.identifies_buffers)
        get_cpu_buffer(&scan, ANY_BUFFER);
    for (uint32_t i = 0; scan.identifies_buffers && i < reader->cpus.count; i++)
        get_cpu_buffer(&scan, (int32_t)reader->cpus.rows[i]);
    SCOPED_STRBUF(bytes);
    for (size_t i = 0; i < reader->sample_ranges.count && (scan.needs_all_records || !has_found_start(&scan)); i++)
        scan_sample_range(&scan, i, &bytes);
    apply_markers(&scan, SIZE_MAX, nullptr, 0);
    if (options.is_truncated)
        add_corruption(&scan);
    for (uint32_t i = 0; i < scan.buffers.count; i++)
        finish_buffer(&scan, &scan.buffers.rows[i]);
    add_overwritten_ranges(&scan);
    id_table_release(&scan.buffers.table);
    free(scan.large_segments.items);
    free(scan.dumps.items);
    return scan.late_event_time;
}
