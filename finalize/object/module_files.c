#include "finalize/object/module_files.h"

#include <errno.h>

const char *describe_open_failure(int error_number, struct string_pool *strings)
{
    switch (error_number) {
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
        return nullptr;
    case ENOEXEC:
        return "is not an ELF file";
    case EBADMSG:
        return "is compressed, and damaged or cut short";
    case EISDIR:
    case EMEDIUMTYPE:
        return "is not a regular file";
    default:
        return string_pool_format(strings, "cannot be read: %s", strerror(error_number));
    }
}
