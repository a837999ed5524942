#include "reporter/query/samples/attribute_grouper.h"

constexpr int FILTER_CACHE_SIZE = 1021;
constexpr int BUCKET_BITS = 21;

[[nodiscard]] static struct error *read_values(const struct attribute_grouper *grouper, struct chunk_reader *reader,
                                               const struct grouping *grouping, const stored_samples *samples,
                                               sample_values *values)
{
    TRY(chunk_reader_read_values(reader, grouping->attribute, values));
    ARRAY_EACH(sample, samples) {
        struct value *value = &values->items[sample->attribute_key];
        value->number &= ~grouping->ignored_bits;
        grouper->has_values[sample->total] |= value->form != VALUE_ABSENT;
    }
    return nullptr;
}

// Within a chunk, strings are interned, so they compare by pointer.
static bool values_are_equal(struct value a, struct value b)
{
    return a.number == b.number && a.text == b.text && a.form == b.form;
}

// Conditions on one key are combined with OR.
static bool passes_conditions(const struct attribute_grouper *grouper, const struct grouping *grouping,
                              struct value value)
{
    bool has_include_condition = false, is_included = false;
    ARRAY_EACH(condition, &grouper->conditions) {
        if (condition->grouping != grouping)
            continue;
        bool is_match = filter_matches_value(grouper->loaded_profile, value, condition->pattern);
        if (is_match && condition->is_negated)
            return false;
        has_include_condition |= !condition->is_negated;
        is_included |= is_match;
    }
    return is_included || !has_include_condition;
}

struct value_cache_entry {
    struct value value;
    bool is_accepted;
};

[[nodiscard]] static struct error *filter_samples_by_grouping(const struct attribute_grouper *grouper,
                                                              const struct grouping *grouping,
                                                              struct chunk_reader *reader, stored_samples *samples)
{
    SCOPED(array) sample_values values = {};
    SCOPED(memory) struct value_cache_entry *cache = NEW_ARRAY(struct value_cache_entry, FILTER_CACHE_SIZE);
    size_t retained_count = 0;
    TRY(read_values(grouper, reader, grouping, samples, &values));
    ARRAY_EACH(sample, samples) {
        struct value value = values.items[sample->attribute_key];
        struct value_cache_entry *entry = &cache[(value.number + (uintptr_t)value.text) % FILTER_CACHE_SIZE];
        if (!values_are_equal(entry->value, value))
            *entry = (struct value_cache_entry){value, passes_conditions(grouper, grouping, value)};
        if (entry->is_accepted)
            samples->items[retained_count++] = *sample;
    }
    samples->count = retained_count;
    return nullptr;
}

struct error *attribute_grouper_filter_samples(const struct attribute_grouper *grouper, struct chunk_reader *reader,
                                               stored_samples *samples)
{
    struct grouping_list keys = {};
    ARRAY_EACH(condition, &grouper->conditions)
        grouping_list_add(&keys, condition->grouping);
    for (size_t i = 0; i < keys.count; i++)
        TRY(filter_samples_by_grouping(grouper, keys.items[i], reader, samples));
    return nullptr;
}

// The values of each grouping for one chunk, and for each sample a hash of all its values.
struct chunk_values {
    sample_values values_by_grouping[GROUPING_LIST_LIMIT];
    uint64_t *keys;
};

static void chunk_values_release(struct chunk_values *chunk)
{
    for (size_t i = 0; i < GROUPING_LIST_LIMIT; i++)
        free(chunk->values_by_grouping[i].items);
    free(chunk->keys);
}

static uint64_t hash_value(const struct grouping *grouping, struct value value)
{
    return hash_combine(hash_combine(hash_string(grouping->name), hash_string(value.text)),
                        hash_combine(value.number, value.form));
}

[[nodiscard]] static struct error *read_keys(const struct attribute_grouper *grouper, struct chunk_reader *reader,
                                             const stored_samples *samples, struct chunk_values *chunk)
{
    chunk->keys = NEW_ARRAY(uint64_t, samples->count);
    for (size_t index = 0; index < grouper->groupings.count; index++) {
        const struct grouping *grouping = grouper->groupings.items[index];
        struct value value_prefix = {};
        uint64_t prefix_key = 0;
        TRY(read_values(grouper, reader, grouping, samples, &chunk->values_by_grouping[index]));
        for (size_t i = 0; i < samples->count; i++) {
            struct value value = chunk->values_by_grouping[index].items[samples->items[i].attribute_key];
            if (value.text != value_prefix.text || value.form != value_prefix.form) {
                value_prefix = (struct value){0, value.text, value.form};
                prefix_key = hash_value(grouping, value_prefix);
            }
            chunk->keys[i] = hash_combine(chunk->keys[i] + prefix_key, value.number);
        }
    }
    return nullptr;
}

static uint32_t add_attribute_key(const struct attribute_grouper *grouper, const struct chunk_values *chunk,
                                  uint32_t position, uint64_t key)
{
    struct query_intern_tables *cache = grouper->loaded_profile->cache;
    uint32_t id = NO_ID;
    for (size_t i = 0; i < grouper->groupings.count; i++) {
        struct attribute_key attribute_key = {key + (grouper->groupings.count - 1 - i), id,
                                              string_pool_add(&cache->cell_texts, grouper->groupings.items[i]->name),
                                              chunk->values_by_grouping[i].items[position]};
        attribute_key.value.text = string_pool_add(&cache->cell_texts, attribute_key.value.text);
        id = ID_INTERN(&cache->attribute_keys, &attribute_key);
    }
    return id;
}

struct error *attribute_grouper_assign_keys(struct attribute_grouper *grouper, struct chunk_reader *reader,
                                            stored_samples *samples)
{
    struct query_intern_tables *cache = grouper->loaded_profile->cache;
    if (!grouper->groupings.count) {
        ARRAY_EACH(sample, samples)
            sample->attribute_key = NO_ID;
        return nullptr;
    }
    SCOPED_VALUE(chunk_values) struct chunk_values chunk = {};
    TRY(read_keys(grouper, reader, samples, &chunk));
    uint32_t overflow_id = ID_INTERN(&cache->attribute_keys, &(struct attribute_key){.previous_id = NO_ID});
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t id = ID_FIND(&cache->attribute_keys, &(struct attribute_key){.key = chunk.keys[i]});
        if (grouper->exceeds_key_limit && ID_FIND(&grouper->frequent_keys, &chunk.keys[i]) == NO_ID)
            id = overflow_id;
        samples->items[i].attribute_key =
            id == NO_ID ? add_attribute_key(grouper, &chunk, samples->items[i].attribute_key, chunk.keys[i]) : id;
    }
    return nullptr;
}

struct key_count {
    uint64_t key, count;
};

// Finds the heavy hitters in two passes. The first counts keys up to ATTRIBUTE_KEY_LIMIT, and counts samples in buckets
// by the top BUCKET_BITS of their key. A frequent key implies a frequent bucket, and few buckets can be frequent, so
// the second pass counts only the keys in those buckets.
struct key_counter {
    ID_TABLE(struct key_count, count) keys;
    uint64_t *buckets, sample_count;
    bool is_second_pass;
};

static void key_counter_release(struct key_counter *counter)
{
    id_table_release(&counter->keys.table);
    free(counter->buckets);
}

static void count_key(struct key_counter *counter, uint64_t key)
{
    uint64_t *bucket = &counter->buckets[key >> (64 - BUCKET_BITS)];
    if (counter->is_second_pass ? *bucket > counter->sample_count / ATTRIBUTE_KEY_LIMIT
                                : counter->keys.count <= ATTRIBUTE_KEY_LIMIT)
        ID_ROW(&counter->keys, &(struct key_count){key, 0})->count++;
    if (!counter->is_second_pass) {
        ++*bucket;
        counter->sample_count++;
    }
}

[[nodiscard]] static struct error *count_keys(const struct attribute_grouper *grouper, struct chunk_reader *reader,
                                              const bool *is_selected, struct key_counter *counter)
{
    SCOPED(array) stored_samples samples = {};
    ARRAY_EACH(listed_chunk, &reader->chunks) {
        SCOPED_VALUE(chunk_values) struct chunk_values chunk = {};
        TRY(chunk_reader_read(reader, listed_chunk, &samples));
        TRY(attribute_grouper_filter_samples(grouper, reader, &samples));
        TRY(read_keys(grouper, reader, &samples, &chunk));
        for (size_t i = 0; i < samples.count; i++)
            if (is_selected[samples.items[i].total])
                count_key(counter, chunk.keys[i]);
    }
    return nullptr;
}

struct error *attribute_grouper_find_frequent_keys(struct attribute_grouper *grouper, struct chunk_reader *reader,
                                                   const bool *is_selected)
{
    SCOPED_VALUE(key_counter) struct key_counter counter = {.buckets = NEW_ARRAY(uint64_t, (size_t)1 << BUCKET_BITS)};
    TRY(count_keys(grouper, reader, is_selected, &counter));
    if (counter.keys.count <= ATTRIBUTE_KEY_LIMIT)
        return nullptr;
    grouper->exceeds_key_limit = counter.is_second_pass = true;
    id_table_release(&counter.keys.table);
    TRY(count_keys(grouper, reader, is_selected, &counter));
    for (uint32_t id = 0; id < counter.keys.count; id++)
        if (counter.keys.rows[id].count > counter.sample_count / ATTRIBUTE_KEY_LIMIT)
            ID_INTERN(&grouper->frequent_keys, &counter.keys.rows[id].key);
    return nullptr;
}

void attribute_grouper_release(struct attribute_grouper *grouper)
{
    array_cleanup(&grouper->conditions);
    free(TAKE(grouper->has_values));
    id_table_release(&grouper->frequent_keys.table);
}
