// Turns the code loads of a jitdump into mappings of a recording.
#pragma once

#include "finalize/import/module_table.h"
#include "finalize/locate/debug_file_locator.h"

// If a jitdump uses the recording's clock, each code load becomes a mapping at its timestamp.
void jit_add_loads(struct recording *recording, struct module_table *module_table, struct debug_file_locator *locator);
