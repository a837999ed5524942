// Per-thread cache from a sparse stack and its registers to the unwound stack id. A sparse stack contains only
// addresses, so the same few recur. The cache is cleared when it is full.
#pragma once

#include "finalize/unwind/cfi_cache.h"

struct unwind_cache_entry {
    struct hash128 hash;
    uint32_t stack;
    enum unwind_status status;
    bool is_filled;
};

struct unwind_cache {
    ID_TABLE(struct unwind_cache_entry, stack) entries;
};

// Returns the entry for `state` in the address space version `space`, or nullptr if `state` is not cacheable. The
// caller fills a new entry. The pointer is valid until the next call.
struct unwind_cache_entry *unwind_cache_get_entry(struct unwind_cache *cache, const struct raw_user_state *state,
                                                  uint32_t space);
void unwind_cache_release(struct unwind_cache *cache);
