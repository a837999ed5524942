// Data quality notices for the page. Its reader does not have the raw file, so they state times and percentages, never
// file offsets.
#pragma once

#include "base/cli/json.h"
#include "reporter/reports/report_context.h"

// Adds "notices", and the "lostSpans" that the timeline marks.
[[nodiscard]] struct error *page_add_notices(const struct report_context *context, json_t *page);
