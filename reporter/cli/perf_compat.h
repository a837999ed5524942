// Suggests the equivalent command line when an operand is a perf subcommand or the name of a report.
#pragma once

#include "base/error.h"

// Returns an error that contains the equivalent command line, or nullptr if `operand` is neither.
[[nodiscard]] struct error *reject_perf_subcommand(const char *operand, const char *next_operand);
