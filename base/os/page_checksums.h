// Checksums for the pages of a finished SQLite database. They are stored in the reserved bytes at the end of each
// page, which SQLite ignores, so any SQLite client can still read the file. schema/README.md has the layout.
#pragma once

#include "base/error.h"

constexpr int DATABASE_HEADER_SIZE = 100;
// The number of reserved bytes per page that a database must be created with.
constexpr int PAGE_TRAILER_SIZE = 16;

// Reads a database file and verifies each page that a read touches. Zero it and set `fd`. Not thread-safe.
struct page_reader {
    int fd;                       // Not owned.
    uint32_t page_size;           // 0 until the header has been read.
    uint64_t file_id;             // From the trailer of page 1.
    uint8_t *page_buffer;         // For reads that are not exactly one page.
    uint64_t corrupt_page_number; // From 1. 0 until a read returns PAGE_CORRUPT.
};

enum page_status { PAGE_VALID, PAGE_CORRUPT, PAGE_READ_FAILED };

// Whether `header`, which has DATABASE_HEADER_SIZE bytes, declares PAGE_TRAILER_SIZE reserved bytes per page.
bool database_header_has_trailers(const uint8_t *header);
// Writes the trailer of every page in place. No SQLite connection may write to the file afterwards.
[[nodiscard]] struct error *page_checksums_write(int fd, const char *name);
// Verifies every page of the file.
[[nodiscard]] struct error *page_checksums_verify(int fd, const char *path);
MAKES_ERROR struct error *page_checksums_make_error(const char *path, uint64_t corrupt_page_number);

// A page that is missing or truncated is corrupt. PAGE_READ_FAILED leaves the cause in errno.
enum page_status page_reader_read(struct page_reader *reader, void *buffer, size_t size, uint64_t offset);
void page_reader_release(struct page_reader *reader);
