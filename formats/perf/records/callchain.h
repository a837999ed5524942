// A sample's callchain as the kernel writes it: addresses, innermost first, with context markers between address
// spaces.
#pragma once

#include "formats/recording.h"

// As the second-to-last entry, it means that the user callchain is in a later record.
constexpr uint64_t CALLCHAIN_USER_DEFERRED = (uint64_t)-640;

// Entries are in native byte order, and unaligned.
HOT_INLINE uint64_t perf_callchain_get_entry(const uint8_t *callchain, size_t index)
{
    uint64_t entry;
    memcpy(&entry, callchain + index * sizeof entry, sizeof entry);
    return entry;
}

// Returns the number of leading entries that correspond to the sample's `ip`. With precise events that entry has
// skidded, possibly into the kernel, but is still not a caller.
HOT_INLINE size_t perf_callchain_count_leaf_entries(const uint8_t *callchain, size_t depth, uint64_t ip,
                                                    enum address_space space)
{
    if (!depth)
        return 0;
    uint64_t first = perf_callchain_get_entry(callchain, 0);
    if (first < CALLCHAIN_CONTEXT_MIN)
        return first == ip;
    if (space == SPACE_KERNEL && first != CALLCHAIN_CONTEXT_KERNEL)
        return 0;
    size_t marker_index = 0;
    while (space == SPACE_USER && marker_index < depth &&
           perf_callchain_get_entry(callchain, marker_index) != CALLCHAIN_CONTEXT_USER)
        marker_index++;
    return marker_index < depth ? MIN(marker_index + 2, depth) : 0;
}
