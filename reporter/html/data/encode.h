// Encodes a model as the page's data within the size limits. Resolution is reduced in this order: time bins, the
// callers' line numbers in low-weight stacks, those callers, and the names of low-weight functions. No sample is
// dropped.
#pragma once

#include "base/cli/json.h"
#include "reporter/html/data/model.h"

// Adds the measures, the tracks, the columns and the counts of omitted items to `page`.
[[nodiscard]] struct error *page_encode(struct page_model *model, json_t *page);
