// Labels for branch records (LBR) and memory access samples (PEBS, IBS, SPE). Results store these names.
#pragma once

// A taken branch is a sample of this event, which no collector samples. It lies at the branch's source, and its
// period is the cycles since the branch before.
#define BRANCH_EVENT_NAME "[branch]"
#define LABEL_BRANCH_TARGET "branch-target"
#define LABEL_BRANCH_RUN_END "branch-run-end"   // Code ran straight from the target up to here, if that is known.
#define LABEL_BRANCH_IS_TIMED "branch-is-timed" // Without it, the period means nothing.
#define LABEL_PREDICTION "prediction"
#define PREDICTION_HIT "predicted"
#define PREDICTION_MISS "mispredicted"

#define LABEL_DATA_ADDRESS "data-address"
#define LABEL_DATA_VARIABLE "data-variable" // The data location of that address.
#define LABEL_LATENCY "latency"             // In cycles.
#define LABEL_ACCESS "memory-access"
#define LABEL_MEMORY_LEVEL "memory-level"
#define LABEL_SNOOP "snoop"
#define SNOOP_MODIFIED "HITM" // The line came from another core, which had changed it.

constexpr int DATA_LINE_SIZE = 64;
constexpr int DATA_PAGE_SIZE = 4096;

enum access_kind { ACCESS_LOAD, ACCESS_LOCKED_LOAD, ACCESS_STORE, ACCESS_KIND_COUNT };

static inline const char *get_access_kind_name(enum access_kind kind)
{
    static const char *const names[ACCESS_KIND_COUNT] = {"load", "locked load", "store"};
    return names[kind];
}

// Where an access found its data or, failing that, where it did not.
enum memory_level {
    MEMORY_L1,
    MEMORY_FILL_BUFFER,
    MEMORY_L2,
    MEMORY_L3,
    MEMORY_REMOTE_CACHE,
    MEMORY_DRAM,
    MEMORY_REMOTE_DRAM,
    MEMORY_COMMON_LEVEL_COUNT,
    MEMORY_L0 = MEMORY_COMMON_LEVEL_COUNT,
    MEMORY_L2_MISS_BUFFER,
    MEMORY_L4,
    MEMORY_OTHER_CACHE,
    MEMORY_SIDE_CACHE,
    MEMORY_PERSISTENT,
    MEMORY_CXL,
    MEMORY_IO,
    MEMORY_UNCACHED,
    MEMORY_L1_MISS,
    MEMORY_L2_MISS,
    MEMORY_L3_MISS,
    MEMORY_LEVEL_COUNT, // It is not known.
};

static inline const char *get_memory_level_name(enum memory_level level)
{
    static const char *const names[MEMORY_LEVEL_COUNT] = {"L1",          "LFB",          "L2",
                                                          "L3",          "Remote Cache", "DRAM",
                                                          "Remote DRAM", "L0",           "L2 Miss Buffer",
                                                          "L4",          "Other Cache",  "Memory-Side Cache",
                                                          "PMEM",        "CXL",          "I/O",
                                                          "Uncached",    "L1 Miss",      "L2 Miss",
                                                          "L3 Miss"};
    return names[level];
}
