// Candidate paths for split DWARF files. Only the DWARF itself names them, so workers call this.
#pragma once

#include "finalize/object/module_files.h"

struct debug_file_locator;

// Adds the paths where a unit's .dwo file may be, likeliest first, and then those of the module's .dwp package.
void list_split_file_candidates(struct debug_file_locator *locator, const struct module *module,
                                const struct module_files *files, const char *name, const char *directory,
                                uint64_t unit_id, string_list *paths);
