#include "reporter/query/frame_filter.h"

enum frame_action { FRAME_UNCLASSIFIED, FRAME_VISIBLE, FRAME_HIDDEN, FRAME_ROOT };

// Maps a callsite of the unfiltered tree to the filtered tree.
struct callsite_mapping {
    uint32_t new_callsite;     // Itself or its nearest caller in the new tree, or NO_ID.
    bool is_under_root;        // It is a root, or under one.
    bool is_container_visible; // Its containing function is in the new tree.
    bool is_annotated;         // It is an annotated frame, or is inlined into one.
};

static bool matches_any_condition(const struct condition *condition_list, size_t condition_count,
                                  const struct sample_ref *sample_ref)
{
    for (size_t i = 0; i < condition_count; i++)
        if (condition_matches_sample(&condition_list[i], sample_ref))
            return true;
    return false;
}

static enum frame_action classify_frame(const struct frame_filter *frame_filter,
                                        const struct loaded_profile *loaded_profile, struct callsite callsite)
{
    struct sample_ref sample_ref = {loaded_profile, callsite.location, callsite.frame, NO_ID, NO_ID};
    if (matches_any_condition(frame_filter->root_conditions, frame_filter->root_count, &sample_ref))
        return FRAME_ROOT;
    return matches_any_condition(frame_filter->hide_conditions, frame_filter->hide_count, &sample_ref) ? FRAME_HIDDEN
                                                                                                       : FRAME_VISIBLE;
}

static bool is_frame_annotated(const struct frame_filter *frame_filter, const struct loaded_profile *loaded_profile,
                               struct callsite callsite)
{
    struct sample_ref sample_ref = {loaded_profile, callsite.location, callsite.frame, NO_ID, NO_ID};
    return frame_filter->annotated_count &&
           evaluate_conditions(frame_filter->annotated_conditions, frame_filter->annotated_count, &sample_ref);
}

static struct callsite_mapping retain_callsite(struct callsite_tree *tree, struct callsite callsite,
                                               struct callsite_mapping caller_mapping, enum frame_action action)
{
    bool is_new_root = action == FRAME_ROOT && !caller_mapping.is_under_root;
    callsite.caller = is_new_root ? NO_ID : caller_mapping.new_callsite;
    callsite.is_inlined = callsite.is_inlined && caller_mapping.is_container_visible && !is_new_root;
    ARRAY_PUSH(&tree->callsites, callsite);
    return (struct callsite_mapping){(uint32_t)tree->callsites.count - 1, caller_mapping.is_under_root || is_new_root,
                                     true};
}

bool *apply_frame_filter(struct callsite_tree *tree, const struct frame_filter *frame_filter)
{
    static const struct callsite_mapping empty_mapping = {.new_callsite = NO_ID};
    const struct profile *profile = &tree->loaded_profile->profile;
    callsite_tree_build(tree);
    size_t callsite_count = tree->callsites.count;
    SCOPED(memory) struct callsite *old_callsites = TAKE(tree->callsites.items);
    SCOPED(memory) struct callsite_mapping *mappings = NEW_ARRAY(struct callsite_mapping, callsite_count);
    SCOPED(memory) uint8_t *actions = NEW_ARRAY(uint8_t, profile->frames.count);
    SCOPED(memory) bool *frame_is_annotated = NEW_ARRAY(bool, profile->frames.count);
    array_cleanup(&tree->callsites);
    for (size_t id = 0; id < callsite_count; id++) {
        struct callsite callsite = old_callsites[id];
        struct callsite_mapping caller_mapping = callsite.caller == NO_ID ? empty_mapping : mappings[callsite.caller];
        if (actions[callsite.frame] == FRAME_UNCLASSIFIED) {
            actions[callsite.frame] = (uint8_t)classify_frame(frame_filter, tree->loaded_profile, callsite);
            frame_is_annotated[callsite.frame] = actions[callsite.frame] != FRAME_HIDDEN &&
                                                 is_frame_annotated(frame_filter, tree->loaded_profile, callsite);
        }
        bool is_in_annotated = callsite.is_inlined && caller_mapping.is_annotated;
        bool is_folded =
            is_in_annotated && actions[callsite.frame] == FRAME_VISIBLE && !frame_is_annotated[callsite.frame];
        if (actions[callsite.frame] == FRAME_HIDDEN || is_folded)
            mappings[id] = (struct callsite_mapping){caller_mapping.new_callsite, caller_mapping.is_under_root,
                                                     callsite.is_inlined && caller_mapping.is_container_visible};
        else
            mappings[id] = retain_callsite(tree, callsite, caller_mapping, actions[callsite.frame]);
        mappings[id].is_annotated = is_in_annotated || frame_is_annotated[callsite.frame];
    }
    bool *is_included = NEW_ARRAY(bool, profile->totals.count);
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        uint32_t leaf = tree->callsite_by_total[id];
        if (mappings[leaf].new_callsite == NO_ID)
            mappings[leaf] = retain_callsite(tree, old_callsites[leaf], empty_mapping, FRAME_VISIBLE);
        tree->callsite_by_total[id] = mappings[leaf].new_callsite;
        is_included[id] = mappings[leaf].is_under_root || !frame_filter->root_count;
    }
    tree->is_frame_filtered = true;
    return is_included;
}
