#include "reporter/query/stack_truncation.h"

#include "reporter/query/symbol_coverage.h"

const char *const stack_truncation_hints[TERMINATION_COUNT] = {
    [TERMINATION_NO_FRAME_POINTER] = "record with --call-graph dwarf, or build it with -fno-omit-frame-pointer",
    [TERMINATION_UNKNOWN_FRAMES] = "-report diagnostics says why; they need its binary, with unwinding tables",
    [TERMINATION_SKIPPED_FRAMES] = "record more of each stack, as with --call-graph dwarf,65528",
};

static bool is_entry_point(const struct function *function)
{
    static const char *const entry_point_names[] = {
        "main",    "_start",    "__libc_start_main", "__libc_start_call_main", "start_thread",  "clone", "clone3",
        "__clone", "_dl_start", "__clone3",          "_dl_start_user",         "runtime.goexit"};
    for (size_t i = 0; i < COUNT_OF(entry_point_names); i++)
        if (*function->name == *entry_point_names[i] && string_equals(function->name, entry_point_names[i]))
            return true;
    return false;
}

// Returns, for each frame, whether its outermost containing function is an entry point.
static bool *find_entry_point_frames(const struct profile *profile)
{
    SCOPED(memory) bool *is_entry_function = NEW_ARRAY(bool, profile->functions.count);
    bool *is_entry_frame = NEW_ARRAY(bool, profile->frames.count);
    for (uint32_t id = 0; id < profile->functions.count; id++)
        is_entry_function[id] = is_entry_point(&profile->functions.rows[id]);
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.rows[id];
        while (frame->inlined_into != NO_ID)
            frame = &profile->frames.rows[frame->inlined_into];
        is_entry_frame[id] = is_entry_function[frame->function];
    }
    return is_entry_frame;
}

static struct stack_prefix extend_stack_prefix(struct stack_prefix prefix, const struct profile *profile,
                                               const struct location *location, bool location_is_entry)
{
    const struct module *module = &profile->modules.rows[location->module];
    if (module->kind == MODULE_STACK_END) {
        prefix.termination =
            location->offset == STACK_END_SKIPPED ? TERMINATION_SKIPPED_FRAMES : TERMINATION_UNKNOWN_FRAMES;
    } else if (module->kind == MODULE_UNMAPPED && prefix.module == NO_ID) {
        prefix.termination = TERMINATION_NO_FRAME_POINTER;
    } else if (!module_is_kernel_code(module)) {
        prefix.has_caller = prefix.has_user_code;
        prefix.has_user_code = true;
        prefix.has_entry_point |= location_is_entry;
        prefix.module = prefix.module == NO_ID ? location->module : prefix.module;
    }
    return prefix;
}

// Without frame pointers, a stack either ends at an unmapped address or has only one user frame.
enum stack_termination stack_prefix_get_termination(struct stack_prefix prefix)
{
    if (prefix.has_entry_point || !prefix.has_user_code)
        return TERMINATION_COMPLETE;
    return prefix.termination == TERMINATION_COMPLETE && !prefix.has_caller ? TERMINATION_NO_FRAME_POINTER
                                                                            : prefix.termination;
}

struct stack_prefix *compute_stack_prefixes(const struct profile *profile)
{
    SCOPED(memory) bool *is_entry_frame = find_entry_point_frames(profile);
    struct stack_prefix *prefixes = NEW_ARRAY(struct stack_prefix, profile->stacks.count);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.rows[id];
        const struct location *location = &profile->locations.rows[stack->location];
        struct stack_prefix caller_prefix =
            stack->caller == NO_ID ? (struct stack_prefix){.module = NO_ID} : prefixes[stack->caller];
        prefixes[id] = extend_stack_prefix(caller_prefix, profile, location, is_entry_frame[location->frame]);
    }
    return prefixes;
}

struct stack_truncation_stats compute_stack_truncation_stats(const struct subset *subset, enum diff_side side_index)
{
    const struct subset_side *side = &subset->sides[side_index];
    const struct profile *profile = &side->loaded_profile->profile;
    SCOPED(memory) struct stack_prefix *prefixes = compute_stack_prefixes(profile);
    SCOPED(memory) uint64_t *weights = NEW_ARRAY(uint64_t, (size_t)profile->modules.count *TERMINATION_COUNT);
    uint64_t total_weight = 0, truncated_weight = 0;
    size_t max_index = 0;
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        const struct sample_group *sample_group = &side->sample_groups.rows[id];
        struct stack_prefix prefix = prefixes[profile->totals.rows[sample_group->total].stack];
        uint64_t weight = subset_get_sample_group_weight(subset, side_index, id);
        total_weight += weight;
        if (stack_prefix_get_termination(prefix) == TERMINATION_COMPLETE)
            continue;
        size_t weight_index = (size_t)prefix.module * TERMINATION_COUNT + stack_prefix_get_termination(prefix);
        truncated_weight += weight;
        weights[weight_index] += weight;
        max_index = weights[weight_index] > weights[max_index] ? weight_index : max_index;
    }
    if (!truncated_weight)
        return (struct stack_truncation_stats){};
    return (struct stack_truncation_stats){compute_percent(truncated_weight, total_weight),
                                           profile->modules.rows[max_index / TERMINATION_COUNT].name,
                                           stack_truncation_hints[max_index % TERMINATION_COUNT]};
}
