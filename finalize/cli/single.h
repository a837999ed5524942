// The default mode: all inputs go into one result.
#pragma once

#include "finalize/cli/settings.h"

enum exit_status finalize_single_result(const struct settings *settings, struct console *console);
