#include "base/os/file.h"

#include "base/os/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int COPY_BUFFER_SIZE = 1 << 20;
constexpr int LINES_FILE_LIMIT = 256 << 20;

void descriptor_cleanup(const int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved_errno;
}

void descriptors_raise_limit(void)
{
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

size_t descriptors_get_limit(void)
{
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    return MIN(limit.rlim_cur, INT_MAX);
}

// The kernel allocates the lowest free descriptor.
bool is_near_descriptor_limit(int newest_fd)
{
    return (size_t)newest_fd >= descriptors_get_limit() / 4;
}

int file_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status))
        return -1;
    if (!S_ISREG(status->st_mode)) {
        errno = S_ISDIR(status->st_mode) ? EISDIR : EMEDIUMTYPE;
        return -1;
    }
    // Not blocking, in case the name has become a FIFO since.
    return (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

static size_t read_fully(int fd, char *buffer, size_t size, const uint64_t *offset)
{
    size_t transferred_size = 0;
    while (transferred_size < size) {
        errno = 0;
        ssize_t read_size =
            offset ? pread(fd, buffer + transferred_size, size - transferred_size, (off_t)(*offset + transferred_size))
                   : read(fd, buffer + transferred_size, size - transferred_size);
        if (read_size > 0)
            transferred_size += (size_t)read_size;
        else if (errno != EINTR)
            break;
    }
    return transferred_size;
}

size_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return read_fully(fd, buffer, size, &offset);
}

size_t file_read(int fd, void *buffer, size_t size)
{
    return read_fully(fd, buffer, size, nullptr);
}

bool file_write(int fd, const void *bytes, size_t size)
{
    for (size_t transferred_size = 0; transferred_size < size;) {
        ssize_t written_size =
            TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + transferred_size, size - transferred_size));
        if (written_size < 0)
            return false;
        transferred_size += (size_t)written_size;
    }
    return true;
}

struct error *file_copy(int source_fd, const char *source_name, int destination_fd, const char *destination_name)
{
    SCOPED(memory) char *buffer = memory_resize(nullptr, COPY_BUFFER_SIZE, 1);
    for (size_t size = COPY_BUFFER_SIZE; size == COPY_BUFFER_SIZE;) {
        size = file_read(source_fd, buffer, COPY_BUFFER_SIZE);
        if (size < COPY_BUFFER_SIZE && errno)
            return error_new_errno("cannot read %s", source_name);
        if (!file_write(destination_fd, buffer, size))
            return error_new_errno("cannot write %s", destination_name);
    }
    return nullptr;
}

// Does not ask for the size, which pipes and files under /proc do not know.
[[nodiscard]] static struct error *read_to_end(int fd, const char *path, size_t limit, struct strbuf *content)
{
    for (size_t size = COPY_BUFFER_SIZE; size == COPY_BUFFER_SIZE;) {
        size = file_read(fd, strbuf_reserve(content, COPY_BUFFER_SIZE), COPY_BUFFER_SIZE);
        strbuf_resize(content, content->length + size);
        if (size < COPY_BUFFER_SIZE && errno)
            return error_new_errno("cannot read %s", path);
        if (content->length > limit)
            return error_new("%s is larger than the limit of %zu MiB", path, limit >> 20);
    }
    return nullptr;
}

struct error *file_load(const char *path, size_t limit, struct strbuf *content)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    return fd < 0 ? error_new_errno("cannot open %s", path) : read_to_end(fd, path, limit, content);
}

struct error *file_load_lines(const char *path, struct arena *arena, string_list *lines)
{
    SCOPED_STRBUF(content);
    SCOPED(descriptor) int fd = string_equals(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_new_errno("cannot open %s", path);
    TRY(read_to_end(fd, path, LINES_FILE_LIMIT, &content));
    const char *line = strbuf_get_string(&content);
    if (strlen(line) != content.length)
        return error_new("%s holds zero bytes, as UTF-16 does; save it as UTF-8", path);
    if (string_starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    while (*(line += strspn(line, " \t\r\n"))) {
        size_t length = strcspn(line, "\r\n");
        while (line[length - 1] == ' ' || line[length - 1] == '\t')
            length--;
        ARRAY_PUSH(lines, arena_copy(arena, line, length));
        line += length;
    }
    return nullptr;
}

static bool is_comment_or_end(const char *remainder)
{
    size_t blank_count = strspn(remainder, " \t");
    return !*remainder || (blank_count && remainder[blank_count] == '#');
}

const char *parse_line_value(struct arena *arena, const char *remainder)
{
    if (*remainder == '"' || *remainder == '\'')
        for (const char *closing_quote = remainder; (closing_quote = strchr(closing_quote + 1, *remainder));)
            if (is_comment_or_end(closing_quote + 1))
                return arena_copy(arena, remainder + 1, (size_t)(closing_quote - remainder - 1));
    size_t length = 0;
    while (!is_comment_or_end(remainder + length))
        length += MAX(strspn(remainder + length, " \t"), 1);
    return arena_copy(arena, remainder, length);
}

struct error *file_load_paths(const char *path, struct arena *arena, string_list *paths)
{
    SCOPED(array) string_list lines = {};
    TRY(file_load_lines(path, arena, &lines));
    ARRAY_EACH(line, &lines)
        if (file_exists(*line) || **line != '#')
            ARRAY_PUSH(paths, file_exists(*line) ? *line : parse_line_value(arena, *line));
    return nullptr;
}

struct error *file_reject_network_name(const char *path)
{
    // A shell leaves one backslash of the two unless they are quoted.
    if (!path || !(*path == '\\' || string_starts_with(path, "smb://")) || file_exists(path))
        return nullptr;
    return error_new("%s names a Windows share, which Linux cannot open by that name; mount it first, as in 'mount -t "
                     "cifs //server/share /mnt/share', and use the path under the mount",
                     path);
}

bool file_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0;
}

bool file_is_same(const char *a, const char *b)
{
    struct stat first, second;
    if (stat(b, &second) || stat(a, &first))
        return false;
    // Some shares make up their inode numbers, so neither equal nor unequal ones decide alone.
    if (first.st_dev == second.st_dev && first.st_ino == second.st_ino && first.st_size == second.st_size &&
        file_get_mtime_ns(&first) == file_get_mtime_ns(&second))
        return true;
    SCOPED(memory) char *real_a = realpath(a, nullptr);
    SCOPED(memory) char *real_b = realpath(b, nullptr);
    return real_a && real_b && string_equals(real_a, real_b);
}

bool file_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int64_t convert_to_nanoseconds(int64_t seconds, int64_t fraction)
{
    return seconds < 0 || seconds >= INT64_MAX / NANOSECONDS_PER_SECOND ? 0
                                                                        : seconds * NANOSECONDS_PER_SECOND + fraction;
}

int64_t file_get_mtime_ns(const struct stat *status)
{
    return convert_to_nanoseconds(status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

int64_t file_get_ctime_ns(const struct stat *status)
{
    return convert_to_nanoseconds(status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

int64_t file_get_birth_time_ns(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
        return 0;
    return convert_to_nanoseconds(status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

struct error *directory_list(const char *path, struct arena *arena, string_list *names)
{
    struct dirent **entries;
    int count = scandir(path, &entries, nullptr, versionsort);
    if (count < 0)
        return error_new_errno("cannot list %s", path);
    for (int i = 0; i < count; i++) {
        if (!string_equals(entries[i]->d_name, ".") && !string_equals(entries[i]->d_name, ".."))
            ARRAY_PUSH(names, arena_copy_string(arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return nullptr;
}

struct error *directory_create(const char *path)
{
    if (file_is_directory(path))
        return nullptr;
    SCOPED(memory) char *parent_path = string_copy(path);
    for (char *slash = strchr(parent_path + (*parent_path == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent_path, 0777); // If this matters, the last one fails too.
        *slash = '/';
    }
    if (mkdir(path, 0777) && !(errno == EEXIST && file_is_directory(path)))
        return error_new_errno("cannot create the directory %s", path);
    return nullptr;
}

const char *get_temp_directory(const char *requested_directory)
{
    const char *directory = requested_directory ? requested_directory : getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

struct error *temp_file_create_and_open(const char *directory, int *fd, path_opener *open_path, void *context)
{
    SCOPED(memory) char *name = path_join(directory, "afterprof-XXXXXX");
    // A signal between mkostemp and unlink would leave the file behind.
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
    if ((*fd = mkostemp(name, O_CLOEXEC)) >= 0) {
        if (open_path)
            open_path(context, name);
        unlink(name);
    }
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    if (*fd < 0)
        return error_new_errno("cannot create a scratch file in %s (choose another directory with -temp-dir)",
                               directory);
    return nullptr;
}

struct error *temp_file_create(const char *directory, int *fd)
{
    return temp_file_create_and_open(directory, fd, nullptr, nullptr);
}
