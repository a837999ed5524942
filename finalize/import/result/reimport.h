// finalize -r DIR -force imports DIR's raw files again. This decides which inputs of DIR's previous result they
// replace. Every other input of that result is retained.
#pragma once

#include "schema/model/profile.h"

// For each recording that is in both profiles, sets either its element of `drops_previous` or, if the raw file has
// been damaged since the previous import, its element of `drops_current`.
void match_reimported_inputs(const struct profile *current, const struct profile *previous, bool *drops_current,
                             bool *drops_previous);
