// Pairs the modules, or the source files, of two builds that may be in different directories.
#pragma once

#include "base/array.h"

struct keyed_path {
    const char *name; // Only paths with equal names can be paired.
    const char *path;
    uint64_t *key;
    bool is_baseline;
};

typedef ARRAY(struct keyed_path) keyed_paths;

// Assigns one key to each pair of paths that are each other's unique longest common suffix. If both sides have unpaired
// paths of one name, all of those get one key. Reorders `paths`.
void pair_paths(keyed_paths *paths);
