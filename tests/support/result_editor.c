#include "tests/support/result_editor.h"

#include "base/os/database.h"
#include "base/os/file.h"
#include "base/os/page_checksums.h"
#include "tests/support/harness.h"

#include <fcntl.h>

bool rewrite_checksums(const char *path)
{
    SCOPED(descriptor) int fd = open(path, O_RDWR | O_CLOEXEC);
    SCOPED(error) struct error *err = page_checksums_write(fd, path);
    return !err;
}

void edit_result(const char *path, const char *sql)
{
    SCOPED(database) sqlite3 *database = nullptr;
    if (sqlite3_open(path, &database) || sqlite3_exec(database, sql, nullptr, nullptr, nullptr))
        fail_msg("%s: %s", sql, sqlite3_errmsg(database));
    assert_true(rewrite_checksums(path));
}
