#include "base/os/file_access.h"

#include <sys/xattr.h>

// With an ACL, the mode's group bits are its mask, and do not say what the file's group may do.
static bool has_acl(const char *path)
{
    return getxattr(path, "system.posix_acl_access", nullptr, 0) > 0;
}

bool file_access_restrict(struct file_access *access, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return false;
    bool is_directory = S_ISDIR(status.st_mode);
    bool allows_group = status.st_mode & (is_directory ? S_IXGRP : S_IRGRP);
    bool allows_others = status.st_mode & (is_directory ? S_IXOTH : S_IROTH);
    if (access->level == ACCESS_OWNER || (allows_group && allows_others))
        return true;
    bool is_other_group = access->level == ACCESS_GROUP && access->group != status.st_gid;
    access->level = allows_group && !is_other_group && !has_acl(path) ? ACCESS_GROUP : ACCESS_OWNER;
    access->group = status.st_gid;
    return true;
}

mode_t file_access_get_mode(struct file_access access)
{
    static const mode_t modes[] = {[ACCESS_EVERYONE] = 0666, [ACCESS_GROUP] = 0660, [ACCESS_OWNER] = 0600};
    return modes[access.level];
}

mode_t file_access_get_mode_for_path(struct file_access access, const char *path)
{
    struct stat status;
    if (access.level == ACCESS_GROUP && (stat(path, &status) || status.st_gid != access.group || has_acl(path)))
        access.level = ACCESS_OWNER;
    return file_access_get_mode(access);
}
