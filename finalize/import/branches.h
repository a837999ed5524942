// The taken branches (LBR entries) of one import. They far outnumber the samples, so each costs one cache lookup. They
// have separate chunks and a separate dictionary, which other reports skip.
//
//     context and address spaces --> scope ----+
//     source, target, end of the run, flags ---+--> [cache] --> row --> chunk
#pragma once

#include "finalize/import/shared_tables.h"

struct branch_scope {
    uint32_t context, user_space, kernel_space, is_guest;
};

// `source`, `target` and `run_end` are ids of single-frame stacks.
struct branch_row {
    uint32_t context, source, target, run_end;
    uint32_t flags, padding;
    uint64_t taken_count, cycle_count;
};

enum branch_flag { BRANCH_HAS_PREDICTION = 1, BRANCH_IS_MISPREDICTED = 2, BRANCH_IS_TIMED = 4, BRANCH_FLAG_BITS = 3 };

// Shared by all import threads.
struct branch_store {
    struct shared_tables *shared_tables;
    uint32_t dictionary;
    SHARED_SET(struct branch_scope) scopes;
    SHARED_TABLE(struct branch_row, taken_count) rows;
    pthread_mutex_t counter_lock; // Protects the rows' counts.
    struct lookup_cache cache;
};

// The per-thread state. Zero-initialize it and set `store`.
struct branch_writer {
    struct branch_store *store;
    struct sample_batch pending_batch;
    struct chunk_codec codec;
    ARRAY(struct lookup_cache_key) keys;
};

struct branch_store *branch_store_create(struct shared_tables *shared_tables);
void branch_store_destroy(struct branch_store *store);
DEFINE_SCOPED(branch_store)

void branch_writer_add(struct branch_writer *writer, struct branch_scope scope, uint64_t time,
                       const struct raw_branch *branches, size_t count);
// Flushes the pending branches, and frees the writer's buffers.
void branch_writer_finish(struct branch_writer *writer);
