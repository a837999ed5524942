// Loads a source file from its compilation path or from -source-search-dir.
#pragma once

#include "reporter/reports/report_context.h"

// Warns and returns false if the file is not found, in which case `lines` stays empty, or may differ from the compiled
// one.
bool load_source_text(const struct report_context *context, const struct sample_ref *sample_ref, struct arena *arena,
                      string_list *lines);
// The module's binary, which may be in the result's archive, or nullptr.
char *module_find_binary_path(const struct loaded_profile *loaded_profile, const struct module *module);
