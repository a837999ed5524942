// File input and output that behaves on network shares: no mmap, no locks, and interrupted or short calls retried.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "base/strbuf.h"

#include <sys/stat.h>

constexpr int NANOSECONDS_PER_SECOND = 1000000000;

// For SCOPED(descriptor) on an int; negative means none.
void descriptor_cleanup(const int *fd);

// Raises the limit on open files as far as this process may.
void descriptors_raise_limit(void);
size_t descriptors_get_limit(void);
// Whether `newest_fd`, the last descriptor opened, is above a quarter of the limit, so that no more should stay open.
bool is_near_descriptor_limit(int newest_fd);

// Opens a regular file for reading, and never a FIFO or a device. Returns -1 with errno set otherwise.
int file_open_regular(const char *path, struct stat *status);
// Returns the number of bytes read. If that is fewer than `size`, errno is the cause, or 0 at the end of the file.
size_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset);
size_t file_read(int fd, void *buffer, size_t size);
// False with errno set.
bool file_write(int fd, const void *bytes, size_t size);
// Copies from the current position of `source_fd` to its end.
[[nodiscard]] struct error *file_copy(int source_fd, const char *source_name, int destination_fd,
                                      const char *destination_name);
// Reads a whole regular file of at most `limit` bytes.
[[nodiscard]] struct error *file_load(const char *path, size_t limit, struct strbuf *content);
// The lines of a file that a person wrote, without blank ones, line ends, outer spaces or a byte-order mark.
[[nodiscard]] struct error *file_load_lines(const char *path, struct arena *arena, string_list *lines);
// The value that the rest of such a line holds: without its quotes, or up to a "#" that follows a blank.
const char *parse_line_value(struct arena *arena, const char *remainder);
// A list of paths, one a line, each of which is an existing file's literal name or else such a value. A line may be a
// comment.
[[nodiscard]] struct error *file_load_paths(const char *path, struct arena *arena, string_list *paths);
// An error for a path such as \\server\share that does not exist. `path` may be nullptr.
[[nodiscard]] struct error *file_reject_network_name(const char *path);

bool file_exists(const char *path);
// Whether both paths lead to one file, by links of either kind. It is quickest where `b` does not exist.
bool file_is_same(const char *a, const char *b);
bool file_is_directory(const char *path);
int64_t file_get_mtime_ns(const struct stat *status);
int64_t file_get_ctime_ns(const struct stat *status);
// 0 where the file system does not keep it.
int64_t file_get_birth_time_ns(int fd);

// The names in a directory, in version order, without "." and "..".
[[nodiscard]] struct error *directory_list(const char *path, struct arena *arena, string_list *names);
// Creates a directory and its missing parents.
[[nodiscard]] struct error *directory_create(const char *path);

// The directory for temporary files: `requested_directory` if given, else $TMPDIR, else /tmp.
const char *get_temp_directory(const char *requested_directory);
// Creates a private file in `directory`. It has no name, so that nothing can leave it behind.
[[nodiscard]] struct error *temp_file_create(const char *directory, int *fd);
// The same, for a library that opens files only by name: `open_path` is called while the file still has one.
typedef void path_opener(void *context, const char *path);
[[nodiscard]] struct error *temp_file_create_and_open(const char *directory, int *fd, path_opener *open_path,
                                                      void *context);
