// Frames the records in a byte range that may be corrupt anywhere, and resynchronizes after corruption. A record is
// accepted if its size matches its content and a record follows it. Next to corruption its values must be plausible
// too, so random bytes never become a sample. Time is linear in the size of the range for any input.
#pragma once

#include "formats/perf/recovery/valid_range.h"

enum gap_kind {
    GAP_CORRUPT,     // Bytes that are not valid records.
    GAP_TRUNCATED,   // The range ends inside a record.
    GAP_TEXT,        // The range ends in text, as when the recorder's messages shared a pipe.
    GAP_FILE_HEADER, // A file header starts at the end of the gap. The scan may continue after it.
};

// A callback returns false to end the scan. Offsets are relative to the raw file.
struct perf_visitor {
    // Not called for samples and switches, which are only counted, since pass 2 reads them. `end` includes any payload
    // after the record.
    bool (*visit_record)(struct perf_visitor *visitor, const struct perf_record *visit_record, uint64_t start,
                         uint64_t end);
    // A size-limited run of complete records that contains samples or switches, and no payloads. If samples have no
    // timestamps, it contains no other records, so that their order relative to sideband records is preserved.
    void (*visit_run)(struct perf_visitor *visitor, uint64_t start, uint64_t end, uint64_t sample_count);
    // For GAP_TRUNCATED, `truncated_record` is the partial last record.
    bool (*visit_gap)(struct perf_visitor *visitor, enum gap_kind kind, uint64_t start, uint64_t end,
                      const struct perf_record *truncated_record);
    // The scan accumulates into these.
    struct sample_bounds bounds;
    uint64_t malformed_sample_count; // The leading fields are valid, but the total size is wrong.
    struct switch_counts switches;
    size_t job_count;        // The number of prescan threads.
    bool detects_duplicates; // If set, duplicate byte ranges are added to the raw file's list.
};

void perf_scan_records(struct raw_file *raw_file, uint64_t start, uint64_t end, struct perf_layout *layout,
                       struct perf_visitor *visitor);
