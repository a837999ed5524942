#include "base/array.h"

constexpr int DIGIT_BITS = 8;
constexpr int DIGIT_COUNT = 1 << DIGIT_BITS;

struct sort_entry {
    uint64_t key;
    size_t position;
};

static void sort_by_digit(const struct sort_entry *source, struct sort_entry *destination, size_t count, unsigned shift)
{
    size_t bucket_offsets[DIGIT_COUNT + 1] = {};
    for (size_t i = 0; i < count; i++)
        bucket_offsets[(source[i].key >> shift) % DIGIT_COUNT + 1]++;
    for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
        bucket_offsets[digit] += bucket_offsets[digit - 1];
    for (size_t i = 0; i < count; i++)
        destination[bucket_offsets[(source[i].key >> shift) % DIGIT_COUNT]++] = source[i];
}

static uint64_t get_key(const void *items, size_t position, size_t item_size)
{
    return *(const uint64_t *)((const char *)items + position * item_size);
}

// A radix sort. Addresses differ in few of their bytes, so it is several times as fast as qsort.
void array_sort_by_first_member(void *items, size_t count, size_t item_size)
{
    uint64_t differing_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing_bits |= get_key(items, i, item_size) ^ get_key(items, 0, item_size);
        is_sorted &= get_key(items, i - 1, item_size) <= get_key(items, i, item_size);
    }
    if (is_sorted)
        return;
    SCOPED(memory) struct sort_entry *entries = memory_resize(nullptr, count, sizeof *entries);
    SCOPED(memory) struct sort_entry *scratch_entries = memory_resize(nullptr, count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct sort_entry){get_key(items, i, item_size), i};
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((differing_bits >> shift) % DIGIT_COUNT))
            continue;
        struct sort_entry *sorted_entries = scratch_entries;
        sort_by_digit(entries, sorted_entries, count, shift);
        scratch_entries = entries;
        entries = sorted_entries;
    }
    SCOPED(memory) char *copy = memcpy(memory_resize(nullptr, count, item_size), items, count * item_size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_size, copy + entries[i].position * item_size, item_size);
}
