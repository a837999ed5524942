// Applies the identity of JIT functions to the inputs of one profile, and to the two sides of a comparison.
#pragma once

#include "reporter/query/loaded_profile.h"

// Sets the name keys of the JIT functions. Needs the file keys.
void loaded_profile_match_jit_functions(struct loaded_profile *loaded_profile);
// Sets the name keys and function keys of the JIT functions. The modules and files must be paired already.
void match_jit_functions_across_profiles(struct loaded_profile *target, struct loaded_profile *baseline);
