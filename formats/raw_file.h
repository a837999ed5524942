// The bytes of one input file, readable at any offset and from several threads. Pipes, files on a network share and
// files that the user compressed are first spooled to local scratch. The size is fixed on opening, so a file that
// is still growing is read up to that size. A recording may have more files than RLIMIT_NOFILE allows.
#pragma once

#include "formats/recording.h"

#include <stdatomic.h>

struct byte_range {
    uint64_t start, end;
};

struct raw_file {
    const char *path;
    uint64_t size;
    // Decompression failed. Corruption that a decompressor detects late can affect all output after its first byte.
    bool may_be_corrupt;
    ARRAY(struct byte_range) duplicate_ranges; // Sorted ranges whose records also occur elsewhere in the file.
    atomic_uint_fast64_t unreadable_byte_count;
    atomic_int read_errno;

    struct backing_file *file;
    uint64_t base_offset; // The offset of the raw file in `file`.
};

// "-" is standard input. Adds the file's size, dates and fingerprint to `recording`, which must outlive the raw file.
[[nodiscard]] struct error *raw_file_open(const char *path, const char *temp_dir, struct recording *recording,
                                          struct raw_file **out);
// The same, but if both are spooled they share one scratch file. `previous_file` is the raw file opened last, or
// nullptr.
[[nodiscard]] struct error *raw_file_open_with_shared_spool(const struct raw_file *previous_file, const char *path,
                                                            const char *temp_dir, struct recording *recording,
                                                            struct raw_file **out);
// Opens a suffix of a raw file, from `offset` on, as the only file of `recording`. Either may be destroyed first.
struct raw_file *raw_file_open_suffix(const struct raw_file *parent_file, uint64_t offset, struct recording *recording);
// An empty scratch file, to be filled by raw_file_append.
[[nodiscard]] struct error *raw_file_create_spool(const char *name, const char *temp_dir, struct raw_file **out);
// Both return false with errno set on failure. Appended bytes can be read only after raw_file_flush.
bool raw_file_append(void *raw_file, const uint8_t *bytes, size_t size);
bool raw_file_flush(struct raw_file *spool);
// Fills all of `buffer`. Unreadable bytes are zero-filled, which readers treat like any other corruption.
void raw_file_read(struct raw_file *raw_file, void *buffer, size_t size, uint64_t offset);
// Replaces `content` with the range, clamped to the size of the file.
void raw_file_load_range(struct raw_file *raw_file, uint64_t offset, uint64_t size, struct strbuf *content);
// Adds a diagnostic if any read failed.
void raw_file_add_diagnostics(struct raw_file *raw_file, struct recording *recording);
void raw_file_destroy(struct raw_file *raw_file);
DEFINE_SCOPED(raw_file)

// The first bytes of a regular file, or of the file inside it if it is compressed.
[[nodiscard]] struct error *raw_file_read_prefix(const char *path, size_t size, struct strbuf *file_prefix);
