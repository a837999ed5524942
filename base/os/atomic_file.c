#include "base/os/atomic_file.h"

#include "base/os/file.h"
#include "base/os/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

// A writer on another host cannot be probed with kill(), so its file is stale after this age.
constexpr int STALE_AFTER_SECONDS = 3600;
#define TEMP_FILE_PREFIX ".afterprof-partial."

// Global because a signal handler takes no argument.
static _Atomic(const char *) current_temp_path;

static char *make_host_prefix(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return string_format(TEMP_FILE_PREFIX "%s.", path_get_basename(host));
}

struct error *atomic_file_open(struct atomic_file *atomic_file, const char *path, mode_t mode)
{
    SCOPED(memory) char *directory = path_get_directory(path);
    SCOPED(memory) char *prefix = make_host_prefix();
    *atomic_file = (struct atomic_file){string_copy(path), string_format("%s/%s%d", directory, prefix, getpid()), -1};
    current_temp_path = atomic_file->temp_path;
    unlink(atomic_file->temp_path); // A dead process with our id may have left one.
    atomic_file->fd =
        (int)TEMP_FAILURE_RETRY(open(atomic_file->temp_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return atomic_file->fd < 0 ? error_new_errno("cannot write %s", path) : nullptr;
}

// A new file's group and ACL are known only once it exists. If they call for a narrower mode, the file is created
// again: chmod would not revoke a descriptor that another user opened meanwhile.
struct error *atomic_file_open_restricted(struct atomic_file *atomic_file, const char *path, struct file_access access)
{
    TRY(atomic_file_open(atomic_file, path, file_access_get_mode(access)));
    mode_t mode = file_access_get_mode_for_path(access, atomic_file->temp_path);
    if (mode == file_access_get_mode(access))
        return nullptr;
    atomic_file_release(atomic_file);
    return atomic_file_open(atomic_file, path, mode);
}

struct error *atomic_file_copy_from(struct atomic_file *atomic_file, int source, const char *source_name)
{
    if (lseek(source, 0, SEEK_SET))
        return error_new_errno("cannot read %s", source_name);
    return file_copy(source, source_name, atomic_file->fd, atomic_file->path);
}

static bool is_unsupported(int cause)
{
    return cause == EINVAL || cause == ENOSYS || cause == ENOTSUP;
}

// NFS has no such rename but has links, and some shares have neither. Only there can two writers still both succeed.
static int rename_if_absent(const char *source, const char *destination)
{
    int result = renameat2(AT_FDCWD, source, AT_FDCWD, destination, RENAME_NOREPLACE);
    if (!result || !is_unsupported(errno))
        return result;
    if (link(source, destination) == 0)
        return 0;
    if (!file_exists(destination))
        return rename(source, destination);
    errno = EEXIST;
    return -1;
}

struct error *atomic_file_commit(struct atomic_file *atomic_file, enum replace_mode mode)
{
    // Some shares have no fsync; they report a failed write on close.
    if (TEMP_FAILURE_RETRY(fsync(atomic_file->fd)) && !is_unsupported(errno))
        return error_new_errno("cannot write %s", atomic_file->path);
    int fd = atomic_file->fd;
    atomic_file->fd = -1;
    if (close(fd))
        return error_new_errno("cannot write %s", atomic_file->path);
    if ((mode == REPLACE_ANY ? rename : rename_if_absent)(atomic_file->temp_path, atomic_file->path))
        return error_new_errno("cannot replace %s", atomic_file->path);
    return nullptr;
}

void atomic_file_release(struct atomic_file *atomic_file)
{
    if (!atomic_file->temp_path)
        return;
    descriptor_cleanup(&atomic_file->fd);
    unlink(atomic_file->temp_path);
    current_temp_path = nullptr;
    memory_cleanup(&atomic_file->temp_path);
    memory_cleanup(&atomic_file->path);
}

struct error *file_replace(const char *path, int source, const char *source_name, struct file_access access)
{
    SCOPED_VALUE(atomic_file) struct atomic_file atomic_file = {};
    TRY(atomic_file_open_restricted(&atomic_file, path, access));
    TRY(atomic_file_copy_from(&atomic_file, source, source_name));
    return atomic_file_commit(&atomic_file, REPLACE_ANY);
}

void remove_stale_temp_files(const char *directory)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) string_list names = {};
    SCOPED(memory) char *prefix = make_host_prefix();
    error_destroy(directory_list(directory, &arena, &names));
    ARRAY_EACH(name, &names) {
        if (!string_starts_with(*name, TEMP_FILE_PREFIX))
            continue;
        SCOPED(memory) char *path = path_join(directory, *name);
        struct stat status;
        uint32_t pid;
        bool is_writer_dead = path_parse_number_suffix(*name, prefix, &pid) && kill((pid_t)pid, 0) && errno == ESRCH;
        if (is_writer_dead || (stat(path, &status) == 0 && status.st_mtime < time(nullptr) - STALE_AFTER_SECONDS))
            unlink(path);
    }
}

static void handle_termination_signal(int signal_number)
{
    const char *temp_path = current_temp_path;
    if (temp_path)
        unlink(temp_path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

void install_temp_file_signal_handlers(void)
{
    static const int signal_numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signal_numbers); i++)
        if (signal(signal_numbers[i], handle_termination_signal) == SIG_IGN)
            signal(signal_numbers[i], SIG_IGN); // As nohup asked.
}
