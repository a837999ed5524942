// Names of result directories, in which VTune's "@@@" stands for a counter.
#pragma once

#include "base/error.h"

#define DEFAULT_RESULT_PATTERN "r@@@"

// Whether a name is that of the file which marks a directory as VTune's result, and may stand for it.
bool result_name_is_marker(const char *name);
// Puts a relative name under `user_data_dir`, which may be nullptr.
char *result_name_resolve_path(const char *user_data_dir, const char *name);
// Creates the directory with the next number. Of two processes at once, each gets its own.
[[nodiscard]] struct error *result_name_create_next(const char *pattern, char **path);
// The existing name with the highest number for which `accept` is true, or nullptr. With `allows_any_suffix`, anything
// may follow the number, as VTune's analysis codes do.
char *result_name_find_latest(const char *pattern, bool allows_any_suffix, bool (*accept)(const char *path));
