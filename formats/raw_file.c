#include "formats/raw_file.h"

#include "base/compression/decompress.h"
#include "base/os/file.h"
#include "base/os/write_behind.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/statfs.h>
#include <unistd.h>

constexpr int BLOCK_SIZE = 4096;
constexpr int SPOOL_BLOCK_SIZE = 4 << 20;
constexpr int REOPEN_LIMIT = 3;
constexpr int FINGERPRINT_BLOCK_SIZE = 64 << 10;
constexpr int FAILURES_PER_STEP_SIZE = 16;

// A reference-counted file that stores one or more raw files.
struct backing_file {
    char *path; // nullptr for a scratch file.
    int fd;     // Negative if the process is near RLIMIT_NOFILE; each read then opens the file.
    uint64_t size, inode;
    int64_t created_ns, modified_ns;
    size_t raw_file_count;
    struct write_behind appender;
};

static struct raw_file *raw_file_create_view(struct backing_file *file, const char *name, uint64_t base_offset)
{
    struct raw_file *raw_file = NEW(struct raw_file);
    *raw_file =
        (struct raw_file){.path = name, .size = file->size - base_offset, .file = file, .base_offset = base_offset};
    file->raw_file_count++;
    return raw_file;
}

// Takes ownership of `fd`.
static struct raw_file *raw_file_create_from_fd(const char *path, const char *name, int fd, const struct stat *status)
{
    struct backing_file *file = NEW(struct backing_file);
    *file = (struct backing_file){.path = string_copy(path), .fd = fd, .inode = status->st_ino};
    file->size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    return raw_file_create_view(file, name, 0);
}

static int reopen_file(const struct backing_file *file)
{
    struct stat status;
    int fd = file_open_regular(file->path, &status);
    if (fd < 0 || status.st_ino == file->inode || (uint64_t)status.st_size == file->size)
        return fd;
    // The path now refers to a file with another inode and size, whose bytes must not be mixed with these.
    close(fd);
    errno = ESTALE;
    return -1;
}

static size_t read_file(const struct backing_file *file, uint8_t *buffer, size_t size, uint64_t offset)
{
    static pthread_mutex_t spare_descriptor_mutex = PTHREAD_MUTEX_INITIALIZER;
    if (file->fd >= 0)
        return file_read_at(file->fd, buffer, size, offset);
    pthread_mutex_lock(&spare_descriptor_mutex);
    int fd = reopen_file(file);
    size_t bytes_read = fd < 0 ? 0 : file_read_at(fd, buffer, size, offset);
    descriptor_cleanup(&fd);
    pthread_mutex_unlock(&spare_descriptor_mutex);
    return bytes_read;
}

static bool renew_descriptor(const struct backing_file *file)
{
    SCOPED(descriptor) int fd = file->path ? reopen_file(file) : -1;
    return fd >= 0 && (file->fd < 0 || dup3(fd, file->fd, O_CLOEXEC) >= 0);
}

// Retries after ESTALE. Returns the number of bytes read; errno has the cause if that is less than `size`.
static size_t read_with_retry(struct raw_file *raw_file, uint8_t *buffer, size_t size, uint64_t offset)
{
    size_t bytes_read = 0;
    for (int attempt = 0;; attempt++) {
        bytes_read += read_file(raw_file->file, buffer + bytes_read, size - bytes_read,
                                raw_file->base_offset + offset + bytes_read);
        int saved_errno = errno;
        if (bytes_read == size || saved_errno != ESTALE || attempt == REOPEN_LIMIT ||
            !renew_descriptor(raw_file->file)) {
            errno = saved_errno;
            return bytes_read;
        }
    }
}

void raw_file_read(struct raw_file *raw_file, void *buffer, size_t size, uint64_t offset)
{
    uint8_t *bytes = buffer;
    size_t bytes_read = read_with_retry(raw_file, bytes, size, offset);
    // One bad block fails a large read, so retry by blocks. The step doubles every FAILURES_PER_STEP_SIZE consecutive
    // failures.
    for (size_t failure_count = 0; bytes_read < size;) {
        size_t step_size = (size_t)BLOCK_SIZE << MIN(failure_count / FAILURES_PER_STEP_SIZE, 8);
        size_t requested_size = MIN(size - bytes_read, step_size - (offset + bytes_read) % step_size);
        size_t received_size = read_with_retry(raw_file, bytes + bytes_read, requested_size, offset + bytes_read);
        failure_count = received_size < requested_size ? failure_count + 1 : 0;
        if (received_size < requested_size) {
            raw_file->read_errno = errno ? errno : ENODATA;
            raw_file->unreadable_byte_count += requested_size - received_size;
            memset(bytes + bytes_read + received_size, 0, requested_size - received_size);
        }
        bytes_read += requested_size;
    }
}

void raw_file_load_range(struct raw_file *raw_file, uint64_t offset, uint64_t size, struct strbuf *content)
{
    size = offset < raw_file->size ? MIN(size, raw_file->size - offset) : 0;
    strbuf_resize(content, 0);
    raw_file_read(raw_file, strbuf_reserve(content, size), size, offset);
    strbuf_resize(content, size);
}

void raw_file_add_diagnostics(struct raw_file *raw_file, struct recording *recording)
{
    if (raw_file->unreadable_byte_count)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_READ_ERROR, raw_file->path, 1,
                        "Part of the file could not be read: %s", strerror(raw_file->read_errno));
    raw_file->unreadable_byte_count = 0;
}

struct error *raw_file_create_spool(const char *name, const char *temp_dir, struct raw_file **out)
{
    int fd;
    TRY(temp_file_create(temp_dir, &fd));
    struct backing_file *file = NEW(struct backing_file);
    file->fd = file->appender.fd = fd;
    *out = raw_file_create_view(file, name, 0);
    return nullptr;
}

bool raw_file_append(void *raw_file, const uint8_t *bytes, size_t size)
{
    struct raw_file *spool = raw_file;
    spool->size += size;
    spool->file->size += size;
    return write_behind_append(&spool->file->appender, bytes, size);
}

bool raw_file_flush(struct raw_file *spool)
{
    return write_behind_flush(&spool->file->appender);
}

static bool should_spool_remote_file(const struct raw_file *raw_file, const char *temp_dir)
{
    static const uint32_t remote_types[] = {NFS_SUPER_MAGIC, 0xff534d42 /* CIFS */, 0xfe534d42 /* SMB2 */,
                                            0x65735546 /* FUSE */, V9FS_MAGIC};
    struct statfs source_filesystem, scratch_filesystem;
    if (fstatfs(raw_file->file->fd, &source_filesystem))
        return false;
    for (size_t i = 0; i < COUNT_OF(remote_types); i++)
        if ((uint32_t)source_filesystem.f_type == remote_types[i])
            return statfs(temp_dir, &scratch_filesystem) == 0 &&
                   scratch_filesystem.f_bavail * (uint64_t)scratch_filesystem.f_bsize / 2 > raw_file->size;
    return false;
}

static void read_next_block(struct raw_file *source, bool is_stream, uint64_t offset, struct strbuf *block)
{
    if (!is_stream) {
        raw_file_load_range(source, offset, SPOOL_BLOCK_SIZE, block);
        return;
    }
    strbuf_resize(block, 0);
    strbuf_resize(block, file_read(source->file->fd, strbuf_reserve(block, SPOOL_BLOCK_SIZE), SPOOL_BLOCK_SIZE));
    source->size += block->length;
    if (block->length < SPOOL_BLOCK_SIZE && errno) {
        source->read_errno = errno;
        source->unreadable_byte_count++;
    }
}

[[nodiscard]] static struct error *copy_to_spool(struct raw_file *source, bool is_stream, const char *temp_dir,
                                                 struct recording *recording, struct raw_file *spool)
{
    SCOPED(decompressor) struct decompressor *decompressor = nullptr;
    SCOPED_STRBUF(block);
    enum decompress_status status = DECOMPRESS_END;
    for (uint64_t offset = 0; (status == DECOMPRESS_MORE || status == DECOMPRESS_END) && offset % SPOOL_BLOCK_SIZE == 0;
         offset += block.length) {
        read_next_block(source, is_stream, offset, &block);
        if (!block.length)
            break;
        if (!offset && detect_compression(block.bytes, block.length))
            decompressor = decompressor_create(detect_compression(block.bytes, block.length), raw_file_append, spool);
        if (decompressor)
            status = decompressor_feed(decompressor, block.bytes, block.length);
        else if (!raw_file_append(spool, (uint8_t *)block.bytes, block.length))
            status = DECOMPRESS_STOPPED;
    }
    if (!raw_file_flush(spool))
        return error_new_errno("cannot spool %s to %s (choose another directory with -temp-dir)", source->path,
                               temp_dir);
    if (status == DECOMPRESS_TOO_LARGE)
        return error_new(
            "%s expands more than 2000 times, which is the limit for compressed input; decompress it first",
            source->path);
    spool->may_be_corrupt = status != DECOMPRESS_END;
    if (spool->may_be_corrupt)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_TRUNCATED, source->path, 1,
                        "The compressed file %s; the %" PRIu64 " bytes that it gave were read",
                        status == DECOMPRESS_MORE ? "ends early" : "is damaged", spool->size);
    raw_file_add_diagnostics(source, recording);
    return nullptr;
}

static void add_fingerprint(struct raw_file *raw_file, struct recording *recording)
{
    SCOPED_STRBUF(content);
    raw_file_load_range(raw_file, 0, FINGERPRINT_BLOCK_SIZE, &content);
    struct hash128 digests[4] = {
        recording->fingerprint, {raw_file->size, 0}, hash128_compute(content.bytes, content.length)};
    raw_file_load_range(raw_file, raw_file->size - MIN(raw_file->size, FINGERPRINT_BLOCK_SIZE), FINGERPRINT_BLOCK_SIZE,
                        &content);
    digests[3] = hash128_compute(content.bytes, content.length);
    recording->fingerprint = hash128_compute(digests, sizeof digests);
}

static void read_file_times(struct backing_file *file, int fd)
{
    struct stat status = {};
    fstat(fd, &status);
    file->created_ns = file_get_birth_time_ns(fd);
    file->modified_ns = file_get_mtime_ns(&status);
}

static void add_to_recording(struct raw_file *raw_file, struct recording *recording)
{
    const struct backing_file *file = raw_file->file;
    if (!recording->file_created_ns || file->created_ns < recording->file_created_ns)
        recording->file_created_ns = file->created_ns;
    recording->file_modified_ns = MAX(recording->file_modified_ns, file->modified_ns);
    recording->size += raw_file->size;
    add_fingerprint(raw_file, recording);
    strbuf_appendf(&recording->headers, "file %s: %" PRIu64 " bytes\n", raw_file->path, raw_file->size);
}

static bool needs_spool(struct raw_file *raw_file, const char *temp_dir)
{
    SCOPED_STRBUF(file_prefix);
    raw_file_load_range(raw_file, 0, BLOCK_SIZE, &file_prefix);
    return detect_compression(file_prefix.bytes, file_prefix.length) || should_spool_remote_file(raw_file, temp_dir);
}

struct error *raw_file_open_with_shared_spool(const struct raw_file *previous_file, const char *path,
                                              const char *temp_dir, struct recording *recording, struct raw_file **out)
{
    bool is_stdin = string_equals(path, "-");
    const char *name = string_pool_add(&recording->strings, is_stdin ? "standard input" : path);
    struct stat status = {};
    int fd = is_stdin ? dup(STDIN_FILENO) : (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return error_new_errno("cannot open %s", name);
    fstat(fd, &status);
    SCOPED(raw_file) struct raw_file *raw_file = raw_file_create_from_fd(path, name, fd, &status);
    if (S_ISDIR(status.st_mode) || S_ISCHR(status.st_mode))
        return error_new("%s is a %s, not a profile", name, S_ISDIR(status.st_mode) ? "directory" : "device");

    bool is_stream = !S_ISREG(status.st_mode);
    if (is_stream || needs_spool(raw_file, temp_dir)) {
        SCOPED(raw_file) struct raw_file *spool = nullptr;
        if (previous_file && !previous_file->file->path)
            spool = raw_file_create_view(previous_file->file, name, previous_file->file->size);
        else
            TRY(raw_file_create_spool(name, temp_dir, &spool));
        TRY(copy_to_spool(raw_file, is_stream, temp_dir, recording, spool));
        // A stream has no file times, so use the spool's, which was written during or after the recording.
        read_file_times(spool->file, is_stream ? spool->file->fd : fd);
        *out = TAKE(spool);
    } else {
        read_file_times(raw_file->file, fd);
        if (!is_stdin && is_near_descriptor_limit(fd)) {
            close(fd);
            raw_file->file->fd = -1;
        }
        *out = TAKE(raw_file);
    }
    add_to_recording(*out, recording);
    return nullptr;
}

struct error *raw_file_open(const char *path, const char *temp_dir, struct recording *recording, struct raw_file **out)
{
    return raw_file_open_with_shared_spool(nullptr, path, temp_dir, recording, out);
}

struct raw_file *raw_file_open_suffix(const struct raw_file *parent_file, uint64_t offset, struct recording *recording)
{
    struct raw_file *suffix_file =
        raw_file_create_view(parent_file->file, recording->name, parent_file->base_offset + offset);
    suffix_file->size = parent_file->size - offset;
    suffix_file->may_be_corrupt = parent_file->may_be_corrupt;
    add_to_recording(suffix_file, recording);
    return suffix_file;
}

void raw_file_destroy(struct raw_file *raw_file)
{
    if (!raw_file)
        return;
    if (--raw_file->file->raw_file_count == 0) {
        raw_file_flush(raw_file);
        descriptor_cleanup(&raw_file->file->fd);
        free(raw_file->file->path);
        free(raw_file->file);
    }
    free(raw_file->duplicate_ranges.items);
    free(raw_file);
}

struct error *raw_file_read_prefix(const char *path, size_t size, struct strbuf *file_prefix)
{
    // A zstd block has up to 128 KiB, and produces no output until it is complete.
    constexpr int COMPRESSED_PEEK_SIZE = 256 << 10;
    struct stat status;
    int fd = file_open_regular(path, &status);
    if (fd < 0)
        return error_new_errno("cannot open %s", path);
    SCOPED(raw_file) struct raw_file *raw_file = raw_file_create_from_fd(path, path, fd, &status);
    raw_file_load_range(raw_file, 0, size, file_prefix);
    if (detect_compression(file_prefix->bytes, file_prefix->length)) {
        SCOPED_STRBUF(compressed_data);
        raw_file_load_range(raw_file, 0, MAX(size, COMPRESSED_PEEK_SIZE), &compressed_data);
        strbuf_resize(file_prefix, 0);
        decompress_buffer(compressed_data.bytes, compressed_data.length, (struct bounded_strbuf){file_prefix, size});
    }
    return nullptr;
}
