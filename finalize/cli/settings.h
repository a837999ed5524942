// finalize's command line.
#pragma once

#include "base/os/workers.h"
#include "finalize/import/result/settings.h"
#include "finalize/locate/debug_file_locator.h"

// Afterwards `inputs` has every input, and the defaults are filled in.
[[nodiscard]] struct error *settings_parse(struct settings *settings, int argc, char **argv);
void settings_print_help(FILE *out);
void settings_release(struct settings *settings);
