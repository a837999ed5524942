// Everything that was lost, guessed or skipped in a result: its stored diagnostics, and what follows from its modules
// and inputs. The order does not depend on how the result was put together.
#pragma once

#include "schema/model/symbol_coverage.h"

struct finding {
    const char *kind, *subject, *detail;
    uint64_t count; // Samples where that is known, otherwise occurrences.
    enum severity severity;
    bool is_about_module;
};

// Whether a module has enough of the samples (over 1%) for a warning of its own.
static inline bool finding_is_significant_module(const struct finding *finding, uint64_t total_sample_count)
{
    return compute_percent(finding->count, total_sample_count) > 1;
}

struct findings {
    ARRAY(struct finding) list; // In descending severity.
    struct arena arena;
};

// The findings point into the profile.
struct findings findings_collect(const struct profile *profile, const struct coverage *coverage);
void findings_add_duplicates(struct findings *findings, const struct profile *profile);
size_t findings_count_losses(const struct findings *findings);
void findings_release(struct findings *findings);
