// Threads that scan speculatively ahead of pass 1 for valid ranges. A thread only guesses where the first record of its
// block starts, so the scanner uses a range only if it arrives at exactly the same offset. It would then have found the
// same range itself, so the prescan affects only the speed.
//
//     scanner offset
//            v   block 1      |     block 2      |     block 3
//            [range ][ range  ][range ]  mmap  [range ]~~ corrupt ~~
#pragma once

#include "formats/perf/recovery/valid_range.h"
#include "formats/raw_file.h"

constexpr int PRESCAN_BLOCK_COUNT = 16;

struct prescan_block {
    ARRAY(struct valid_range) ranges;
    sample_fingerprints fingerprints;
};

// The caller fills in the first four members.
struct prescan {
    struct raw_file *raw_file;
    struct perf_layout *layout;
    uint64_t end;
    size_t job_count;

    uint64_t prescan_end;
    size_t layout_event_count, layout_id_count; // The layout's counts when the batch was scanned.
    struct prescan_block blocks[PRESCAN_BLOCK_COUNT];
    size_t next_block, next_range;
    struct prescan_thread *threads;
};

// Returns the range that starts at `offset`, or nullptr. It and `*fingerprints` are valid until the next call, whose
// `offset` must not be lower.
const struct valid_range *prescan_find_range(struct prescan *prescan, const struct sample_bounds *bounds,
                                             uint64_t offset, const sample_fingerprints **fingerprints);
// Returns the start of the first range after `offset`, or UINT64_MAX. Call after prescan_find_range returned nullptr.
uint64_t prescan_get_next_start(const struct prescan *prescan, uint64_t offset);
void prescan_release(struct prescan *prescan);
