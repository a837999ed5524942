#include "reporter/output/output.h"

#include "base/os/destination.h"
#include "base/os/file.h"
#include "reporter/output/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

constexpr int FLUSH_SIZE = 1 << 18;
constexpr int DEFAULT_WIDTH = 80;

struct output output_create(const struct output_options *options)
{
    struct output output = {.path = options->path, .fd = options->path ? -1 : STDOUT_FILENO, .width = options->width};
    struct winsize window = {};
    if (options->path || !isatty(STDOUT_FILENO))
        return output;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    if (!output.width)
        output.width = window.ws_col ? window.ws_col : DEFAULT_WIDTH;
    if (options->is_for_terminal && !options->has_no_pager)
        output.page_height = window.ws_row;
    return output;
}

static int open_without_replacement(const char *path, int flags)
{
    return (int)TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
}

// A regular file is replaced atomically, following symlinks and preserving its mode. Pipes and devices are written
// directly.
static int open_output(struct output *output)
{
    if (destination_is_stream(output->path))
        return destination_open_stream(output->path);
    struct stat status = {.st_mode = S_IFREG | 0666};
    SCOPED(memory) char *target = realpath(output->path, nullptr);
    bool exists = lstat(target ? target : output->path, &status) == 0;
    if (S_ISLNK(status.st_mode)) // A dangling symlink.
        return open_without_replacement(output->path, O_APPEND);
    if (exists && access(output->path, W_OK))
        return -1;
    install_temp_file_signal_handlers();
    SCOPED(error)
    struct error *err = atomic_file_open(&output->atomic_file, target ? target : output->path, status.st_mode & 0777);
    if (!err && exists)
        fchmod(output->atomic_file.fd, status.st_mode & 0777);
    if (!err)
        return output->atomic_file.fd;
    atomic_file_release(&output->atomic_file);
    errno = err->cause;
    // The file can be writable although its directory is not.
    return exists && err->cause == EACCES ? open_without_replacement(output->path, O_TRUNC) : -1;
}

// Decided at the first write, when the buffer contains either the entire output or many screens of it.
static void start_pager_if_needed(struct output *output)
{
    size_t line_count = 0;
    for (const char *position = strbuf_get_string(&output->text);
         output->page_height && (position = strchr(position, '\n')); position++)
        line_count++;
    int fd = output->page_height && line_count >= output->page_height ? pager_start(&output->pager) : -1;
    output->fd = fd >= 0 ? fd : output->fd;
    output->page_height = 0;
}

static void write_buffer(struct output *output)
{
    start_pager_if_needed(output);
    if (output->fd < 0 && !output->error_number)
        output->fd = open_output(output);
    if (!output->error_number && (output->fd < 0 || !file_write(output->fd, output->text.bytes, output->text.length)))
        output->error_number = errno;
    strbuf_resize(&output->text, 0);
}

bool output_flush(struct output *output)
{
    if (output->text.length >= FLUSH_SIZE && !output->is_memory_only)
        write_buffer(output);
    return !output->error_number;
}

struct error *output_close(struct output *output)
{
    write_buffer(output);
    if (output->atomic_file.temp_path && !output->error_number)
        return atomic_file_commit(&output->atomic_file, REPLACE_ANY);
    // A network file system may report a write error only at close.
    if (output->fd >= 0 && !output->atomic_file.temp_path && close(output->fd) && !output->error_number)
        output->error_number = errno;
    output->fd = -1;
    errno = output->error_number;
    return errno && errno != EPIPE ? error_new_errno("cannot write %s", output->path ? output->path : "standard output")
                                   : nullptr;
}

void output_release(struct output *output)
{
    if (output->pager) {
        descriptor_cleanup(&output->fd);
        pager_wait(output->pager);
    }
    atomic_file_release(&output->atomic_file);
    strbuf_release(&output->text);
}
