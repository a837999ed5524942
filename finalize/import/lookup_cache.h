// Lock-free, fixed-size, 2-way set-associative cache from a 3-word key to an id, shared by all import threads. Entries
// can be evicted; on a miss the caller recomputes the id.
//
// Two threads can write an entry while a third reads it. `tagged_value` therefore stores 32 bits of the key's hash with
// the value, so that a torn entry fails the comparison.
#pragma once

#include "base/id_table.h"

#include <stdatomic.h>

constexpr int LOOKUP_CACHE_KEY_WORDS = 3;
constexpr int LOOKUP_CACHE_WAYS = 2;
constexpr int LOOKUP_CACHE_MODE_BITS = 2;

struct lookup_cache_key {
    uint64_t words[LOOKUP_CACHE_KEY_WORDS];
    uint64_t hash;
};

struct lookup_cache_entry {
    _Atomic uint64_t words[LOOKUP_CACHE_KEY_WORDS];
    _Atomic uint64_t tagged_value; // High half: the hash's low 32 bits. Low half: value + 2. 0 if empty.
};

struct lookup_cache {
    struct lookup_cache_entry *entries; // Each bucket fills one CPU cache line.
    unsigned bucket_bits;
    void *block;
};

struct lookup_cache lookup_cache_create(size_t entry_count);
void lookup_cache_release(struct lookup_cache *cache);

// `mode` is part of the key, and is stored in the lowest bits of the hash.
HOT_INLINE void lookup_cache_key_set(struct lookup_cache_key *key, uint64_t word0, uint64_t word1, uint64_t word2,
                                     unsigned mode)
{
    uint64_t hash = word0 * UINT64_C(0x9e3779b97f4a7c15) + word1 * UINT64_C(0xbf58476d1ce4e5b9) +
                    word2 * UINT64_C(0x94d049bb133111eb);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    key->words[0] = word0;
    key->words[1] = word1;
    key->words[2] = word2;
    key->hash = hash >> LOOKUP_CACHE_MODE_BITS << LOOKUP_CACHE_MODE_BITS | mode;
}

HOT_INLINE unsigned lookup_cache_key_get_mode(const struct lookup_cache_key *key)
{
    return key->hash & ((1U << LOOKUP_CACHE_MODE_BITS) - 1);
}

HOT_INLINE struct lookup_cache_entry *lookup_cache_get_bucket(const struct lookup_cache *cache,
                                                              const struct lookup_cache_key *key)
{
    return cache->entries + (key->hash >> (64 - cache->bucket_bits)) * LOOKUP_CACHE_WAYS;
}

// A value is an id or NO_ID.
HOT_INLINE bool lookup_cache_get(const struct lookup_cache *cache, const struct lookup_cache_key *key, uint32_t *value)
{
    struct lookup_cache_entry *entry = lookup_cache_get_bucket(cache, key);
    for (int way = 0; way < LOOKUP_CACHE_WAYS; way++, entry++) {
        uint64_t tagged_value = atomic_load_explicit(&entry->tagged_value, memory_order_acquire);
        uint64_t difference = tagged_value >> 32 ^ (uint32_t)key->hash;
        for (int i = 0; i < LOOKUP_CACHE_KEY_WORDS; i++)
            difference |= atomic_load_explicit(&entry->words[i], memory_order_relaxed) ^ key->words[i];
        if (tagged_value && !difference) {
            *value = (uint32_t)tagged_value - 2;
            return true;
        }
    }
    return false;
}

HOT_INLINE void lookup_cache_put(struct lookup_cache *cache, const struct lookup_cache_key *key, uint32_t value)
{
    struct lookup_cache_entry *entry = lookup_cache_get_bucket(cache, key);
    if (atomic_load_explicit(&entry[0].tagged_value, memory_order_relaxed))
        entry += !atomic_load_explicit(&entry[1].tagged_value, memory_order_relaxed) || value % LOOKUP_CACHE_WAYS;
    for (int i = 0; i < LOOKUP_CACHE_KEY_WORDS; i++)
        atomic_store_explicit(&entry->words[i], key->words[i], memory_order_relaxed);
    atomic_store_explicit(&entry->tagged_value, key->hash << 32 | (uint32_t)(value + 2), memory_order_release);
}
