#include "formats/duplicate_ranges.h"

#include <inttypes.h>

constexpr int MIN_SLOT_BITS = 6;
constexpr int MAX_SLOT_BITS = 15;
constexpr int BYTES_PER_SLOT = 16;
constexpr int MIN_COMPARE_SIZE = 256;
constexpr int MAX_COMPARE_SIZE = 1 << 20;

struct duplicate_range_detector duplicate_range_detector_make(struct raw_file *raw_file)
{
    struct duplicate_range_detector detector = {.raw_file = raw_file, .slot_bits = MIN_SLOT_BITS};
    while (detector.slot_bits < MAX_SLOT_BITS && raw_file->size / BYTES_PER_SLOT >> detector.slot_bits)
        detector.slot_bits++;
    detector.slots = NEW_ARRAY(struct sample_cache_entry, (size_t)2 << detector.slot_bits);
    return detector;
}

void duplicate_range_detector_release(struct duplicate_range_detector *detector)
{
    memory_cleanup(&detector->slots);
}

enum direction { FORWARD, BACKWARD };

static uint64_t count_equal_bytes(struct raw_file *raw_file, uint64_t first_offset, uint64_t second_offset,
                                  enum direction direction, uint64_t limit)
{
    SCOPED_STRBUF(first_block);
    SCOPED_STRBUF(second_block);
    uint64_t equal_count = 0;
    for (size_t step_size = MIN_COMPARE_SIZE; equal_count < limit; step_size = MIN(step_size * 2, MAX_COMPARE_SIZE)) {
        size_t size = MIN(step_size, limit - equal_count);
        uint64_t relative_offset = direction == FORWARD ? equal_count : -(equal_count + size);
        raw_file_load_range(raw_file, first_offset + relative_offset, size, &first_block);
        raw_file_load_range(raw_file, second_offset + relative_offset, size, &second_block);
        for (size_t i = 0; i < size; i++, equal_count++) {
            size_t index = direction == FORWARD ? i : size - 1 - i;
            if (first_block.bytes[index] != second_block.bytes[index])
                return equal_count;
        }
    }
    return equal_count;
}

uint64_t raw_file_count_equal_bytes(struct raw_file *raw_file, uint64_t first_offset, uint64_t second_offset)
{
    return count_equal_bytes(raw_file, first_offset, second_offset, FORWARD, raw_file->size - second_offset);
}

static void add_duplicate_range(struct raw_file *raw_file, struct byte_range range)
{
    while (raw_file->duplicate_ranges.count && ARRAY_LAST(&raw_file->duplicate_ranges).end >= range.start) {
        struct byte_range overlapping_range = raw_file->duplicate_ranges.items[--raw_file->duplicate_ranges.count];
        range = (struct byte_range){MIN(range.start, overlapping_range.start), MAX(range.end, overlapping_range.end)};
    }
    ARRAY_PUSH(&raw_file->duplicate_ranges, range);
}

// Adds a duplicate range if the record at `offset` is part of a copy of the bytes around the earlier offset.
static void verify_duplicate_candidate(struct duplicate_range_detector *detector, uint64_t earlier_offset,
                                       uint64_t offset, uint64_t size)
{
    if (offset < detector->compared_end_offset || earlier_offset >= offset)
        return;
    uint64_t forward_match_size = raw_file_count_equal_bytes(detector->raw_file, earlier_offset, offset);
    uint64_t backward_match_size = count_equal_bytes(detector->raw_file, earlier_offset, offset, BACKWARD,
                                                     MIN(earlier_offset, offset - detector->compared_end_offset));
    // Under a coarse clock, a thread that moves to another CPU can leave one sample that equals another.
    if (forward_match_size < size || backward_match_size + forward_match_size < 2 * size)
        return;
    uint64_t distance = offset - earlier_offset,
             inserted_copy_count = (backward_match_size + forward_match_size) / distance;
    add_duplicate_range(detector->raw_file,
                        inserted_copy_count
                            ? (struct byte_range){earlier_offset, earlier_offset + inserted_copy_count * distance}
                            : (struct byte_range){offset - backward_match_size, offset + forward_match_size});
    detector->compared_end_offset = offset + forward_match_size;
}

// The slots of GROUP_SIZE samples are prefetched together, so that their cache misses overlap.
void duplicate_range_detector_add_samples(struct duplicate_range_detector *detector, uint64_t base_offset,
                                          const struct sample_fingerprint *fingerprints, size_t count)
{
    constexpr int SUBSAMPLING_BITS = 8;
    constexpr int GROUP_SIZE = 64;
    struct sample_cache_entry *slots[GROUP_SIZE];
    uint64_t keys[GROUP_SIZE];
    for (const struct sample_fingerprint *end = fingerprints + count; fingerprints < end;
         fingerprints += MIN(end - fingerprints, GROUP_SIZE)) {
        size_t size = (size_t)MIN(end - fingerprints, GROUP_SIZE);
        uint64_t previous_time = detector->previous_time;
        for (size_t i = 0; i < size; previous_time = fingerprints[i++].time) {
            uint64_t time_delta = fingerprints[i].time - previous_time;
            uint64_t key = keys[i] =
                (fingerprints[i].time + (time_delta << 32) + fingerprints[i].ip) * UINT64_C(0x9e3779b97f4a7c15);
            size_t is_long_lived = key >> (64 - SUBSAMPLING_BITS) == 0;
            slots[i] = &detector->slots[(key << SUBSAMPLING_BITS >> (64 - detector->slot_bits)) * 2 + is_long_lived];
            __builtin_prefetch(slots[i], 1);
        }
        for (size_t i = 0; i < size; i++) {
            if (slots[i]->key == keys[i] &&
                fingerprints[i].time != (i ? fingerprints[i - 1].time : detector->previous_time))
                verify_duplicate_candidate(detector, slots[i]->offset, base_offset + fingerprints[i].offset,
                                           fingerprints[i].size);
            *slots[i] = (struct sample_cache_entry){keys[i], base_offset + fingerprints[i].offset};
        }
        detector->previous_time = previous_time;
    }
}

void raw_file_add_duplicate_diagnostics(const struct raw_file *raw_file, struct recording *recording)
{
    ARRAY_EACH(range, &raw_file->duplicate_ranges)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_REPEATED_RANGE, raw_file->path, 1,
                        "The records in bytes %" PRIu64 "-%" PRIu64
                        " are in the file twice, and count once; whatever they took the place of is lost",
                        range->start, range->end);
}
