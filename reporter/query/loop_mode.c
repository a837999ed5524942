#include "reporter/query/loop_mode.h"

#include "schema/model/loops.h"

// With these aliases, a filter on a function also matches its loops, as it does under LOOPS_HIDDEN.
static void add_function_aliases_to_loops(struct profile *profile)
{
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.rows[id];
        struct function *loop = &profile->functions.rows[frame->function];
        if (!loop->loop.depth || *loop->aliases || frame->inlined_into == NO_ID)
            continue;
        const struct function *outer_function =
            &profile->functions.rows[profile->frames.rows[frame->inlined_into].function];
        loop->aliases = outer_function->loop.depth
                            ? outer_function->aliases
                            : string_pool_format(&profile->strings, "%s\n%s\n%s", outer_function->name,
                                                 outer_function->full_name, outer_function->aliases);
    }
}

static void add_outside_loops_location(struct profile *profile)
{
    const char *name = "[Outside any loop]";
    struct module module = {.identity = name, .name = "[Unknown]", .kind = MODULE_STACK_END};
    struct location location = make_unsymbolized_location(profile_add_module(profile, module), 0, false);
    struct function function = {.name = name, .full_name = name, .module = location.module, .file = NO_ID};
    location.frame =
        ID_APPEND(&profile->frames, &(struct frame){NO_ID, profile_add_function(profile, function), NO_ID, 0});
    ID_APPEND(&profile->locations, &location);
}

void profile_apply_loop_mode(struct profile *profile, enum loop_mode mode)
{
    if (mode == LOOPS_HIDDEN)
        return;
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        struct location *location = &profile->locations.rows[id];
        location->frame = location->loop_frame == NO_ID ? location->frame : location->loop_frame;
    }
    add_function_aliases_to_loops(profile);
    if (mode == LOOPS_ONLY)
        add_outside_loops_location(profile);
}
