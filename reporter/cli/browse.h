// -browse: runs the terminal browser, and implements the `browser_host` operations that need the command line.
#pragma once

#include "base/cli/console.h"
#include "reporter/cli/arguments.h"
#include "reporter/query/groupings/registry.h"

// Returns when the user quits. Sets `has_missing_input` if finalize had to skip an input.
[[nodiscard]] struct error *browse_results(struct report_arguments *arguments, struct console *console,
                                           struct grouping_registry *registry, bool *has_missing_input);
