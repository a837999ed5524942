// Who, apart from the owner, may read a file that is derived from other files: only those who can read all of them.
#pragma once

#include <sys/stat.h>

// Ordered from the widest to the narrowest.
enum access_level { ACCESS_EVERYONE, ACCESS_GROUP, ACCESS_OWNER };

// A zeroed one has no restriction.
struct file_access {
    enum access_level level;
    gid_t group; // For ACCESS_GROUP.
};

// Narrows `access` to those who can read the file, or search the directory, at `path`. Follows symbolic links. Returns
// false, and changes nothing, if `path` does not exist.
bool file_access_restrict(struct file_access *access, const char *path);
// The mode for creating a file, before the umask. It assumes that the file will belong to `access.group`.
mode_t file_access_get_mode(struct file_access access);
// The same, corrected for the group and the ACL that the existing file at `path` has.
mode_t file_access_get_mode_for_path(struct file_access access, const char *path);
