// Detects byte ranges that occur twice in a file, as after a retried or resumed copy, so that their samples count once.
//
//     inserted:     X [a1 a2 a3] [a1 a2 a3] Y      the range from the first a2 to the second is skipped, leaving X A Y,
//                          ^--------^              even if the block's boundaries are inside records
//     elsewhere:    X [a1 a2 a3] Y [a1 a2 a3] Z    the second copy is skipped
//
// No recorder repeats a pair of consecutive timestamps, so a hash of that pair and the ip finds candidates, which a
// byte comparison verifies. The cache has a fixed size: one half has recent samples, and the other 1 in 256 of older
// ones.
#pragma once

#include "formats/raw_file.h"

struct sample_cache_entry {
    uint64_t key, offset;
};

// The fields of a sample record that the detector uses.
struct sample_fingerprint {
    uint64_t time, ip;
    uint32_t offset, size; // `offset` is relative to the base offset of its batch.
};

struct duplicate_range_detector {
    struct raw_file *raw_file;
    struct sample_cache_entry *slots;
    unsigned slot_bits;           // log2 of the slot count of each half.
    uint64_t previous_time;       // Of the last sample added.
    uint64_t compared_end_offset; // Bytes before this offset are not compared again, so the run time is linear.
};

struct duplicate_range_detector duplicate_range_detector_make(struct raw_file *raw_file);
// Appends to the raw file's duplicate ranges. Samples must be in file order; large batches are faster.
void duplicate_range_detector_add_samples(struct duplicate_range_detector *detector, uint64_t base_offset,
                                          const struct sample_fingerprint *fingerprints, size_t count);
void duplicate_range_detector_release(struct duplicate_range_detector *detector);

// Whether the record of `size` bytes at `offset` is inside a duplicate range.
static inline bool raw_file_is_duplicate_range(const struct raw_file *raw_file, uint64_t offset, uint64_t size)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&raw_file->duplicate_ranges, offset);
    return upper_bound && offset + size <= raw_file->duplicate_ranges.items[upper_bound - 1].end;
}

// Returns the length of the common prefix of the bytes at two offsets, of which the first must be the lower.
uint64_t raw_file_count_equal_bytes(struct raw_file *raw_file, uint64_t first_offset, uint64_t second_offset);
void raw_file_add_duplicate_diagnostics(const struct raw_file *raw_file, struct recording *recording);
