// The intern tables and caches that all threads of one import share, so each distinct row is computed and stored once.
// Module ids are those of the module table, and process and thread ids those of the process tracker.
#pragma once

#include "base/shared_table.h"
#include "finalize/import/lookup_cache.h"
#include "finalize/import/process_tracker.h"
#include "finalize/import/sharded_counters.h"
#include "schema/store/writer.h"

struct shared_location {
    uint64_t offset;
    uint32_t module;
    uint16_t is_return, is_data;
};

struct shared_label {
    uint64_t value;   // For ATTRIBUTE_STACK, an id in the shared `stacks`.
    const char *text; // Or nullptr. It outlives the import.
    uint32_t previous_label, key;
};

struct shared_context {
    const char *command;
    uint32_t event, process, thread, labels;
    int32_t pid, tid, cpu;
    uint32_t padding;
};

struct shared_total {
    uint32_t context, stack, uncharged_frames;
};

struct shared_attribute {
    uint32_t column; // NO_ID for one that is part of the context.
    enum attribute_kind kind;
    atomic_bool has_values; // Whether any sample has a value in `column`.
};

struct shared_tables {
    const struct recording *recording;
    struct process_tracker *tracker;
    struct result_writer *writer;
    uint32_t dictionary; // A sample's key is the id of its total.
    size_t chunk_size;   // In samples.
    const uint32_t
        *recorded_stacks; // Maps an id in the recording's `stacks` to a shared stack; nullptr if it has none.
    struct shared_attribute *attributes; // By key.
    uint32_t first_state_event;          // NO_ID if the recording has no states.

    SHARED_SET(struct shared_location) locations;
    SHARED_SET(struct stack) stacks;
    SHARED_SET(struct shared_label) labels;
    SHARED_SET(struct shared_context) contexts;
    SHARED_SET(struct shared_total) totals;
    struct sharded_counters counters;
    // Map a run-time address to a total id, and a callchain to a stack id, for one version of the address spaces.
    struct lookup_cache leaf_cache, callchain_cache;
};

// The caller must have set `recording`, `tracker` and `writer`.
void shared_tables_init(struct shared_tables *shared_tables, size_t thread_count);
// Frees the caches and hash indexes. Rows remain readable by id.
void shared_tables_release_indexes(struct shared_tables *shared_tables);
void shared_tables_release(struct shared_tables *shared_tables);

// Returns the id of the stack whose only frame is `location`.
static inline uint32_t shared_tables_intern_leaf_stack(struct shared_tables *shared_tables,
                                                       struct shared_location location)
{
    return SHARED_INTERN(&shared_tables->stacks,
                         &(struct stack){NO_ID, SHARED_INTERN(&shared_tables->locations, &location)});
}
