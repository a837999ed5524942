// The machine-readable diff summary: the key "verdict" of -format json, which docs/comparing.md describes.
#pragma once

#include "base/cli/json.h"
#include "reporter/diff/comparison.h"

// `comparison` must be finished, and have runs on both sides.
json_t *encode_diff_summary_json(const struct comparison *comparison);
