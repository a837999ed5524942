// The sample count and period sum of each total. They are sharded by thread and not stored in the shared rows, to avoid
// cache line contention on every sample.
#pragma once

#include "schema/store/chunk.h"

#include <pthread.h>

constexpr int COUNTER_SHARD_COUNT = 4;

struct sample_counter {
    uint64_t sample_count, period_sum;
};

struct counter_shard {
    pthread_mutex_t lock;
    ARRAY(struct sample_counter) counters; // By total.
};

struct sharded_counters {
    struct counter_shard shards[COUNTER_SHARD_COUNT];
};

void sharded_counters_init(struct sharded_counters *counters);
// The samples' keys are the ids of totals.
void sharded_counters_add(struct sharded_counters *counters, size_t thread_index, const struct timed_sample *samples,
                          size_t count);
// Call it only after the import threads have finished.
struct sample_counter sharded_counters_get_sum(const struct sharded_counters *counters, uint32_t total_id);
void sharded_counters_release(struct sharded_counters *counters);
