// Detects truncated stacks, which do not reach their thread's entry point, and names the option that completes them.
#pragma once

#include "reporter/query/subset.h"

enum stack_termination : uint8_t {
    TERMINATION_COMPLETE,
    TERMINATION_NO_FRAME_POINTER,
    TERMINATION_UNKNOWN_FRAMES,
    TERMINATION_SKIPPED_FRAMES,
    TERMINATION_COUNT
};

// nullptr for TERMINATION_COMPLETE.
extern const char *const stack_truncation_hints[TERMINATION_COUNT];

// A summary of a stack's frames, from its root down to one location.
struct stack_prefix {
    uint32_t module; // The module of the outermost user frame, or NO_ID.
    enum stack_termination termination;
    bool has_user_code, has_entry_point, has_caller;
};

// Returns one for each stack. Requires the code tables. The caller frees the array.
struct stack_prefix *compute_stack_prefixes(const struct profile *profile);
enum stack_termination stack_prefix_get_termination(struct stack_prefix prefix);

struct stack_truncation_stats {
    double percent;            // The truncated share of the subset's measure.
    const char *module, *hint; // For the truncation with the largest weight, or nullptr.
};

struct stack_truncation_stats compute_stack_truncation_stats(const struct subset *subset, enum diff_side side_index);
