#include "base/os/database.h"

#include "base/os/file.h"
#include "base/os/page_checksums.h"

#include <ctype.h>
#include <limits.h>
#include <pthread.h>

// Reading a table takes a few steps per byte at most.
constexpr int STEPS_PER_CHECK = 100000;
constexpr int BYTES_PER_CHECK = 1000;
constexpr int EXTRA_CHECK_COUNT = 200;
constexpr int VALUE_SIZE_LIMIT = 256 << 20;

// The only module that stays registered. It has no methods.
static const char CLEANUP_MODULE_NAME[] = "budget";

static sqlite3_vfs vfs;

static void register_vfs(void)
{
    vfs = *sqlite3_vfs_find("unix-none");
    vfs.zName = "afterprof";
    vfs.mxPathname = PATH_MAX;
    sqlite3_vfs_register(&vfs, false);
}

int database_open(const char *name, int flags, sqlite3 **out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return sqlite3_open_v2(name, out, flags | SQLITE_OPEN_NOMUTEX, vfs.zName);
}

bool database_has_pending_journal(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        SCOPED(memory) char *journal_path = string_format("%s%s", path, suffixes[i]);
        struct stat status;
        SCOPED(descriptor) int fd = file_open_regular(journal_path, &status);
        char first_byte = 0; // A log that is done with may be left behind, empty or zeroed.
        if (fd >= 0 && file_read(fd, &first_byte, 1) && first_byte)
            return true;
    }
    return false;
}

static int decrement_step_budget(void *budget)
{
    return --*(int64_t *)budget < 0;
}

[[nodiscard]] static struct error *restrict_connection(sqlite3 *database, const char *path, off_t file_size,
                                                       bool allows_views)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, VALUE_SIZE_LIMIT);
    int64_t *budget = NEW(int64_t);
    *budget = file_size / BYTES_PER_CHECK + EXTRA_CHECK_COUNT;
    sqlite3_progress_handler(database, STEPS_PER_CHECK, decrement_step_budget, budget);
    // An empty module is SQLite's way to free something with the connection.
    static const sqlite3_module cleanup_module;
    // The schema must not run code: no virtual tables, no functions with side effects, and views only if allowed.
    const char *retained_modules[] = {CLEANUP_MODULE_NAME, nullptr};
    if (sqlite3_create_module_v2(database, CLEANUP_MODULE_NAME, &cleanup_module, budget, free) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, allows_views, nullptr) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr) ||
        sqlite3_drop_modules(database, retained_modules) ||
        sqlite3_exec(database, "PRAGMA mmap_size = 0; PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr))
        return database_make_error(database, "read", path);
    return nullptr;
}

struct error *database_open_untrusted(const char *path, bool allows_views, sqlite3 **out)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return error_new_errno("cannot open %s", path);
    SCOPED_STRBUF(uri);
    strbuf_append(&uri, "file:");
    for (const char *byte = path; *byte; byte++)
        strbuf_appendf(&uri, isalnum((uint8_t)*byte) ? "%c" : "%%%02x", (uint8_t)*byte);
    strbuf_append(&uri, "?mode=ro&immutable=1");
    SCOPED(database) sqlite3 *database = nullptr;
    if (database_open(uri.bytes, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, &database))
        return database_make_error(database, "open", path);
    TRY(restrict_connection(database, path, status.st_size, allows_views));
    *out = TAKE(database);
    return nullptr;
}

struct error *database_open_untrusted_descriptor(int fd, const char *path, bool verifies_checksums, sqlite3 **out)
{
    struct stat status;
    if (fstat(fd, &status))
        return error_new_errno("cannot open %s", path);
    SCOPED(database) sqlite3 *database = nullptr;
    if (database_open_descriptor(fd, verifies_checksums, &database))
        return database_make_error(database, "open", path);
    TRY(restrict_connection(database, path, status.st_size, false));
    *out = TAKE(database);
    return nullptr;
}

struct error *database_make_error(sqlite3 *database, const char *operation, const char *path)
{
    int code = sqlite3_errcode(database) & 0xff, cause = database ? sqlite3_system_errno(database) : 0;
    uint64_t corrupt_page = database ? database_get_corrupt_page(database) : 0;
    // If page 1 fails while the connection is being opened, SQLite has closed the file by now.
    if (corrupt_page || sqlite3_extended_errcode(database) == SQLITE_IOERR_DATA)
        return page_checksums_make_error(path, MAX(corrupt_page, 1));
    bool has_cause = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return error_new("cannot %s %s: %s", operation, path,
                     has_cause                  ? strerror(cause)
                     : code == SQLITE_FULL      ? "No space left on device"
                     : code == SQLITE_INTERRUPT ? "SQL query exceeded the step limit for a file of this size"
                                                : sqlite3_errmsg(database));
}

const char *database_get_text(sqlite3_stmt *statement, int column)
{
    const unsigned char *text = sqlite3_column_text(statement, column);
    return text ? (const char *)text : "";
}
