// A zip file to attach to a bug report. It is made of descriptions only: no sample, stack memory, binary or source.
#pragma once

#include "finalize/import/result/result_builder.h"

// `directory` is listed with the inputs; it may be nullptr.
[[nodiscard]] struct error *bug_report_write(const struct result_builder *builder, const char *directory);
