// Breadth-first traversal of the regular files under some directories. Symbolic links are followed, but each directory
// is visited once, by a path without links if there is one, so link cycles cost nothing extra.
#pragma once

#include "base/array.h"

// Returns false to end the walk.
typedef bool file_visitor(void *context, const char *path);

// Nearer files come first. A root may be a file. Unreadable directories are skipped.
void directory_walk(const string_list *roots, file_visitor *visit, void *context);
