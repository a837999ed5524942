// Paths as text. Nothing here touches the file system; returned strings that are not const are the caller's.
#pragma once

#include "base/memory.h"

// What follows the last slash.
const char *path_get_basename(const char *path);
// The same for a path from another machine: unless it starts with a slash, a backslash counts as one.
const char *path_get_recorded_basename(const char *path);
// What precedes the last slash, or ".".
char *path_get_directory(const char *path);
char *path_join(const char *directory, const char *name);
// Drops "." and doubled slashes and folds "..", in place.
void path_normalize(char *path);
// How many components two paths end with in common.
size_t path_count_common_suffix(const char *a, const char *b);
// The same under Windows' rules: case-insensitive, and a backslash is a separator.
size_t path_count_common_windows_suffix(const char *a, const char *b);
// Whether it starts like "C:\" or "C:/".
bool path_has_drive(const char *path);
// Whether `name` is `prefix` followed by nothing but a decimal number.
bool path_parse_number_suffix(const char *name, const char *prefix, uint32_t *number);
