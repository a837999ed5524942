// Unwinds a sample's registers and stack copy into a callchain, or corrects the kernel's frame pointer callchain. Each
// thread needs its own instance.
#pragma once

#include "finalize/unwind/cfi_cache.h"

// Markers that end a truncated callchain. They differ from every PERF_CONTEXT_* value.
constexpr uint64_t CHAIN_END_UNKNOWN = (uint64_t)-4001;
constexpr uint64_t CHAIN_END_SKIPPED = (uint64_t)-4002;
// The entries after this marker are the stack of the thread that forked the parallel work.
constexpr uint64_t CHAIN_STITCH = (uint64_t)-4003;

struct cached_rule {
    uint64_t address;
    uint32_t space, machine;
    struct rule_lookup lookup;
};

struct unwinder {
    struct address_resolver address_resolver;
    struct cfi_cache *cfi_cache; // nullptr if unwinding is deferred.
    bool is_power;               // The POWER kernel adds the link register to every callchain.
    uint64_t status_counts[UNWIND_STATUS_COUNT];
    enum unwind_status last_status; // The status of the last sample that had a `user_state`.
    ID_TABLE(struct cached_rule, lookup) cache;
    ARRAY(uint64_t) callchain;
};

static inline bool unwinder_is_needed(const struct unwinder *unwinder, const struct raw_sample *sample)
{
    return sample->user_state || sample->link_register || (unwinder->is_power && sample->callchain_length);
}

bool recording_is_power(const struct recording *recording);
// Returns the sample's recorded callchain followed by the unwound callers. Valid until the next call.
struct cursor unwinder_build_callchain(struct unwinder *unwinder, const struct task_state *task,
                                       const struct raw_sample *sample);
void unwinder_release(struct unwinder *unwinder);
// Adds a diagnostic for each failure status. Returns the number of stacks that missing binaries could extend.
uint64_t unwind_add_diagnostics(const uint64_t status_counts[UNWIND_STATUS_COUNT], bool is_archived,
                                struct recording *recording);
