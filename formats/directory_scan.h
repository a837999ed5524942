// Finds the recordings in a directory. Probable recordings that are not imported are listed as skipped inputs.
#pragma once

#include "formats/raw_input.h"

// Adds the directory's recordings, or the directory itself if it is a collector's result. Fails if there is none.
[[nodiscard]] struct error *scan_directory(struct input_list *input_list, const char *directory);
// Adds the raw files in the directory, which may be none.
[[nodiscard]] struct error *scan_directory_for_raw_files(struct input_list *input_list, const char *directory);
