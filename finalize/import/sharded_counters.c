#include "finalize/import/sharded_counters.h"

void sharded_counters_init(struct sharded_counters *counters)
{
    for (size_t i = 0; i < COUNTER_SHARD_COUNT; i++)
        counters->shards[i] = (struct counter_shard){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void sharded_counters_add(struct sharded_counters *counters, size_t thread_index, const struct timed_sample *samples,
                          size_t count)
{
    struct counter_shard *shard = &counters->shards[thread_index % COUNTER_SHARD_COUNT];
    size_t required_count = 0;
    for (size_t i = 0; i < count; i++)
        required_count = MAX(required_count, (size_t)samples[i].key + 1);
    pthread_mutex_lock(&shard->lock);
    if (required_count > shard->counters.count) {
        ARRAY_RESERVE(&shard->counters, required_count);
        memset(shard->counters.items + shard->counters.count, 0,
               (required_count - shard->counters.count) * sizeof(struct sample_counter));
        shard->counters.count = required_count;
    }
    for (size_t i = 0; i < count; i++) {
        struct sample_counter *sum = &shard->counters.items[samples[i].key];
        sum->sample_count++;
        sum->period_sum = add_saturating(sum->period_sum, samples[i].period);
    }
    pthread_mutex_unlock(&shard->lock);
}

struct sample_counter sharded_counters_get_sum(const struct sharded_counters *counters, uint32_t total_id)
{
    struct sample_counter sum = {};
    for (const struct counter_shard *shard = counters->shards; shard < counters->shards + COUNTER_SHARD_COUNT;
         shard++) {
        if (total_id < shard->counters.count) {
            sum.sample_count += shard->counters.items[total_id].sample_count;
            sum.period_sum = add_saturating(sum.period_sum, shard->counters.items[total_id].period_sum);
        }
    }
    return sum;
}

void sharded_counters_release(struct sharded_counters *counters)
{
    for (size_t i = 0; i < COUNTER_SHARD_COUNT; i++)
        array_cleanup(&counters->shards[i].counters);
}
