// The columns that describe a page's functions, by descending weight.
#pragma once

#include "base/cli/json.h"
#include "reporter/html/data/model.h"
#include "reporter/html/data/ranking.h"

void rank_page_functions(const struct page_model *model, struct ranking *functions);
// Stores the first `count` functions, or fewer if their names exceed `size_limit`. Returns the stored count.
size_t store_function_names(const struct page_model *model, const struct ranking *functions, size_t count,
                            size_t size_limit, json_t *columns);
// Stores the inclusive sums of the first `count` functions in each series, which pruned stacks cannot reproduce.
[[nodiscard]] struct error *store_inclusive_totals(struct page_model *model, const struct ranking *functions,
                                                   size_t count, json_t *columns);
