// Describes where a module's names came from, what is missing, and what would fix it.
#pragma once

#include "finalize/locate/debug_file_locator.h"
#include "finalize/object/symbolization.h"

struct module_outcome {
    const struct module_files *files;
    const struct symbol_map *symbol_map;       // nullptr if the names were sought in ELF files.
    bool is_map_shared;                        // With a process on another host.
    const struct symbolization *symbolization; // nullptr if no worker answered.
    const char *failure;                       // How a worker ended badly, or nullptr.
    enum symbol_level min_level, max_level;
};

struct symbol_origin describe_symbol_status(const struct module *module, const struct module_outcome *outcome,
                                            struct string_pool *strings);
