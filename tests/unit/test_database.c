// Someone else's database runs no code, whichever SQLite reads it; and a database without a name can be read.
#include "base/os/database.h"
#include "base/os/file.h"
#include "tests/support/harness.h"

#include <unistd.h>

static void create_database(const char *sql)
{
    SCOPED(database) sqlite3 *database = nullptr;
    unlink("db");
    assert_int_equal(sqlite3_open("db", &database), SQLITE_OK);
    assert_int_equal(
        sqlite3_exec(database, "CREATE TABLE plain (x); INSERT INTO plain VALUES (7)", nullptr, nullptr, nullptr),
        SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
}

// The first value of the first row, or -1 if there is none.
static int query_first_value(sqlite3 *database, const char *sql)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, nullptr) || sqlite3_step(statement) != SQLITE_ROW)
        return -1;
    return sqlite3_column_int(statement, 0);
}

static int query_untrusted(bool allows_views, const char *sql)
{
    SCOPED(database) sqlite3 *database = nullptr;
    SCOPED(error) struct error *err = database_open_untrusted("db", allows_views, &database);
    return err ? -1 : query_first_value(database, sql);
}

static int query_trusted(const char *sql)
{
    SCOPED(database) sqlite3 *database = nullptr;
    assert_int_equal(sqlite3_open("db", &database), SQLITE_OK);
    return query_first_value(database, sql);
}

TEST(test_views_run_only_where_they_are_allowed)
{
    create_database("CREATE VIEW derived AS SELECT abs(x) FROM plain; CREATE VIEW constant AS SELECT 3");
    assert_int_equal(query_untrusted(true, "SELECT * FROM derived"), 7);
    assert_int_equal(query_untrusted(false, "SELECT * FROM plain"), 7);
    assert_int_equal(query_untrusted(false, "SELECT * FROM derived"), -1);
    assert_int_equal(query_untrusted(false, "SELECT * FROM constant"), -1);
}

TEST(test_no_virtual_table_and_no_unsafe_function_runs)
{
    static const char disguised_sql[] =
        "CREATE VIRTUAL TABLE t USING rtree(id, low, high); PRAGMA writable_schema = ON;"
        "UPDATE sqlite_master SET sql = replace(sql, 'CREATE VIRTUAL', 'create /**/ virtual')";
    static const char *const schemas[] = {
        "CREATE VIRTUAL TABLE t USING rtree(id, low, high)", disguised_sql,
        "CREATE VIEW t AS SELECT * FROM json_each('[]')", "CREATE VIEW t AS SELECT * FROM pragma_table_info('absent')",
        "CREATE VIEW t AS SELECT x FROM plain WHERE length(fts3_tokenizer('simple')) < 0"};
    size_t attempted_queries = 0;
    for (size_t i = 0; i < COUNT_OF(schemas); i++) {
        create_database(schemas[i]);
        // Not each SQLite has each extension, and a new one keeps the unsafe from views by itself.
        if (query_trusted("SELECT count(*) FROM t") != 0)
            continue;
        attempted_queries++;
        if (query_untrusted(true, "SELECT count(*) FROM t") != -1)
            fail_msg("this ran: %s", schemas[i]);
    }
    assert_true(attempted_queries >= 3);
}

TEST(test_only_nonterminating_query_is_interrupted)
{
    create_database(
        "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n");
    assert_int_equal(query_untrusted(true, "SELECT count(*) FROM (SELECT i FROM endless LIMIT 100000)"), 100000);
    assert_int_equal(query_untrusted(true, "SELECT count(*) FROM endless"), -1);
}

TEST(test_missing_column_is_not_string)
{
    create_database("");
    assert_int_equal(query_untrusted(false, "SELECT [x] FROM plain"), 7);
    assert_int_equal(query_untrusted(false, "SELECT [absent] FROM plain"), -1);
}

TEST(test_deleted_database_is_read_through_its_descriptor)
{
    create_database("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200000) "
                    "INSERT INTO plain SELECT hex(randomblob(20)) FROM n");
    struct stat status;
    int fd = file_open_regular("db", &status);
    SCOPED(database) sqlite3 *database = nullptr;
    assert_int_equal(unlink("db"), 0);
    assert_int_equal(database_open_descriptor(fd, false, &database), SQLITE_OK);
    close(fd);
    assert_int_equal(query_first_value(database, "SELECT count(*) FROM plain"), 200001);
    // This sorts more than fits the cache, and so needs a temporary file.
    assert_int_equal(query_first_value(database, "SELECT x FROM plain ORDER BY x"), 7);
    assert_int_equal(sqlite3_exec(database, "DELETE FROM plain", nullptr, nullptr, nullptr), SQLITE_READONLY);
}

RUN_CASES(CASE(test_views_run_only_where_they_are_allowed), CASE(test_no_virtual_table_and_no_unsafe_function_runs),
          CASE(test_only_nonterminating_query_is_interrupted), CASE(test_missing_column_is_not_string),
          CASE(test_deleted_database_is_read_through_its_descriptor))
