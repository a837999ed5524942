// -each: one result for each input. Inputs are imported in parallel, symbolized together so that each binary is read
// once, and then written in parallel.
#pragma once

#include "finalize/cli/settings.h"

enum exit_status finalize_batch(const struct settings *settings, struct console *console);
