// Names a function's loops, and inserts them among the frames of its inlined functions:
//
//     outer > [Loop at line 10 in outer] > inlined > [Loop at line 3 in inlined]
//
// A loop belongs to the innermost function that contains all its instructions, and has their lowest line in it.
#pragma once

#include "finalize/object/symbolization.h"
#include "finalize/symbolize/loops/machine_loops.h"

struct loop_frames;

// `symbolization` must have a resolved lookup for each loop instruction. Both arguments must outlive the result.
struct loop_frames *loop_frames_create(const struct machine_loops *detected_loops, struct symbolization *symbolization);
// Sets the frame of `lookup`, whose address must be in one of the loops.
void loop_frames_resolve_lookup(struct loop_frames *frames, struct lookup *lookup);
void loop_frames_destroy(struct loop_frames *frames);
DEFINE_SCOPED(loop_frames)
