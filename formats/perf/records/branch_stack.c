#include "formats/perf/records/branch_stack.h"

constexpr int SPECULATION_WRONG_PATH = 1;

// The flags are C bit fields, which a big-endian compiler lays out from the top.
static uint32_t extract_bit_field(uint64_t flags, bool is_big_endian, unsigned first_bit, unsigned width)
{
    return (uint32_t)(flags >> (is_big_endian ? 64 - first_bit - width : first_bit)) & ((1U << width) - 1);
}

void perf_read_branch_stack(const struct perf_event *event, const struct perf_sample *sample, struct sample_sink *sink)
{
    struct cursor entries = sample->branches;
    bool is_big_endian = entries.is_swapped != HOST_IS_BIG_ENDIAN;
    // With a branch type filter, the code between two entries is not a straight-line range.
    bool has_all_branch_types = event->branch_flags & BRANCH_ANY;
    uint64_t newer_source = 0;
    sink->branches.count = 0;
    while (cursor_get_remaining(&entries)) {
        struct raw_branch branch = {.source = cursor_read_u64(&entries)};
        branch.target = cursor_read_u64(&entries);
        uint64_t flags = cursor_read_u64(&entries);
        bool is_committed = extract_bit_field(flags, is_big_endian, 24, 2) != SPECULATION_WRONG_PATH &&
                            !extract_bit_field(flags, is_big_endian, 3, 1);
        branch.fallthrough_end = has_all_branch_types && is_committed ? newer_source : 0;
        branch.cycles = (uint16_t)extract_bit_field(flags, is_big_endian, 4, 16);
        branch.is_mispredicted = extract_bit_field(flags, is_big_endian, 0, 1);
        branch.has_prediction = branch.is_mispredicted || extract_bit_field(flags, is_big_endian, 1, 1);
        newer_source = is_committed ? branch.source : 0;
        if (branch.source || branch.target) // Otherwise it is padding.
            ARRAY_PUSH(&sink->branches, branch);
    }
}
