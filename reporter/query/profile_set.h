// The profiles that queries read: one, or the two of a comparison. Tables are loaded lazily and are immutable
// afterwards, so a profile set supports any number of queries, one at a time.
#pragma once

#include "reporter/query/loaded_profile.h"

enum diff_side { DIFF_TARGET, DIFF_BASELINE, DIFF_SIDE_COUNT };

struct profile_set {
    struct loaded_profile *profiles[DIFF_SIDE_COUNT];
    size_t profile_count;
};

// Returns a zeroed profile for the caller to open.
struct loaded_profile *profile_set_add_profile(struct profile_set *profile_set);
// Loads the totals and, if `with_code` is set, the code tables, unless they are loaded. One call for both is faster
// than two.
[[nodiscard]] struct error *profile_set_load_tables(const struct profile_set *profile_set, bool with_code);
void profile_set_release(struct profile_set *profile_set);
