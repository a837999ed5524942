#include "reporter/query/profile_set.h"

#include <assert.h>

struct loaded_profile *profile_set_add_profile(struct profile_set *profile_set)
{
    assert(profile_set->profile_count < DIFF_SIDE_COUNT);
    return profile_set->profiles[profile_set->profile_count++] = NEW(struct loaded_profile);
}

struct error *profile_set_load_tables(const struct profile_set *profile_set, bool with_code)
{
    for (size_t side = 0; side < profile_set->profile_count; side++)
        TRY(loaded_profile_load_totals(profile_set->profiles[side], with_code));
    struct loaded_profile *target = profile_set->profiles[DIFF_TARGET],
                          *baseline = profile_set->profiles[DIFF_BASELINE];
    if (with_code && baseline && !baseline->unmatched_profile) {
        loaded_profile_save_unmatched(target);
        loaded_profile_save_unmatched(baseline);
        match_profiles(target, baseline);
    }
    return nullptr;
}

void profile_set_release(struct profile_set *profile_set)
{
    for (size_t side = 0; side < profile_set->profile_count; side++) {
        loaded_profile_release(profile_set->profiles[side]);
        free(profile_set->profiles[side]);
    }
    *profile_set = (struct profile_set){};
}
