// Windows unwind codes do not describe epilogues, which are instead recognized by their fixed instruction sequence:
//
//     add rsp, SIZE  or  lea rsp, [FRAME_REGISTER + OFFSET]     The body's layout still holds here.
//     pop REGISTER ...                                          From here on it does not.
//     ret  or  jmp ANOTHER_FUNCTION
#pragma once

#include "finalize/object/pe/frame_layout.h"

// Returns whether only pops and a return or tail call remain at `address`. Sets `layout` only in that case.
bool compute_epilogue_layout(const struct pe_image *image, const struct pe_function *function,
                             const struct prologue *prologue, uint64_t address, struct frame_layout *layout);
