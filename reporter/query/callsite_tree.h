// Stacks after inline expansion, without the frames that -inline-mode and -call-stack-mode hide.
#pragma once

#include "reporter/query/loaded_profile.h"

enum stack_mode { STACK_ALL, STACK_USER_ONLY, STACK_USER_PLUS_ONE, STACK_AS_RECORDED };

// A visible frame. A caller's id is below its callees'.
struct callsite {
    uint32_t caller, location, frame;
    bool is_inlined; // Into its caller.
};

// The first four members are the configuration. The others start zeroed, and are computed lazily.
struct callsite_tree {
    const struct loaded_profile *loaded_profile;
    enum stack_mode mode;
    bool hides_inlines;
    bool appends_state_frames; // The stack of a thread state ends in a synthetic frame with the state's name.
    ARRAY(struct callsite) callsites;
    uint32_t *callsite_by_total;
    bool *module_is_system;
    bool is_frame_filtered;
};

bool module_is_system(const struct profile *profile, const struct module *module);
// These functions require the profile's code tables.
void callsite_tree_build(struct callsite_tree *tree);
// Returns the callsite to which `total` is attributed. Its `caller` may be unset.
struct callsite callsite_tree_attribute_total(struct callsite_tree *tree, uint32_t total);
// Returns the callsite to which a wait with `stack` would be attributed.
struct callsite callsite_tree_attribute_stack(struct callsite_tree *tree, uint32_t stack);
void callsite_tree_release(struct callsite_tree *tree);
