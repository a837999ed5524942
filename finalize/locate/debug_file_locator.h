// Finds the files that hold a module's names, in the order that docs/symbols.md gives. Results are cached by
// module identity for the lifetime of the locator. Not thread-safe.
#pragma once

#include "finalize/locate/identity.h"
#include "schema/store/archive_names.h"

struct search_options {
    string_list archives;    // Directories that -archive wrote.
    string_list search_dirs; // Searched recursively.
    string_list bundles;     // From `perf archive`.
    const char *sysroot, *kallsyms, *temp_dir;
};

struct debug_file_locator;

// `options` must outlive the locator; its lists are read on first use.
struct debug_file_locator *debug_file_locator_create(const struct search_options *options);
// Indexes the search directories now, so that child processes need not each do it.
void locator_build_index(struct debug_file_locator *locator);
// Registers what other modules contribute to a search: copies of a build, its kernel, and pids.
void locator_register_profile(struct debug_file_locator *locator, const struct profile *profile);
const struct module_files *locator_find_files(struct debug_file_locator *locator, const struct module *module);
// What locator_find_files returned for the module in this process, or nullptr if it was not called.
const struct module_files *locator_get_cached_files(struct debug_file_locator *locator, const struct module *module);
void debug_file_locator_destroy(struct debug_file_locator *locator);
