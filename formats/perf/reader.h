// The shared state of the perf reader. Pass 1 scans the files and fills it; pass 2 reads the sample ranges.
#pragma once

#include "formats/perf/container/header.h"
#include "formats/perf/coverage/ring_buffers.h"
#include "formats/perf/records/labels.h"
#include "formats/perf/recovery/record_scanner.h"
#include "formats/perf/tracepoints/scheduler.h"
#include "formats/raw_input.h"

// A byte range of complete records that contains samples: the unit of work of pass 2.
struct perf_sample_range {
    struct raw_file *raw_file;
    uint64_t start, size, sample_count;
    uint64_t preceding_sideband_count;
};

struct perf_build_id {
    const char *path;
    const char *id; // Empty if the table has several for the path.
};

struct perf_deferred_callchain {
    uint64_t cookie, tid;
    const uint8_t *entries;
    size_t size;
};

struct perf_counter {
    uint64_t id, tid;
    uint64_t value;
    bool is_seen;
};

struct perf_reader {
    struct recording *recording;
    const char *temp_dir;
    size_t job_count;
    struct perf_layout layout;
    ARRAY(struct raw_file *) raw_files;
    ARRAY(struct perf_sample_range) sample_ranges;
    ID_TABLE(struct perf_build_id, id) build_ids;
    ID_TABLE(struct perf_deferred_callchain, entries) deferred_callchains;
    ID_TABLE(struct perf_counter, value) counters;
    ID_SET(uint64_t) cpus;                // The CPUs that events were opened on.
    ID_SET(uint64_t) cpu_wide_ids;        // Ids of per-CPU events, which count every task.
    struct raw_file *next_recording_file; // The file in which another recording follows this one, or nullptr.
    uint64_t next_recording_offset;
    uint64_t preceding_recording_count; // Concatenated in the same file, whose name is then `file_name`.
    const char *file_name;
    struct perf_label_keys label_keys;
    uint64_t label_field_mask; // The sample_type bits that produce labels or branches.
    struct strbuf split_record, tracing_data;
    struct tracepoint *tracepoints; // One for each event. Set after pass 1.
    struct scheduler scheduler;
    struct stream_log stream_log;
    ID_SET(int32_t) exited_tids;
    uint64_t reference_time; // Of CLOCK_DATA, which perf takes just before it attaches; 0 without -k.
    struct arena arena;

    bool is_unfinished, is_directory, has_thread_per_cpu, has_switch_output, has_hardware_trace, has_counts_only;
    bool is_android;
    uint64_t last_sample_time; // From FEATURE_SAMPLE_TIME. Its start time is the same in all files of a series.
    uint64_t sample_count, sample_bytes, lost_record_count, lost_sample_count, throttle_count, unknown_id_sample_count,
        map_timeout_count;
    uint64_t unknown_record_count, filtered_sample_count, malformed_sample_count;
    uint32_t first_unknown_type;
};

// features.c. True if the feature table starts at `offset` or, without features, if the file ends there.
bool perf_is_feature_table_offset(struct raw_file *raw_file, bool is_byte_swapped, const struct perf_header *header,
                                  uint64_t offset);
// Returns the end offset of the last feature section, or 0 if the sections are truncated.
uint64_t perf_features_read(struct perf_reader *reader, struct raw_file *raw_file, const struct perf_header *header,
                            uint64_t table_offset);
// Returns false if `content` is corrupt.
bool perf_feature_apply(struct perf_reader *reader, uint64_t feature, struct cursor content);
bool perf_build_id_add(struct perf_reader *reader, const struct perf_record *record);
// android.c
bool perf_android_feature_apply(struct perf_reader *reader, uint64_t feature, struct cursor content);
void perf_android_record_apply(struct perf_reader *reader, uint32_t type, struct cursor body);
// sideband.c: every record but samples and compressed ones.
void perf_record_apply(struct perf_reader *reader, struct perf_record record);
void perf_set_tracing_data(struct perf_reader *reader, struct cursor content);
// mappings.c
void perf_mapping_apply(struct perf_reader *reader, struct perf_record record, uint64_t time);
void perf_mappings_add_build_ids(struct perf_reader *reader);
// scan.c. A scanner owns the zstd stream, which may continue from one file into the next.
struct perf_scanner *perf_scanner_create(struct perf_reader *reader);
// Sets `*records_end` to the offset of the feature table if it was found away from its declared offset, otherwise to 0.
[[nodiscard]] struct error *perf_scanner_scan_file(struct perf_scanner *scanner, struct raw_file *raw_file,
                                                   const struct perf_header *header, uint64_t *records_end);
[[nodiscard]] struct error *perf_scanner_finish(struct perf_scanner *scanner);
void perf_scanner_destroy(struct perf_scanner *scanner);
DEFINE_SCOPED(perf_scanner)
// concatenated.c. perf_handle_embedded_header handles a file header at `offset`, and returns true if this recording
// continues after it. perf_handle_trailing_data handles the bytes after the first `size`.
bool perf_handle_embedded_header(struct perf_reader *reader, struct raw_file *raw_file, uint64_t offset);
void perf_handle_trailing_data(struct perf_reader *reader, struct raw_file *raw_file, uint64_t size);
// record_probe.c: the first records of the raw files, located by their headers alone.
struct perf_record_probe {
    ARRAY(struct perf_record) samples, sideband_records;
    struct arena arena;
};
void perf_record_probe_collect(struct perf_reader *reader, struct perf_record_probe *probe);
void perf_record_probe_release(struct perf_record_probe *probe);
// layout_inference.c. Returns false if no candidate layout matches the samples.
bool perf_layout_infer(struct perf_reader *reader);
// Maps the ids in the samples to the events of a layout that was copied from another recording.
void perf_layout_remap_ids(struct perf_reader *reader);
// sample_ranges.c
void perf_read_sample_range(void *reader, size_t sample_range, struct sample_sink *sink);
// stacks.c
void perf_sample_add_stack(struct perf_reader *reader, const struct perf_event *event,
                           const struct perf_sample *source_sample, struct strbuf *buffer, struct raw_user_state *state,
                           struct raw_sample *sample);
// coverage.c. For an attached recording without timestamps, sets its start if its duration is known.
void perf_coverage_set_idle_time(struct perf_reader *reader);
// After scheduler_init.
void perf_coverage_compute(struct perf_reader *reader, bool is_truncated, bool has_missing_file);
// diagnostics.c
void perf_add_diagnostics(struct perf_reader *reader, const struct raw_input *input);
// reader.c. Reads only the header and the features of one file. Returns nullptr if it has no valid header.
struct recording *perf_open_metadata(const char *path, const char *temp_dir, struct perf_header *header);
