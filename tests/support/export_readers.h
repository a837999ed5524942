// Parsers for exports. Each validates its format, and returns the stacks in the syntax of
// `-format folded`, so that one comparison covers names, order and weights. Time is in nanoseconds.
#pragma once

#include "tests/support/harness.h"

#include <jansson.h>

// The caller releases the result with json_decref.
json_t *load_exported_json(const char *path);

const char *fold_perf_script(const char *path);
const char *fold_firefox(const char *path);
const char *fold_speedscope(const char *path);
// Returns the output of `-format folded` with `options`, sorted like that of the parsers above.
const char *fold_report(const char *options);
