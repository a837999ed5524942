#include "finalize/import/lookup_cache.h"

constexpr int HUGE_PAGE_SIZE = 2 << 20;

struct lookup_cache lookup_cache_create(size_t entry_count)
{
    struct lookup_cache cache = {.bucket_bits = 1};
    while ((size_t)LOOKUP_CACHE_WAYS << cache.bucket_bits < entry_count)
        cache.bucket_bits++;
    size_t bucket_size = LOOKUP_CACHE_WAYS * sizeof(struct lookup_cache_entry);
    size_t size = bucket_size << cache.bucket_bits;
    // Access is random, so a large cache is aligned to huge pages. Untouched padding uses no physical memory.
    size_t alignment = size >= HUGE_PAGE_SIZE ? HUGE_PAGE_SIZE : bucket_size;
    char *block = memory_allocate_zeroed(size + alignment + bucket_size, 1);
    cache.entries = (struct lookup_cache_entry *)(block + alignment - (uintptr_t)block % alignment);
    cache.block = block;
    return cache;
}

void lookup_cache_release(struct lookup_cache *cache)
{
    memory_cleanup(&cache->block);
}
