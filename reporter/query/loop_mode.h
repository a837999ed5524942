// Applies -loop-mode to a profile: each location switches to its frame chain that includes loop frames.
#pragma once

#include "schema/model/profile.h"

enum loop_mode { LOOPS_HIDDEN, LOOPS_AND_FUNCTIONS, LOOPS_ONLY };

// Every location must have a frame, and the keys must not be computed yet.
void profile_apply_loop_mode(struct profile *profile, enum loop_mode mode);

// Under LOOPS_ONLY, returns the location to which a stack without a loop is attributed.
static inline uint32_t profile_get_outside_loops_location(const struct profile *profile)
{
    return profile->locations.count - 1;
}
