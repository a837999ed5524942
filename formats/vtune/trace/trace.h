// The raw files of VTune's user-mode sampling: .trace, .th and .th.aux. Opening one opens all in its directory.
#pragma once

#include "formats/raw_input.h"

// Checks only the file name, since an empty or zero-filled file must be reported too.
bool trace_is_collection_file(const char *path, const struct strbuf *start);
// Whether the file is of the same collection as the input.
bool trace_is_file_of_input(const struct raw_input *input, const char *path);
[[nodiscard]] struct error *trace_list_files(const struct raw_input *input, struct arena *arena,
                                             archived_file_list *files);
[[nodiscard]] struct error *trace_open(const char *path, const char *temp_dir, bool expects_samples,
                                       struct recording *recording);
