// A thread-safe cache of unwind rules by module and offset, shared by all recorded processes.
#pragma once

#include "finalize/symbolize/symbolizer.h"
#include "finalize/unwind/address_resolver.h"
#include "finalize/unwind/rule.h"

// The reason why unwinding stopped.
enum unwind_status {
    UNWIND_COMPLETE,
    UNWIND_DEFERRED,
    UNWIND_NO_BINARY,
    UNWIND_NO_RULE,
    UNWIND_SERVER_FAILED,
    UNWIND_UNMAPPED,
    UNWIND_STACK_TRUNCATED,
    UNWIND_BAD_FRAME,
    UNWIND_NOT_RECORDED,
    UNWIND_OTHER_MACHINE,
    UNWIND_LINK_UNCHECKED,
    UNWIND_STATUS_COUNT,
};

struct rule_lookup {
    const struct unwind_rule *rule; // Valid until the cache is destroyed.
    enum unwind_status status;      // Set if `rule` is nullptr.
    bool is_generated_code;
};

struct cfi_cache;

// Forks, so it must be called while the process is single-threaded. Both arguments must outlive the cache.
struct cfi_cache *cfi_cache_create(const struct profile *module_table, struct symbolizer *symbolizer);
struct rule_lookup cfi_cache_find_rule(struct cfi_cache *cache, struct module_offset module_offset, uint16_t machine);
void cfi_cache_destroy(struct cfi_cache *cache);
DEFINE_SCOPED(cfi_cache)
