#include "reporter/query/callsite_tree.h"

#include "reporter/query/events/measure.h"
#include "schema/model/loops.h"
#include "schema/model/module_origin.h"

#include <ctype.h>

static bool is_in_system_directory(const char *path)
{
    static const char *const directories[] = {"/lib/",       "/lib32/",     "/lib64/",  "/usr/lib/",
                                              "/usr/lib32/", "/usr/lib64/", "/system/", "/apex/"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (string_starts_with(path, directories[i]))
            return true;
    return strcasestr(path, "\\Windows\\");
}

// Libraries have an extension such as ".so", except for Android's loader. "python3.11" has none.
static bool is_library_name(const char *name)
{
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        if (isalpha((unsigned char)dot[1]))
            return true;
    return string_starts_with(name, "linker");
}

// A process has the name of its executable, unless it was started through a link or has renamed itself.
static bool is_main_executable(const struct profile *profile, const struct module *module)
{
    constexpr int PROCESS_NAME_LIMIT = 15;
    if (!is_library_name(module->name))
        return true;
    for (uint32_t id = 0; id < profile->processes.count; id++)
        if (strncmp(profile->processes.rows[id].name, module->name, PROCESS_NAME_LIMIT) == 0)
            return true;
    return false;
}

bool module_is_system(const struct profile *profile, const struct module *module)
{
    return module_traits[module->kind].is_system_code || string_equals(module->name, "vmlinux") ||
           module_is_runtime_library(module) ||
           (is_in_system_directory(module->path) && !is_main_executable(profile, module));
}

// The attribution that VTune recorded is its user-plus-one mode.
static enum stack_mode get_stack_mode(const struct callsite_tree *tree, const struct total *total)
{
    const struct profile *profile = &tree->loaded_profile->profile;
    bool has_collector_attribution = profile->inputs.rows[profile_get_total_input(profile, total)].charges_callers;
    return tree->mode == STACK_USER_PLUS_ONE && has_collector_attribution ? STACK_AS_RECORDED : tree->mode;
}

// One frame of the unfiltered stack, and the callsites that represent it under each filter.
struct expanded_frame {
    uint32_t caller, visible_callsite, unfiltered_callsite; // The last is the callsite if no system frame is hidden.
    uint32_t wait_callsite; // The callsite of the nearest user frame or, if there is none, non-kernel frame.
    bool is_user, has_user_ancestor, is_loop;
};

struct callsite_builder {
    struct callsite_tree *tree;
    ARRAY(struct expanded_frame) frames;
    uint32_t outside_loops_callsite; // The callsite of a stack without a visible frame.
};

static bool is_user_code(struct callsite_tree *tree, uint32_t location)
{
    const struct profile *profile = &tree->loaded_profile->profile;
    if (!tree->module_is_system) {
        tree->module_is_system = NEW_ARRAY(bool, profile->modules.count);
        for (uint32_t id = 0; id < profile->modules.count; id++)
            tree->module_is_system[id] = module_is_system(profile, &profile->modules.rows[id]);
    }
    return !tree->module_is_system[profile->locations.rows[location].module];
}

static bool is_in_library(const struct callsite_tree *tree, uint32_t location)
{
    const struct profile *profile = &tree->loaded_profile->profile;
    return !module_traits[profile->modules.rows[profile->locations.rows[location].module].kind].is_system_code;
}

static uint32_t add_callsite(struct callsite_tree *tree, uint32_t caller, struct callsite callsite)
{
    callsite.caller = caller;
    ARRAY_PUSH(&tree->callsites, callsite);
    return (uint32_t)tree->callsites.count - 1;
}

static uint32_t push_frame(struct callsite_builder *builder, uint32_t caller, struct callsite callsite)
{
    struct callsite_tree *tree = builder->tree;
    enum stack_mode mode = tree->mode;
    struct expanded_frame caller_frame = caller < builder->frames.count
                                             ? builder->frames.items[caller]
                                             : (struct expanded_frame){NO_ID, NO_ID, NO_ID, NO_ID};
    struct expanded_frame frame = caller_frame;
    frame.caller = caller;
    frame.is_loop = tree->loaded_profile->loop_mode != LOOPS_HIDDEN &&
                    frame_is_loop(&tree->loaded_profile->profile, callsite.frame);
    frame.is_user = is_user_code(tree, callsite.location);
    frame.has_user_ancestor |= frame.is_user;
    bool shows_functions = tree->loaded_profile->loop_mode != LOOPS_ONLY;
    if (frame.is_loop || (shows_functions && (!callsite.is_inlined || !tree->hides_inlines))) {
        callsite.is_inlined &= shows_functions;
        frame.unfiltered_callsite = add_callsite(tree, caller_frame.unfiltered_callsite, callsite);
        bool is_fallback = !frame.has_user_ancestor && is_in_library(tree, callsite.location);
        frame.wait_callsite = frame.is_user || is_fallback ? frame.unfiltered_callsite : caller_frame.wait_callsite;
        if (mode == STACK_ALL || mode == STACK_AS_RECORDED)
            frame.visible_callsite = frame.unfiltered_callsite;
        else if (frame.is_user || (mode == STACK_USER_PLUS_ONE && caller_frame.is_user))
            frame.visible_callsite = add_callsite(tree, caller_frame.visible_callsite, callsite);
    }
    ARRAY_PUSH(&builder->frames, frame);
    return (uint32_t)builder->frames.count - 1;
}

static uint32_t find_total_callsite(struct callsite_builder *builder, const struct total *total, uint32_t leaf)
{
    struct callsite_tree *tree = builder->tree;
    const struct profile *profile = &tree->loaded_profile->profile;
    const struct expanded_frame *frame = &builder->frames.items[leaf];
    enum stack_mode mode = get_stack_mode(tree, total);
    for (uint32_t remaining_count = mode == STACK_ALL ? 0 : total->uncharged_frames;
         remaining_count && frame->caller != NO_ID;) {
        remaining_count -= !frame->is_loop; // The collector counts functions.
        frame = &builder->frames.items[frame->caller];
    }
    // A stack without user code is attributed to its system frames.
    uint32_t callsite =
        mode != STACK_AS_RECORDED && frame->has_user_ancestor ? frame->visible_callsite : frame->unfiltered_callsite;
    enum state_event state = event_get_state(&profile->events.rows[profile->contexts.rows[total->context].event]);
    // Every wait's leaf is the scheduler. Its system callers are retained, so that it shares its roots with the CPU
    // samples.
    if (state != STATE_COUNT && tree->mode == STACK_AS_RECORDED && frame->wait_callsite != NO_ID)
        callsite = frame->wait_callsite;
    if (callsite == NO_ID)
        callsite = builder->outside_loops_callsite;
    if (state == STATE_COUNT || !tree->appends_state_frames || tree->loaded_profile->first_state_location == NO_ID)
        return callsite;
    uint32_t location = tree->loaded_profile->first_state_location + state;
    return add_callsite(tree, callsite,
                        (struct callsite){.location = location, .frame = profile->locations.rows[location].frame});
}

// Prefetches in two stages: a later stack's location, and the frame of a location that was prefetched earlier.
HOT_INLINE void prefetch_upcoming_stacks(const struct profile *profile, uint32_t id)
{
    constexpr int PREFETCH_DISTANCE = 8;
    if (id + 2 * PREFETCH_DISTANCE >= profile->stacks.count)
        return;
    const struct location *locations = profile->locations.rows;
    __builtin_prefetch(&locations[profile->stacks.rows[id + 2 * PREFETCH_DISTANCE].location]);
    __builtin_prefetch(&profile->frames.rows[locations[profile->stacks.rows[id + PREFETCH_DISTANCE].location].frame]);
}

void callsite_tree_build(struct callsite_tree *tree)
{
    if (tree->callsite_by_total)
        return;
    const struct profile *profile = &tree->loaded_profile->profile;
    struct callsite_builder builder = {.tree = tree};
    SCOPED(memory) uint32_t *frame_by_stack = id_map_create(profile->stacks.count);
    SCOPED(array) id_list inline_chain = {};
    ARRAY_RESERVE(&builder.frames, profile->stacks.count);
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        const struct stack *stack = &profile->stacks.rows[id];
        prefetch_upcoming_stacks(profile, id);
        uint32_t innermost_frame = stack->caller == NO_ID ? NO_ID : frame_by_stack[stack->caller];
        for (uint32_t frame = profile->locations.rows[stack->location].frame; frame != NO_ID;
             frame = profile->frames.rows[frame].inlined_into)
            ARRAY_PUSH(&inline_chain, frame);
        for (bool is_inlined = false; inline_chain.count; is_inlined = true)
            innermost_frame = push_frame(
                &builder, innermost_frame,
                (struct callsite){NO_ID, stack->location, inline_chain.items[--inline_chain.count], is_inlined});
        frame_by_stack[id] = innermost_frame;
    }
    if (tree->loaded_profile->loop_mode == LOOPS_ONLY) {
        uint32_t location = profile_get_outside_loops_location(&tree->loaded_profile->profile);
        builder.outside_loops_callsite = add_callsite(
            tree, NO_ID, (struct callsite){.location = location, .frame = profile->locations.rows[location].frame});
    }
    tree->callsite_by_total = id_map_create(profile->totals.count);
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        tree->callsite_by_total[id] = find_total_callsite(&builder, total, frame_by_stack[total->stack]);
    }
    free(builder.frames.items);
}

static struct callsite get_leaf_callsite(const struct callsite_tree *tree, uint32_t stack)
{
    const struct profile *profile = &tree->loaded_profile->profile;
    uint32_t location = profile->stacks.rows[stack].location;
    struct callsite callsite = {NO_ID, location, profile->locations.rows[location].frame, false};
    while (tree->hides_inlines && profile->frames.rows[callsite.frame].inlined_into != NO_ID &&
           !frame_is_loop(profile, callsite.frame))
        callsite.frame = profile->frames.rows[callsite.frame].inlined_into;
    return callsite;
}

struct callsite callsite_tree_attribute_total(struct callsite_tree *tree, uint32_t id)
{
    const struct profile *profile = &tree->loaded_profile->profile;
    const struct total *total = &profile->totals.rows[id];
    bool attributes_to_leaf = tree->mode == STACK_ALL || (tree->mode == STACK_AS_RECORDED && !total->uncharged_frames);
    bool shows_leaf = !tree->is_frame_filtered && tree->loaded_profile->loop_mode != LOOPS_ONLY;
    if (attributes_to_leaf && shows_leaf && !role_is_state(profile_get_total_role(profile, total)))
        return get_leaf_callsite(tree, total->stack);
    callsite_tree_build(tree);
    return tree->callsites.items[tree->callsite_by_total[id]];
}

struct callsite callsite_tree_attribute_stack(struct callsite_tree *tree, uint32_t leaf)
{
    const struct stack *stacks = tree->loaded_profile->profile.stacks.rows;
    for (uint32_t id = leaf, callee = leaf; id != NO_ID && tree->mode != STACK_ALL; callee = id, id = stacks[id].caller)
        if (is_user_code(tree, stacks[id].location))
            return get_leaf_callsite(tree, tree->mode == STACK_USER_PLUS_ONE ? callee : id);
    for (uint32_t id = leaf; id != NO_ID && tree->mode == STACK_AS_RECORDED; id = stacks[id].caller)
        if (is_in_library(tree, stacks[id].location))
            return get_leaf_callsite(tree, id);
    return get_leaf_callsite(tree, leaf);
}

void callsite_tree_release(struct callsite_tree *tree)
{
    array_cleanup(&tree->callsites);
    free(TAKE(tree->callsite_by_total));
    free(TAKE(tree->module_is_system));
}
