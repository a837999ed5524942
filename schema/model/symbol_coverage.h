// Symbol coverage: the share of each module's samples that have a name. It is computed from the profile
// each time, so it cannot go stale when a result is merged or resolved again.
#pragma once

#include "base/strbuf.h"
#include "schema/model/profile.h"

struct module_coverage {
    uint64_t samples, named_samples; // Those whose own address is in the module.
    bool is_on_a_stack;
    enum symbol_level level; // The best of any of its locations.
};

struct coverage {
    const struct profile *profile;
    uint64_t *function_samples; // By outermost function. nullptr unless a function has `folded_names`.
    struct module_coverage *modules;
    uint64_t samples, named_samples;
    const char *unit; // What the counts are of: "samples", or the title of a time, in nanoseconds.
};

// Returns one whose counts are 0.
struct coverage coverage_create(const struct profile *profile, const char *unit);
void coverage_add(struct coverage *coverage, const struct location *location, uint64_t count);
// With `samples` nullptr each total counts in full; otherwise that array has the count for each.
struct coverage coverage_compute(const struct profile *profile, const uint64_t *samples);
void coverage_release(struct coverage *coverage);
// The kind of the module's problem, or nullptr if it has none. Adds a description with advice to `detail`.
const char *coverage_describe_problem(const struct profile *profile, const struct coverage *coverage, uint32_t module,
                                      struct strbuf *detail);

static inline double compute_percent(uint64_t part, uint64_t total)
{
    return total ? 100.0 * (double)part / (double)total : 0;
}
