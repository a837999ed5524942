// The perf.data file header and the attr table.
#pragma once

#include "formats/perf/records/layout.h"
#include "formats/raw_file.h"

// The location of one file's records.
struct perf_header {
    bool is_pipe, is_unfinished;
    bool is_feature_offset_invalid; // The feature table is not at `data_end`, so the records may end elsewhere too.
    uint64_t data_start, data_end;  // As declared; may extend past the end of the file.
    uint64_t features[FEATURE_COUNT / 64];
};

// Whether a file starts with perf's magic number.
bool perf_has_header(const struct strbuf *file_prefix);
// True if `bytes` starts with a file header. Checks more than the magic number, which sampled memory may contain too.
bool perf_is_header_start(struct cursor bytes);
// Returns false if there is no usable header. The byte order in `layout` may be set even then.
bool perf_header_read(struct raw_file *raw_file, struct perf_layout *layout, struct perf_header *header);
bool perf_pipe_has_leading_event(struct raw_file *raw_file, const struct perf_layout *layout);
