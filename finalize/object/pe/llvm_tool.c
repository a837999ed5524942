#include "finalize/object/pe/llvm_tool.h"

#include "base/os/file.h"
#include "base/os/path.h"

#include <sys/mman.h>
#include <unistd.h>

// llvm-symbolizer has JSON output since version 13.
constexpr int OLDEST_VERSION = 13;
constexpr int NEWEST_VERSION = 40;

static bool is_executable_file(const char *path)
{
    return access(path, X_OK) == 0 && !file_is_directory(path);
}

static char *find_program_in_path(const char *name)
{
    const char *directories = getenv("PATH");
    for (const char *entry = directories ? directories : ""; *entry; entry += *entry == ':') {
        size_t length = strcspn(entry, ":");
        SCOPED(memory) char *path = string_format("%.*s/%s", (int)length, entry, name);
        if (length && is_executable_file(path))
            return TAKE(path);
        entry += length;
    }
    return nullptr;
}

// Debian's versioned packages install only suffixed names, such as llvm-symbolizer-14.
static char *find_any_version(const char *name)
{
    char *path = find_program_in_path(name);
    for (int version = NEWEST_VERSION; !path && version >= OLDEST_VERSION; version--) {
        SCOPED(memory) char *versioned_name = string_format("%s-%d", name, version);
        path = find_program_in_path(versioned_name);
    }
    return path;
}

// If PATH has only a symlink to llvm-symbolizer, the other tools are in the directory of its target.
static char *find_tool(const char *name)
{
    char *path = find_any_version(name);
    if (path)
        return path;
    SCOPED(memory) char *link_path = find_any_version(LLVM_SYMBOLIZER);
    SCOPED(memory) char *symbolizer_path = link_path ? realpath(link_path, nullptr) : nullptr;
    if (!symbolizer_path)
        return nullptr;
    SCOPED(memory) char *directory = path_get_directory(symbolizer_path);
    SCOPED(memory) char *sibling_path = path_join(directory, name);
    return is_executable_file(sibling_path) ? TAKE(sibling_path) : nullptr;
}

bool llvm_tool_is_installed(const char *name)
{
    SCOPED(memory) char *path = find_tool(name);
    return path;
}

int llvm_tool_create_input_file(const struct strbuf *content)
{
    int fd = memfd_create("input", 0);
    if (fd >= 0 && file_write(fd, content->bytes, content->length) && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    descriptor_cleanup(&fd);
    return -1;
}

char *llvm_tool_format_fd_path(int fd)
{
    return string_format("/proc/self/fd/%d", fd);
}

struct error *llvm_tool_run(const char *const *arguments, const struct strbuf *input,
                            const struct worker_limits *limits, struct strbuf *output)
{
    SCOPED(memory) char *path = find_tool(arguments[0]);
    if (!path)
        return error_new("%s is not installed", arguments[0]);
    SCOPED(descriptor) int fd = llvm_tool_create_input_file(input ? input : &(struct strbuf){});
    if (fd < 0)
        return error_new_errno("%s could not start", arguments[0]);
    // LLVM_SYMBOLIZER_OPTS would change the output format, and DEBUGINFOD_URLS would let a tool download files.
    unsetenv("LLVM_SYMBOLIZER_OPTS");
    unsetenv("DEBUGINFOD_URLS");
    // Otherwise a crashing tool starts llvm-symbolizer for a backtrace, which would be discarded.
    setenv("LLVM_DISABLE_SYMBOLIZATION", "1", true);
    struct worker_task task = {.program = path, .arguments = arguments, .input = fd};
    // No timeout here: the calling worker has one, and the tool is killed with that worker.
    workers_run(&task, 1, &(struct worker_limits){.memory_mib = limits->memory_mib}, nullptr, nullptr);
    strbuf_release(output);
    *output = task.reply;
    return *task.failure ? error_new("%s %s", arguments[0], task.failure) : nullptr;
}

char *llvm_tool_read_line(char **remaining_output)
{
    return *remaining_output && **remaining_output ? strsep(remaining_output, "\n") : nullptr;
}
