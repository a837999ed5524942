// Finds the loops that contain sampled addresses. For worker processes only.
#pragma once

#include "finalize/symbolize/symbolize_request.h"

// Flags each lookup whose function was analyzed. A lookup in a loop gets a frame chain that includes the loop frames.
void symbolize_loops(const struct symbolize_request *request, struct symbolization *symbolization);
