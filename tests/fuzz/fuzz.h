// The fuzz targets. Each passes its input to one parser, and the parser's output to its consumers.
#pragma once

#include "base/strbuf.h"

typedef void fuzz_target(const uint8_t *bytes, size_t size);

// nullptr if there is no target of that name.
fuzz_target *find_fuzz_target(const char *name);
// Targets write their files in the working directory.
extern const struct named_target {
    const char *name;
    fuzz_target *run;
} fuzz_targets[];
extern const size_t fuzz_target_count;
