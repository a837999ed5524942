// -hide, -root and -source-object: removes frames from a callsite tree.
#pragma once

#include "reporter/query/filter.h"

// A frame is hidden, or is a root, if it matches any condition in the respective list.
struct frame_filter {
    const struct condition *hide_conditions, *root_conditions;
    size_t hide_count, root_count;
    // -source-object. A frame that satisfies these conditions, as evaluate_conditions evaluates them, also gets the
    // samples of the frames that are inlined into it and do not satisfy them.
    const struct condition *annotated_conditions;
    size_t annotated_count;
};

// Removes hidden frames, and attributes their samples to the nearest remaining caller; a stack without one keeps its
// leaf. Also removes the callers of the outermost root. Returns, for each total, whether it is under a root or there
// are no roots. The caller frees the array.
bool *apply_frame_filter(struct callsite_tree *tree, const struct frame_filter *frame_filter);
