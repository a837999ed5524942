// Encodes the table options as the initial state of the page's hotspots table.
#pragma once

#include "base/cli/json.h"
#include "reporter/reports/report_context.h"

// Adds "table" to `page`. Rejects the same options as the hotspots report, such as an unknown column.
[[nodiscard]] struct error *page_add_table_options(const struct report_context *context, json_t *page);
