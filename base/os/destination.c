#include "base/os/destination.h"

#include "base/os/path.h"
#include "base/strbuf.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int LINK_LIMIT = 40;

struct descriptor_name {
    bool is_descriptor, is_own_process;
    uint32_t number;
};

// Links are followed one by one, since the last one leads to whatever the descriptor has open.
static struct descriptor_name parse_descriptor_name(const char *path)
{
    SCOPED(memory) char *self_fd_directory = realpath("/proc/self/fd", nullptr);
    SCOPED(memory) char *current_path = string_copy(path);
    for (int link_count = 0; link_count < LINK_LIMIT; link_count++) {
        SCOPED(memory) char *directory = path_get_directory(current_path);
        SCOPED(memory) char *real_directory = realpath(directory, nullptr);
        struct descriptor_name name = {.is_descriptor = true};
        if (real_directory && string_starts_with(real_directory, "/proc/") && string_ends_with(real_directory, "/fd") &&
            path_parse_number_suffix(path_get_basename(current_path), "", &name.number)) {
            name.is_own_process = self_fd_directory && string_equals(self_fd_directory, real_directory);
            return name;
        }
        char target[PATH_MAX] = "";
        if (readlink(current_path, target, sizeof target - 1) <= 0)
            break;
        free(current_path);
        current_path = *target == '/' ? string_copy(target) : path_join(directory, target);
    }
    return (struct descriptor_name){};
}

bool destination_is_stream(const char *path)
{
    struct stat status;
    return parse_descriptor_name(path).is_descriptor || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

// A copy of our own descriptor shares its position, so that what the caller writes next comes after.
int destination_open_stream(const char *path)
{
    struct descriptor_name name = parse_descriptor_name(path);
    if (name.is_own_process)
        return fcntl((int)name.number, F_DUPFD_CLOEXEC, 0);
    return (int)TEMP_FAILURE_RETRY(open(path, O_WRONLY | O_APPEND | O_CLOEXEC));
}
