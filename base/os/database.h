// SQLite databases that nobody else is writing: opened without locks, journals or mmap.
#pragma once

#include "base/error.h"

#include <sqlite3.h>

// sqlite3_open_v2 for one thread at a time, without locks, and without SQLite's limit of 512 bytes on a path.
int database_open(const char *name, int flags, sqlite3 **out);
// Reads a finished database from a file that may have no name. The caller may close its descriptor at once.
// With `verifies_checksums`, reading a page whose checksum does not match (see page_checksums.h) fails the statement.
int database_open_descriptor(int fd, bool verifies_checksums, sqlite3 **out);
// The number of the last page that failed verification on this connection, or 0.
uint64_t database_get_corrupt_page(sqlite3 *database);
// Whether a writer left a journal or a write-ahead log, which these connections ignore.
bool database_has_pending_journal(const char *path);
// Opens an untrusted file. Its schema cannot run code, and queries have a step limit proportional to the file size.
[[nodiscard]] struct error *database_open_untrusted(const char *path, bool allows_views, sqlite3 **out);
// The same for a file that is already open. `path` is for messages.
[[nodiscard]] struct error *database_open_untrusted_descriptor(int fd, const char *path, bool verifies_checksums,
                                                               sqlite3 **out);
// The database's last failure, with the system's cause if there is one.
MAKES_ERROR struct error *database_make_error(sqlite3 *database, const char *operation, const char *path);
// Never nullptr.
const char *database_get_text(sqlite3_stmt *statement, int column);

// For SCOPED(statement) and SCOPED(database).
static inline void statement_cleanup(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static inline void database_cleanup(sqlite3 **database)
{
    sqlite3_close_v2(*database);
}
