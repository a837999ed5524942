// report -browse: the interactive terminal browser. Its screens are built by the reports' own code from typed options,
// so they show the values that report prints.
#pragma once

#include "reporter/tui/host.h"

// Runs until the user quits. `options` selects the first screen.
[[nodiscard]] struct error *run_browser(const struct browser_host *host, const struct report_options *options,
                                        struct console *console, struct grouping_registry *registry);
