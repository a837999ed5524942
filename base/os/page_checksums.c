#include "base/os/page_checksums.h"

#include "base/id_table.h"
#include "base/os/file.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

constexpr int PAGE_SIZE_OFFSET = 16;
constexpr int RESERVED_SIZE_OFFSET = 20;
constexpr uint32_t MIN_PAGE_SIZE = 512;
constexpr uint32_t MAX_PAGE_SIZE = 65536;

// Both members are little-endian.
struct page_trailer {
    uint64_t file_id, checksum;
};

static_assert(sizeof(struct page_trailer) == PAGE_TRAILER_SIZE);

bool database_header_has_trailers(const uint8_t *header)
{
    return header[RESERVED_SIZE_OFFSET] == PAGE_TRAILER_SIZE;
}

// Returns 0 if the header is unreadable, has an invalid page size, or declares no trailers.
static uint32_t read_page_size(int fd)
{
    uint8_t header[DATABASE_HEADER_SIZE];
    if (file_read_at(fd, header, sizeof header, 0) != sizeof header || !database_header_has_trailers(header))
        return 0;
    uint32_t size = (uint32_t)header[PAGE_SIZE_OFFSET] << 8 | header[PAGE_SIZE_OFFSET + 1];
    size = size == 1 ? MAX_PAGE_SIZE : size;
    return size >= MIN_PAGE_SIZE && !(size & (size - 1)) ? size : 0;
}

static uint64_t hash_page(const uint8_t *page, uint32_t page_size)
{
    return hash128_compute(page, page_size - PAGE_TRAILER_SIZE).low;
}

// The page number detects a page at the wrong offset, and `file_id` a page of another database, such as a stale page
// of the file that this one overwrote.
static struct page_trailer make_trailer(uint64_t page_hash, uint64_t page_number, uint64_t file_id)
{
    return (struct page_trailer){htole64(file_id), htole64(page_hash + page_number + file_id)};
}

struct error *page_checksums_write(int fd, const char *name)
{
    uint32_t page_size = read_page_size(fd);
    if (!page_size)
        return error_new("cannot write checksums to %s: its header does not reserve %d bytes per page", name,
                         PAGE_TRAILER_SIZE);
    SCOPED(memory) uint8_t *page = NEW_ARRAY(uint8_t, page_size);
    SCOPED(array) ARRAY(uint64_t) hashes = {};
    while (file_read_at(fd, page, page_size, hashes.count * page_size) == page_size)
        ARRAY_PUSH(&hashes, htole64(hash_page(page, page_size)));
    if (errno)
        return error_new_errno("cannot read %s", name);
    uint64_t file_id = hash128_compute(hashes.items, hashes.count * sizeof *hashes.items).low;
    for (uint64_t number = 1; number <= hashes.count; number++) {
        struct page_trailer trailer = make_trailer(le64toh(hashes.items[number - 1]), number, file_id);
        off_t offset = (off_t)(number * page_size - sizeof trailer);
        if (TEMP_FAILURE_RETRY(pwrite(fd, &trailer, sizeof trailer, offset)) != sizeof trailer)
            return error_new_errno("cannot write %s", name);
    }
    return nullptr;
}

// Reads the page size and the file id. They are verified with page 1, which SQLite reads first.
static enum page_status read_file_parameters(struct page_reader *reader)
{
    errno = 0;
    uint32_t page_size = read_page_size(reader->fd);
    struct page_trailer trailer;
    if (!page_size || file_read_at(reader->fd, &trailer, sizeof trailer, page_size - sizeof trailer) != sizeof trailer)
        return errno ? PAGE_READ_FAILED : PAGE_CORRUPT;
    reader->page_size = page_size;
    reader->file_id = le64toh(trailer.file_id);
    reader->page_buffer = NEW_ARRAY(uint8_t, page_size);
    return PAGE_VALID;
}

static enum page_status read_page(const struct page_reader *reader, uint8_t *page, uint64_t number)
{
    uint32_t size = reader->page_size;
    if (file_read_at(reader->fd, page, size, (number - 1) * size) != size)
        return errno ? PAGE_READ_FAILED : PAGE_CORRUPT;
    struct page_trailer expected = make_trailer(hash_page(page, size), number, reader->file_id);
    return memcmp(page + size - sizeof expected, &expected, sizeof expected) == 0 ? PAGE_VALID : PAGE_CORRUPT;
}

enum page_status page_reader_read(struct page_reader *reader, void *buffer, size_t size, uint64_t offset)
{
    enum page_status status = reader->page_size ? PAGE_VALID : read_file_parameters(reader);
    uint64_t number = 1;
    for (size_t copied_size = 0; status == PAGE_VALID && copied_size < size;) {
        uint8_t *destination = (uint8_t *)buffer + copied_size;
        size_t start = (offset + copied_size) % reader->page_size;
        size_t length = MIN(size - copied_size, reader->page_size - start);
        bool is_full_page = length == reader->page_size;
        number = (offset + copied_size) / reader->page_size + 1;
        status = read_page(reader, is_full_page ? destination : reader->page_buffer, number);
        if (!is_full_page)
            memcpy(destination, reader->page_buffer + start, length);
        copied_size += length;
    }
    if (status == PAGE_CORRUPT)
        reader->corrupt_page_number = number;
    return status;
}

struct error *page_checksums_make_error(const char *path, uint64_t corrupt_page_number)
{
    return error_new("%s is damaged or was modified: the checksum of page %" PRIu64
                     " does not match; restore the file, or finalize the recording again",
                     path, corrupt_page_number);
}

struct error *page_checksums_verify(int fd, const char *path)
{
    SCOPED_VALUE(page_reader) struct page_reader reader = {.fd = fd};
    struct stat file_status;
    if (fstat(fd, &file_status))
        return error_new_errno("cannot read %s", path);
    uint64_t number = 0;
    enum page_status status = read_file_parameters(&reader);
    while (status == PAGE_VALID && number * reader.page_size < (uint64_t)file_status.st_size)
        status = read_page(&reader, reader.page_buffer, ++number);
    if (status == PAGE_READ_FAILED)
        return error_new_errno("cannot read %s", path);
    return status == PAGE_CORRUPT ? page_checksums_make_error(path, MAX(number, 1)) : nullptr;
}

void page_reader_release(struct page_reader *reader)
{
    free(reader->page_buffer);
}
