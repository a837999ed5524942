// Copies into a result's archive the files that finalizing it on another host needs. No file name comes from a
// recording.
#pragma once

#include "base/os/file_access.h"
#include "finalize/symbolize/symbolizer.h"

struct archive_target {
    const char *directory;
    struct file_access access; // Of every file in it.
};

[[nodiscard]] struct error *archive_modules(const struct archive_target *archive, const struct profile *profile,
                                            struct symbolizer *symbolizer);
[[nodiscard]] struct error *archive_raw_file(const struct archive_target *archive, const char *fingerprint,
                                             const char *path, const char *name);
// For an unsymbolized result: symbolizes a copy of `profile`, to locate the files to archive.
void archive_locate_files(const struct profile *profile, struct symbolizer *symbolizer);
