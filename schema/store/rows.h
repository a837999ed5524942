// Loads the rows of an untrusted result into a profile.
#pragma once

#include "base/os/database.h"
#include "schema/model/profile.h"
#include "schema/model/tables.h"

// About how many rows a table has, or 0.
uint64_t rows_estimate_count(sqlite3 *database, uint32_t version, enum table_id id);
// Returns SQLITE_DONE, SQLITE_ROW for a row that is not valid, or SQLite's error. A table without text can be loaded
// on a thread of its own.
int rows_load(sqlite3 *database, uint32_t version, struct profile *profile, enum table_id id);
// Must pass before any reference is followed. Returns the first table with a bad one, or TABLE_COUNT.
// References among the tables that were checked before are not checked again.
enum table_id rows_validate(const struct profile *profile, table_set checked_tables, table_set loaded_tables);
