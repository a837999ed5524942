#include "schema/model/loops.h"

#include "base/strbuf.h"

bool loop_name_parse(const char *name, struct loop_name *loop_name)
{
    char *suffix;
    loop_name->has_line = string_starts_with(name, LOOP_AT_LINE);
    if (!loop_name->has_line && !string_starts_with(name, LOOP_AT_ADDRESS))
        return false;
    loop_name->position = loop_name->has_line ? strtoull(name + strlen(LOOP_AT_LINE), &suffix, 10)
                                              : strtoull(name + strlen(LOOP_AT_ADDRESS), &suffix, 16);
    if (!string_starts_with(suffix, LOOP_IN) || !string_ends_with(suffix, "]"))
        return false;
    loop_name->function_name = suffix + strlen(LOOP_IN);
    loop_name->function_name_length = strlen(loop_name->function_name) - strlen("]");
    return true;
}

bool location_is_in_loop(const struct profile *profile, const struct location *location, uint32_t loop)
{
    for (uint32_t frame = location->loop_frame; frame != NO_ID; frame = profile->frames.rows[frame].inlined_into)
        if (profile->frames.rows[frame].function == loop)
            return true;
    return false;
}

static uint32_t count_inputs_with_loops(const struct profile *profile)
{
    uint32_t count = 0;
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        count += profile->inputs.rows[id].has_loops;
    return count;
}

bool profile_has_complete_loop_search(const struct profile *profile)
{
    return count_inputs_with_loops(profile) == profile->inputs.count;
}

bool profile_has_any_loop_search(const struct profile *profile)
{
    return count_inputs_with_loops(profile);
}

void profile_set_loops_searched(struct profile *profile)
{
    for (uint32_t id = 0; id < profile->inputs.count; id++)
        profile->inputs.rows[id].has_loops = true;
}
