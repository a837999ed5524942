// Loops are rows of the table of functions, and frames of each location's second chain, `loop_frame`.
#pragma once

#include "schema/model/profile.h"

// Their names are VTune's: "[Loop at line 52 in square]" and "[Loop@0x402c13 in f]".
#define LOOP_AT_LINE "[Loop at line "
#define LOOP_AT_ADDRESS "[Loop@0x"
#define LOOP_IN " in "

// The values of `packed_bits` that are no width.
constexpr int PACKED_UNKNOWN = -1;
constexpr int PACKED_NONE = 0;
constexpr int PACKED_SCALABLE = 1;

struct loop_name {
    uint64_t position; // Its line or its address.
    bool has_line;
    const char *function_name; // The function's name, which is not terminated.
    size_t function_name_length;
};

// False if the name has neither form.
bool loop_name_parse(const char *name, struct loop_name *loop_name);
// Whether a location's own instruction is in the loop, or in one inside it.
bool location_is_in_loop(const struct profile *profile, const struct location *location, uint32_t loop);
// Whether loops were looked for in any of its inputs, or in all of them.
bool profile_has_any_loop_search(const struct profile *profile);
bool profile_has_complete_loop_search(const struct profile *profile);
void profile_set_loops_searched(struct profile *profile);

// One loop of the source may be several in the code, and a loop may start where the one around it does.
static inline uint64_t make_loop_discriminator(uint64_t start, uint32_t depth)
{
    return start ^ (uint64_t)depth << 52;
}

static inline bool frame_is_loop(const struct profile *profile, uint32_t frame)
{
    return profile->functions.rows[profile->frames.rows[frame].function].loop.depth;
}
