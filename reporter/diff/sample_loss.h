// Estimates a result's lost sample count from its diagnostics.
#pragma once

#include "schema/model/profile.h"

struct sample_loss {
    const char *kind;    // The diagnostic kind that accounts for most, or nullptr if the result is complete.
    double sample_count; // 0 if the damage cost no sample. INFINITY if the number is unknown.
};

// A kind of loss that this file has no rule for counts as an unknown number. `kind` is interned in `strings`.
struct sample_loss sample_loss_estimate(const struct profile *profile, struct string_pool *strings);
