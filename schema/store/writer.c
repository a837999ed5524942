#include "schema/store/writer.h"

#include "base/os/database.h"
#include "base/os/file.h"
#include "base/os/page_checksums.h"
#include "schema/store/blocks.h"

#include <pthread.h>
#include <unistd.h>

// One statement for many rows is three times as fast as one for each, but slow to prepare.
constexpr int ROWS_PER_INSERT = 32;
constexpr int MIN_ROWS_FOR_BULK_INSERT = 16 * ROWS_PER_INSERT;
constexpr int WRITE_AHEAD_ROW_COUNT = 128 * BLOCK_ROWS;

static const unsigned char result_sql[] = {
#embed "../result.sql" suffix(, )
    0};
static const unsigned char views_sql[] = {
#embed "../views.sql" suffix(, )
    0};

struct result_writer {
    char *name; // For messages.
    int fd;
    sqlite3 *database;
    sqlite3_stmt *add_chunk, *add_dictionary;
    pthread_mutex_t lock;
    struct chunk_codec codec;
    uint32_t dictionary_count, rows_written[TABLE_COUNT];
    struct error *failure;
};

static void record_failure(struct result_writer *writer)
{
    if (!writer->failure)
        writer->failure = database_make_error(writer->database, "write", writer->name);
}

static void execute_statement(struct result_writer *writer, sqlite3_stmt *statement)
{
    if (!writer->failure && sqlite3_step(statement) != SQLITE_DONE)
        record_failure(writer);
    sqlite3_reset(statement);
}

// A failure is left as the connection's error code.
static void open_database(void *context, const char *path)
{
    struct result_writer *writer = context;
    database_open(path, SQLITE_OPEN_READWRITE, &writer->database);
}

struct error *result_writer_create(const char *temp_dir, struct result_writer **out)
{
    SCOPED(result_writer) struct result_writer *writer = NEW(struct result_writer);
    pthread_mutex_init(&writer->lock, nullptr);
    writer->name = string_format("a scratch file in %s (choose another directory with -temp-dir)", temp_dir);
    TRY(temp_file_create_and_open(temp_dir, &writer->fd, open_database, writer));
    SCOPED(memory)
    char *setup = string_format("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                                "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                                RESULT_APPLICATION_ID, RESULT_VERSION, result_sql);
    if (sqlite3_errcode(writer->database) ||
        sqlite3_file_control(writer->database, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){PAGE_TRAILER_SIZE}) ||
        sqlite3_exec(writer->database, setup, nullptr, nullptr, nullptr) ||
        sqlite3_prepare_v2(writer->database, "INSERT INTO chunk VALUES (NULL, ?, ?, ?, ?, ?)", -1, &writer->add_chunk,
                           nullptr) ||
        sqlite3_prepare_v2(writer->database, "INSERT INTO dictionary VALUES (?, ?, ?)", -1, &writer->add_dictionary,
                           nullptr))
        return database_make_error(writer->database, "write", writer->name);
    *out = TAKE(writer);
    return nullptr;
}

uint32_t result_writer_reserve_dictionaries(struct result_writer *writer, uint32_t count)
{
    writer->dictionary_count += count;
    return writer->dictionary_count - count;
}

void result_writer_add_dictionary(struct result_writer *writer, uint32_t id, uint32_t input, const id_list *totals)
{
    pthread_mutex_lock(&writer->lock);
    dictionary_encode(&writer->codec, totals);
    sqlite3_bind_int64(writer->add_dictionary, 1, id);
    sqlite3_bind_int64(writer->add_dictionary, 2, input);
    sqlite3_bind_blob64(writer->add_dictionary, 3, writer->codec.compressed.bytes, writer->codec.compressed.length,
                        SQLITE_STATIC);
    execute_statement(writer, writer->add_dictionary);
    pthread_mutex_unlock(&writer->lock);
}

void result_writer_add_chunk(struct result_writer *writer, const struct chunk *chunk)
{
    pthread_mutex_lock(&writer->lock);
    sqlite3_bind_int64(writer->add_chunk, 1, chunk->dictionary);
    sqlite3_bind_int64(writer->add_chunk, 2, (int64_t)chunk->first_time);
    sqlite3_bind_int64(writer->add_chunk, 3, (int64_t)chunk->last_time);
    sqlite3_bind_int64(writer->add_chunk, 4, chunk->encoding);
    sqlite3_bind_blob64(writer->add_chunk, 5, chunk->bytes, chunk->size, SQLITE_STATIC);
    execute_statement(writer, writer->add_chunk);
    pthread_mutex_unlock(&writer->lock);
}

static void bind_field(sqlite3_stmt *statement, int position, const struct field *field, const char *row)
{
    const void *value = row + field->offset;
    if (field->type == FIELD_TEXT)
        sqlite3_bind_text(statement, position, *(const char *const *)value, -1, SQLITE_STATIC);
    else if (field->type == FIELD_REAL)
        sqlite3_bind_double(statement, position, *(const double *)value);
    else if (field->type == FIELD_U64)
        sqlite3_bind_int64(statement, position, *(const int64_t *)value);
    else if (field->type == FIELD_I32)
        sqlite3_bind_int(statement, position, *(const int32_t *)value);
    else if (field->type == FIELD_OPTIONAL_ID && *(const uint32_t *)value == NO_ID)
        sqlite3_bind_null(statement, position);
    else
        sqlite3_bind_int64(statement, position, *(const uint32_t *)value);
}

// The first row states its id, 0. SQLite numbers the rest, which spares it a search for each.
static void insert_rows(struct result_writer *writer, const struct table_schema *schema, const struct id_table *rows,
                        uint32_t *next_row, uint32_t end, uint32_t batch_size)
{
    if (end - *next_row < batch_size)
        return;
    SCOPED_STRBUF(sql);
    strbuf_appendf(&sql, "INSERT INTO %s (id", schema->name);
    for (size_t i = 0; i < schema->field_count; i++)
        strbuf_appendf(&sql, ", \"%s\"", schema->fields[i].name);
    for (uint32_t row = 0; row < batch_size; row++) {
        strbuf_appendf(&sql, "%s(%s", row ? "), " : ") VALUES ", *next_row ? "NULL" : "0");
        for (size_t i = 0; i < schema->field_count; i++)
            strbuf_append(&sql, ",?");
    }
    strbuf_append(&sql, ")");
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    if (sqlite3_prepare_v2(writer->database, sql.bytes, -1, &statement, nullptr))
        record_failure(writer);
    while (end - *next_row >= batch_size && !writer->failure) {
        int position = 1;
        for (uint32_t batch_end = *next_row + batch_size; *next_row < batch_end; ++*next_row)
            for (size_t i = 0; i < schema->field_count; i++)
                bind_field(statement, position++, &schema->fields[i],
                           (char *)rows->rows + *next_row * schema->row_size);
        execute_statement(writer, statement);
    }
}

static void insert_blocks(struct result_writer *writer, const struct table_schema *schema, const struct id_table *rows,
                          uint32_t *next_row, uint32_t end)
{
    SCOPED_STRBUF(sql);
    SCOPED_STRBUF(digits);
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    strbuf_appendf(&sql, "INSERT INTO %s_block (id, size", schema->name);
    for (size_t i = 0; i < schema->field_count; i++)
        strbuf_appendf(&sql, ", \"%s\"", schema->fields[i].name);
    strbuf_append(&sql, ") VALUES (?, ?");
    for (size_t i = 0; i < schema->field_count; i++)
        strbuf_append(&sql, ", ?");
    strbuf_append(&sql, ")");
    if (sqlite3_prepare_v2(writer->database, sql.bytes, -1, &statement, nullptr))
        record_failure(writer);
    while (*next_row < end && !writer->failure) {
        struct block_column column = {schema->fields, (char *)rows->rows + *next_row * schema->row_size,
                                      schema->row_size, MIN(end - *next_row, BLOCK_ROWS)};
        int position = 1;
        sqlite3_bind_int64(statement, position++, *next_row / BLOCK_ROWS);
        sqlite3_bind_int64(statement, position++, (int64_t)column.count);
        for (; column.field < schema->fields + schema->field_count; column.field++) {
            block_column_encode(column, &digits);
            sqlite3_bind_blob64(statement, position++, digits.bytes, digits.length, SQLITE_TRANSIENT);
        }
        execute_statement(writer, statement);
        *next_row += (uint32_t)column.count;
    }
}

static void close_database(struct result_writer *writer)
{
    sqlite3_finalize(TAKE(writer->add_chunk));
    sqlite3_finalize(TAKE(writer->add_dictionary));
    sqlite3_close(TAKE(writer->database));
    chunk_codec_release(&writer->codec);
}

// False if all rows were written before.
static bool write_rows(struct result_writer *writer, const struct profile *profile, enum table_id id, uint32_t limit)
{
    const struct id_table *rows = profile_get_table(profile, id);
    uint32_t *next_row = &writer->rows_written[id], first_row = *next_row,
             end = first_row + MIN(rows->count - first_row, limit);
    if (table_schemas[id].blocks_since_version) {
        insert_blocks(writer, &table_schemas[id], rows, next_row, end);
        return *next_row > first_row;
    }
    if (!first_row)
        insert_rows(writer, &table_schemas[id], rows, next_row, MIN(end, 1), 1);
    if (end - *next_row >= MIN_ROWS_FOR_BULK_INSERT)
        insert_rows(writer, &table_schemas[id], rows, next_row, end, ROWS_PER_INSERT);
    insert_rows(writer, &table_schemas[id], rows, next_row, end, 1);
    return *next_row > first_row;
}

bool result_writer_write_ahead(struct result_writer *writer, const struct profile *profile)
{
    return write_rows(writer, profile, TABLE_STACK, WRITE_AHEAD_ROW_COUNT) ||
           write_rows(writer, profile, TABLE_TOTAL, WRITE_AHEAD_ROW_COUNT);
}

void result_writer_add_views(struct result_writer *writer)
{
    if (!writer->failure && sqlite3_exec(writer->database, (const char *)views_sql, nullptr, nullptr, nullptr))
        record_failure(writer);
}

struct error *result_writer_finish(struct result_writer *writer, const struct profile *profile)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        write_rows(writer, profile, id, UINT32_MAX);
    if (!writer->failure && sqlite3_exec(writer->database, "COMMIT", nullptr, nullptr, nullptr))
        record_failure(writer);
    close_database(writer);
    return TAKE(writer->failure);
}

struct error *result_writer_publish(struct result_writer *writer, const char *path, enum replace_mode mode,
                                    struct file_access access)
{
    SCOPED_VALUE(atomic_file) struct atomic_file replacement = {};
    TRY(page_checksums_write(writer->fd, writer->name));
    TRY(atomic_file_open_restricted(&replacement, path, access));
    TRY(atomic_file_copy_from(&replacement, writer->fd, writer->name));
    return atomic_file_commit(&replacement, mode);
}

int result_writer_get_fd(const struct result_writer *writer)
{
    return writer->fd;
}

void result_writer_destroy(struct result_writer *writer)
{
    if (!writer)
        return;
    close_database(writer);
    descriptor_cleanup(&writer->fd);
    pthread_mutex_destroy(&writer->lock);
    error_destroy(writer->failure);
    free(writer->name);
    free(writer);
}
