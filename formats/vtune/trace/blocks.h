// The container format of a trace file: a magic number, then compressed blocks of records or, rarely, uncompressed
// records. Blocks are independent, so corruption loses only the remainder of one block. Memory grows by one hash per
// block.
#pragma once

#include "base/cursor.h"
#include "base/id_table.h"
#include "formats/raw_file.h"

// The corruption found while reading a file.
struct trace_corruption {
    uint64_t gap_count, first_gap_offset;
    uint64_t duplicate_block_count;
    uint32_t unknown_mask; // Of the first record with an unknown field, or 0.
    bool is_truncated, is_too_large;
    bool may_be_corrupt; // A block failed without a zero-filled range, so its earlier output may be wrong too.
};

struct trace_blocks {
    struct raw_file *raw_file;
    uint64_t offset;                   // File offset of the next block.
    uint64_t remaining_expansion_size; // Limit on further decompressed bytes.
    bool is_compressed;
    struct trace_corruption corruption;
    struct strbuf window;
    uint64_t window_offset;
    ID_SET(struct hash128) block_hashes; // Of the complete compressed blocks that were read.
};

enum trace_block_status {
    TRACE_BLOCK_VALID,
    TRACE_BLOCK_UNCHECKED,  // It decompressed without an error, but has no checksum.
    TRACE_BLOCK_SUSPECT,    // It may be corrupt, and has no checksum.
    TRACE_BLOCK_INCOMPLETE, // Its output is truncated, and may be empty.
    TRACE_BLOCK_EOF,        // End of file.
};

// Adds the next block's bytes to `records`. A block that equals an earlier one adds nothing.
enum trace_block_status trace_blocks_read_next(struct trace_blocks *blocks, struct strbuf *records);
void trace_blocks_record_gap(struct trace_blocks *blocks, uint64_t offset);
void trace_blocks_release(struct trace_blocks *blocks);
// Skips the magic number if `bytes` starts with it. It also occurs between records.
bool trace_skip_magic(struct cursor *bytes);
