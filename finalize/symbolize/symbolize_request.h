// The inputs with which an object format symbolizes a module's addresses.
#pragma once

#include "base/os/workers.h"
#include "finalize/locate/debug_file_locator.h"
#include "finalize/locate/split_files.h"
#include "finalize/object/symbolization.h"

struct symbolize_request {
    struct debug_file_locator *locator;
    const struct module *module;
    const struct module_files *files;
    const struct worker_limits *limits; // For the programs that a worker starts.
    bool skips_debug_info;              // An earlier worker failed, most likely in the debug information.
};

// For a split_file_locator whose context is a symbolize_request.
static inline void list_split_file_paths(const void *context, const char *name, const char *directory, uint64_t unit_id,
                                         string_list *paths)
{
    const struct symbolize_request *request = context;
    list_split_file_candidates(request->locator, request->module, request->files, name, directory, unit_id, paths);
}
