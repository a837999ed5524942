#include "formats/perf/records/accesses.h"

#define BIT(position) (UINT64_C(1) << (position))
#define IS_HIT BIT(6)
#define IS_MISS BIT(7)
#define IS_REMOTE_DRAM (BIT(13) | BIT(14)) // One or two hops away.
#define SNOOPED_MODIFIED BIT(23)
#define IS_LOCKED BIT(25)
#define IS_REMOTE BIT(37)
#define SNOOPED_PEER BIT(39) // Arm's flag for a cache line supplied by another core.

constexpr int FIRST_LEVEL_BIT = 8;
constexpr int LEVEL_NUMBER_SHIFT = 33;
constexpr int LEVEL_NUMBER_MASK = 15;

// Newer kernels report a level number. Older ones report only bits, and may set several; the farthest level is used.
static enum memory_level decode_reported_level(uint64_t source)
{
    static const enum memory_level levels_by_number[LEVEL_NUMBER_MASK + 1] = {
        MEMORY_LEVEL_COUNT, MEMORY_L1,   MEMORY_L2,         MEMORY_L3,         MEMORY_L4, MEMORY_L2_MISS_BUFFER,
        MEMORY_SIDE_CACHE,  MEMORY_L0,   MEMORY_UNCACHED,   MEMORY_CXL,        MEMORY_IO, MEMORY_OTHER_CACHE,
        MEMORY_FILL_BUFFER, MEMORY_DRAM, MEMORY_PERSISTENT, MEMORY_LEVEL_COUNT};
    static const enum memory_level levels_by_bit[] = {
        MEMORY_L1,          MEMORY_FILL_BUFFER,  MEMORY_L2,           MEMORY_L3, MEMORY_DRAM,    MEMORY_REMOTE_DRAM,
        MEMORY_REMOTE_DRAM, MEMORY_REMOTE_CACHE, MEMORY_REMOTE_CACHE, MEMORY_IO, MEMORY_UNCACHED};
    enum memory_level level = levels_by_number[source >> LEVEL_NUMBER_SHIFT & LEVEL_NUMBER_MASK];
    // For PEBS data source 0x0b, remote DRAM in the shared state, Linux sets the level number of L3.
    if (level == MEMORY_L3 && (source & IS_REMOTE_DRAM))
        return MEMORY_REMOTE_DRAM;
    for (size_t bit = COUNT_OF(levels_by_bit); level == MEMORY_LEVEL_COUNT && bit-- > 0;)
        if (source & BIT(FIRST_LEVEL_BIT + bit))
            level = levels_by_bit[bit];
    return level;
}

static enum memory_level decode_memory_level(uint64_t source)
{
    enum memory_level level = decode_reported_level(source);
    if ((source & IS_MISS) && !(source & IS_HIT)) {
        if (level == MEMORY_L1 || level == MEMORY_L2)
            return level == MEMORY_L1 ? MEMORY_L1_MISS : MEMORY_L2_MISS;
        return level == MEMORY_L3 ? MEMORY_L3_MISS : MEMORY_LEVEL_COUNT;
    }
    bool is_cache = level == MEMORY_L2 || level == MEMORY_L3 || level == MEMORY_L4 || level == MEMORY_OTHER_CACHE;
    if ((source & IS_REMOTE) && (is_cache || level == MEMORY_DRAM))
        return is_cache ? MEMORY_REMOTE_CACHE : MEMORY_REMOTE_DRAM;
    return level;
}

static enum access_kind decode_access_kind(uint64_t source)
{
    if (!(source & SOURCE_IS_LOAD))
        return ACCESS_STORE;
    return source & (IS_LOCKED | SOURCE_IS_STORE) ? ACCESS_LOCKED_LOAD : ACCESS_LOAD;
}

struct perf_access perf_access_decode(const struct perf_event *event, const struct perf_sample *sample)
{
    bool has_weight = event->sample_type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT);
    struct perf_access access = {.kind = decode_access_kind(sample->data_source),
                                 .level = decode_memory_level(sample->data_source),
                                 .is_hitm = sample->data_source & (SNOOPED_MODIFIED | SNOOPED_PEER)};
    if (has_weight)
        access.latency = event->sample_type & SAMPLE_WEIGHT_STRUCT ? (uint32_t)sample->weight : sample->weight;
    // AMD reports the miss latency, so 0 is valid for an L1 hit. Any other 0 means that it was not measured.
    access.has_latency = access.latency || (has_weight && access.kind != ACCESS_STORE && access.level == MEMORY_L1);
    return access;
}
