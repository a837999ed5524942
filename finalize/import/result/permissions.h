// Finds the files that went into a result, since the result and its archive must not be more readable than any of them.
#pragma once

#include "base/os/file_access.h"
#include "finalize/import/result/input_set.h"

void restrict_access_to_input(struct file_access *access, const struct raw_input *input);
// Covers the binaries, debug files and symbol maps that this run found for the modules of `profile`.
void restrict_access_to_symbol_files(struct file_access *access, const struct profile *profile,
                                     const struct input_set *input_set);
