// The line above a table on a terminal: what was measured, and what the percentages are of.
#pragma once

#include "reporter/reports/report_context.h"

[[nodiscard]] struct error *build_caption(const struct report_context *context, struct strbuf *caption);
// Appends ", after" and the options that exclude samples, if there are any.
void caption_append_filters(struct strbuf *out, const struct report_options *options);
