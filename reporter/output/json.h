// JSON encoding of document parts, shared with the HTML page.
#pragma once

#include "base/cli/json.h"
#include "reporter/reports/table/document.h"

json_t *cell_to_json(const struct cell *cell);
// Returns an array of {"name", "value", "columns", "rows", "children"}, where only "name" is mandatory. `is_for_page`
// adds units and short titles.
json_t *outline_to_json(const struct document *document, bool is_for_page);
