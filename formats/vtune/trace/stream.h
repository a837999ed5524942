// Merges the records of a file and its .aux file by timestamp. One collector thread writes both, and a stack delta may
// refer to a stack in the other file. A stack record has no timestamp, and stays after its event.
#pragma once

#include "formats/vtune/trace/blocks.h"
#include "formats/vtune/trace/record.h"

struct trace_file {
    struct raw_file *raw_file; // nullptr if it is missing.
    uint64_t expansion_limit;  // Set in pass 1, so that pass 2 ends at the same record.
};

struct trace_source {
    struct trace_blocks blocks;
    struct strbuf buffer;
    struct cursor unread_bytes; // In the buffer.
    uint64_t block_offset, expansion_limit;
    enum trace_block_status block_status;
    size_t block_size, largest_record_size;
    unsigned violation_count; // Samples of this block that contradict their predecessor.
    bool is_in_incomplete_block, follows_block_gap, has_pending_gap, has_gap_since_sample, is_at_eof;
    struct trace_record next_record, last_sample;
    bool has_next;
    uint64_t ticks; // The latest so far.
};

struct trace_stream {
    struct trace_source sources[2];
};

// The decompressed size that all files of a collection may use beyond their per-file quotas.
struct trace_expansion_budget {
    uint64_t used_size;
};

// Call before pass 1 reads `file`, which may be missing.
void trace_file_set_expansion_limit(struct trace_file *file, const struct trace_expansion_budget *expansion_budget);
// `aux` may be nullptr.
struct trace_stream trace_stream_open(const struct trace_file *file, const struct trace_file *aux);
// Returns nullptr at the end of the stream. The record is valid until the next call.
const struct trace_record *trace_stream_read_record(struct trace_stream *stream);
// True if records that were returned may contain corrupt values.
bool trace_stream_may_be_corrupt(const struct trace_stream *stream);
// Ends pass 1: adds a diagnostic for each loss, and returns true if there was none.
bool trace_stream_finish(struct trace_stream *stream, struct trace_expansion_budget *expansion_budget,
                         struct recording *recording);
// Like trace_stream_finish, for a file that no sample depends on.
void trace_stream_finish_metadata(struct trace_stream *stream, struct trace_expansion_budget *expansion_budget,
                                  struct recording *recording);
void trace_stream_release(struct trace_stream *stream);
