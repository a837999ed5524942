// Finds the times at which each of the kernel's ring buffers was not recording. perf copies the buffers to the file in
// CPU order and then writes FINISHED_ROUND, so a gap is bounded by the neighbouring records of the same buffer:
//
//     CPU 0 | CPU 1 | round | CPU 0 | LOST, CPU 1 | round | CPU 0 ... corrupt bytes ... CPU 1 | round
//                 ^---- gap ------------^
//
// Pass 1 only logs the positions of such markers. The records are read again only if the recording can have a gap.
#pragma once

#include "formats/perf/records/layout.h"

struct perf_reader;
struct raw_file;

// The position and kind of an item in the record stream other than a sample or a switch.
struct stream_marker {
    enum stream_marker_kind : uint8_t {
        MARKER_ROUND,
        MARKER_LOST,
        MARKER_LOST_TOTAL, // An event's count of lost records, which perf writes when it ends.
        MARKER_CORRUPTION,
        MARKER_SIDEBAND, // Logged only under --overwrite, where a buffer's size matters.
    } kind;
    int32_t cpu, tid;
    size_t range_index; // Sample ranges with a lower index precede the marker.
    const struct raw_file *raw_file;
    uint64_t offset, size, time, id, lost_count;
};

struct event_cpu {
    uint64_t id, cpu;
};

struct stream_log {
    ARRAY(struct stream_marker) markers;
    ID_TABLE(struct event_cpu, cpu) event_cpus; // From ID_INDEX.
    bool has_indexed_events, has_rounds, has_losses;
};

struct ring_buffer_scan_options {
    uint64_t buffer_size; // 0 if unknown.
    uint32_t late_event;  // An event that may have been enabled after the first record, or NO_ID.
    bool is_truncated;
};

// Call for every record of pass 1. `offset` is its position in `raw_file`.
void stream_log_add_record(struct perf_reader *reader, const struct raw_file *raw_file, uint64_t offset,
                           struct perf_record record);
// Call for bytes that were skipped after the last sample range.
void stream_log_add_corruption(struct perf_reader *reader);
void stream_log_release(struct stream_log *log);
// Adds the gaps to the recording's coverage. Returns the time of the first sample of `options.late_event`, or 0.
uint64_t ring_buffers_add_gaps(struct perf_reader *reader, struct ring_buffer_scan_options options);
