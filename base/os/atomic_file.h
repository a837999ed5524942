// Atomic file output: a temporary file beside the destination, fsync, then rename. A reader sees the old file or
// the new one, whatever fails and whenever the writer dies. One thread at a time, and one file.
#pragma once

#include "base/error.h"
#include "base/os/file_access.h"

#include <sys/types.h>

enum replace_mode { REPLACE_ANY, REPLACE_NOTHING };

struct atomic_file {
    char *path, *temp_path;
    int fd; // To write the content to.
};

// `mode` is narrowed by the umask.
[[nodiscard]] struct error *atomic_file_open(struct atomic_file *atomic_file, const char *path, mode_t mode);
// The same for a file that only `access` may read.
[[nodiscard]] struct error *atomic_file_open_restricted(struct atomic_file *atomic_file, const char *path,
                                                        struct file_access access);
// Under REPLACE_NOTHING, a file that has appeared at the path stays, and the error's cause is EEXIST.
[[nodiscard]] struct error *atomic_file_commit(struct atomic_file *atomic_file, enum replace_mode mode);
// Abandons it, unless it was committed. A zeroed one may be released.
void atomic_file_release(struct atomic_file *atomic_file);
// Writes all of `source` as the content.
[[nodiscard]] struct error *atomic_file_copy_from(struct atomic_file *atomic_file, int source, const char *source_name);

// All of the above in one step.
[[nodiscard]] struct error *file_replace(const char *path, int source, const char *source_name,
                                         struct file_access access);
// Removes the temporary files that killed writers left in `directory`.
void remove_stale_temp_files(const char *directory);
// Makes SIGINT, SIGTERM and SIGHUP remove the file being written before they end the process.
void install_temp_file_signal_handlers(void);
