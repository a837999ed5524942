// Executes one parsed command line of report, and returns its exit status.
#pragma once

#include "base/cli/console.h"
#include "reporter/cli/arguments.h"

enum exit_status execute_report(struct report_arguments *arguments, struct console *console);
