// -embed-source: the text of sampled lines and their context, with files in descending order of weight.
#pragma once

#include "base/cli/json.h"
#include "reporter/html/data/model.h"
#include "reporter/html/data/ranking.h"

// Returns the number of files omitted to meet `size_limit`. Warns once about missing files, and once about stale ones.
size_t store_source_text(const struct page_model *model, const struct ranking *files, size_t size_limit,
                         json_t *columns);
