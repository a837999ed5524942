// Rejects a -report-output path that would overwrite an input of the report. finalize checks the raw files that it
// reads for report.
#pragma once

#include "reporter/cli/arguments.h"
#include "reporter/reports/report_context.h"

[[nodiscard]] struct error *validate_output_path(const struct report_arguments *arguments,
                                                 const struct report_context *context);
