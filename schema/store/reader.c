#include "schema/store/reader.h"

#include "base/os/database.h"
#include "base/os/file.h"
#include "base/os/page_checksums.h"
#include "base/os/parallel.h"
#include "base/os/path.h"
#include "schema/store/rows.h"

#include <endian.h>
#include <errno.h>

constexpr int USER_VERSION_OFFSET = 60;
constexpr int APPLICATION_ID_OFFSET = 68;
constexpr int FIRST_CHECKSUMMED_VERSION = 3;
constexpr int MIN_ROWS_PER_THREAD = 10000;

struct result {
    char *path;
    sqlite3 *database;
    int fd; // -1 for a scratch file.
    bool has_checksums;
    uint32_t version;
    table_set loaded_tables;
    sqlite3_stmt *select_chunk;
    struct chunk_codec codec;
};

static uint32_t get_header_field(const uint8_t *header, size_t offset)
{
    uint32_t value;
    memcpy(&value, header + offset, sizeof value);
    return be32toh(value);
}

static bool is_result_header(const uint8_t *header)
{
    return memcmp(header, "SQLite format 3", 16) == 0 &&
           get_header_field(header, APPLICATION_ID_OFFSET) == RESULT_APPLICATION_ID;
}

char *result_locate(const char *path)
{
    if (file_is_directory(path)) {
        SCOPED(memory) char *database_path = path_join(path, RESULT_FILE_NAME);
        return file_exists(database_path) ? TAKE(database_path) : nullptr;
    }
    struct stat status;
    uint8_t header[DATABASE_HEADER_SIZE] = {};
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd >= 0)
        file_read(fd, header, sizeof header);
    return is_result_header(header) ? string_copy(path) : nullptr;
}

[[nodiscard]] static struct error *make_corruption_error(const struct result *result, const char *table)
{
    return error_new("%s is damaged: its table '%s' is not valid; finalize the recording again", result->path, table);
}

[[nodiscard]] static struct error *prepare_statement(struct result *result, const char *sql, sqlite3_stmt **statement)
{
    return sqlite3_prepare_v2(result->database, sql, -1, statement, nullptr)
               ? database_make_error(result->database, "read", result->path)
               : nullptr;
}

[[nodiscard]] static struct error *check_step_result(struct result *result, int code)
{
    return code == SQLITE_DONE ? nullptr : database_make_error(result->database, "read", result->path);
}

struct error *result_open(const char *path, struct result **out)
{
    SCOPED(result) struct result *result = NEW(struct result);
    struct stat status;
    uint8_t header[DATABASE_HEADER_SIZE] = {};
    result->path = string_copy(path);
    if ((result->fd = file_open_regular(path, &status)) < 0)
        return error_new_errno("cannot open %s", path);
    if (file_read_at(result->fd, header, sizeof header, 0) != sizeof header && errno)
        return error_new_errno("cannot read %s", path);
    uint32_t version = result->version = get_header_field(header, USER_VERSION_OFFSET);
    // Either field is enough, so that damage to one of them cannot turn verification off.
    result->has_checksums =
        database_header_has_trailers(header) || (is_result_header(header) && version >= FIRST_CHECKSUMMED_VERSION);
    SCOPED(error)
    struct error *err = database_open_untrusted_descriptor(result->fd, path, result->has_checksums, &result->database);
    if (is_result_header(header) && version > RESULT_VERSION)
        return error_new("%s is from a newer version of afterprof%s: it has format %u, and this build reads up to %d",
                         path, err ? ", or is damaged" : "", version, RESULT_VERSION);
    if (err)
        return TAKE(err);
    if (!is_result_header(header) || version < 1)
        return error_new("%s is not an afterprof result, or its header is damaged", path);
    *out = TAKE(result);
    return nullptr;
}

struct error *result_open_scratch(int fd, struct result **out)
{
    SCOPED(result) struct result *result = NEW(struct result);
    result->path = string_copy("a scratch file");
    result->version = RESULT_VERSION;
    result->fd = -1;
    if (database_open_descriptor(fd, false, &result->database))
        return database_make_error(result->database, "read", result->path);
    *out = TAKE(result);
    return nullptr;
}

struct load_task {
    sqlite3 *database;
    struct profile *profile;
    uint32_t version;
    table_set tables;
    enum table_id failed_table;
    int code;
};

static void *run_load_task(void *item)
{
    struct load_task *task = item;
    task->code = SQLITE_DONE;
    for (enum table_id id = 0; id < TABLE_COUNT && task->code == SQLITE_DONE; id++)
        if (task->tables & TABLE_BIT(id))
            task->code = rows_load(task->database, task->version, task->profile, task->failed_table = id);
    return nullptr;
}

// Another connection to the same file, if the table has at least MIN_ROWS_PER_THREAD rows.
static sqlite3 *open_second_connection(struct result *result, enum table_id id)
{
    sqlite3 *connection = nullptr;
    if (result->fd >= 0 && rows_estimate_count(result->database, result->version, id) >= MIN_ROWS_PER_THREAD)
        error_destroy(database_open_untrusted_descriptor(result->fd, result->path, result->has_checksums, &connection));
    return connection;
}

[[nodiscard]] static struct error *get_load_task_error(const struct result *result, const struct load_task *task)
{
    if (task->code == SQLITE_ROW)
        return make_corruption_error(result, table_schemas[task->failed_table].name);
    return task->code == SQLITE_DONE ? nullptr : database_make_error(task->database, "read", result->path);
}

// Each large table without text gets a thread, and the first task loads all the others.
[[nodiscard]] static struct error *load_tables_in_parallel(struct result *result, struct profile *profile,
                                                           table_set tables)
{
    static const enum table_id numeric_tables[] = {TABLE_LOCATION, TABLE_STACK, TABLE_TOTAL};
    struct load_task tasks[1 + COUNT_OF(numeric_tables)] = {{result->database, profile, result->version, tables}};
    size_t count = 1;
    for (size_t i = 0; i < COUNT_OF(numeric_tables); i++) {
        table_set table_bit = TABLE_BIT(numeric_tables[i]);
        sqlite3 *connection =
            (tables & table_bit) && tables != table_bit ? open_second_connection(result, numeric_tables[i]) : nullptr;
        if (!connection)
            continue;
        tasks[0].tables &= ~table_bit;
        tasks[count++] = (struct load_task){connection, profile, result->version, table_bit};
    }
    parallel_run(run_load_task, tasks, count, sizeof *tasks);
    struct error *err = nullptr;
    for (size_t i = 0; i < count && !err; i++)
        err = get_load_task_error(result, &tasks[i]);
    for (size_t i = 1; i < count; i++)
        database_cleanup(&tasks[i].database);
    return err;
}

struct error *result_load_tables(struct result *result, struct profile *profile, table_set tables)
{
    tables &= ~result->loaded_tables;
    if (!tables)
        return nullptr;
    TRY(load_tables_in_parallel(result, profile, tables));
    enum table_id invalid_table = rows_validate(profile, result->loaded_tables, result->loaded_tables | tables);
    if (invalid_table != TABLE_COUNT)
        return make_corruption_error(result, table_schemas[invalid_table].name);
    result->loaded_tables |= tables;
    return nullptr;
}

struct error *result_load(struct result *result, struct profile *profile)
{
    return result_load_tables(result, profile, ALL_TABLES);
}

[[nodiscard]] static struct error *load_dictionaries(struct result *result, const struct input *inputs,
                                                     uint32_t input_count, uint32_t total_count,
                                                     struct chunk_directory *directory)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    TRY(prepare_statement(result, "SELECT rowid, input, totals FROM dictionary ORDER BY rowid", &statement));
    uint64_t budget = (uint64_t)total_count * DICTIONARIES_PER_INPUT_LIMIT;
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        uint64_t input = (uint64_t)sqlite3_column_int64(statement, 1);
        if ((uint64_t)sqlite3_column_int64(statement, 0) != directory->dictionaries.count || input >= input_count)
            return make_corruption_error(result, "dictionary");
        ARRAY_PUSH(&directory->dictionaries, (struct dictionary){(uint32_t)input, inputs[input].clock_origin_ns, {}});
        id_list *totals = &ARRAY_LAST(&directory->dictionaries).totals;
        const void *bytes = sqlite3_column_blob(statement, 2);
        size_t size = (size_t)sqlite3_column_bytes(statement, 2);
        if (!dictionary_decode(&result->codec, bytes, size, total_count, totals) || totals->count > budget)
            return make_corruption_error(result, "dictionary");
        budget -= totals->count;
    }
    return check_step_result(result, code);
}

static uint64_t get_relative_time(uint64_t origin, uint64_t time)
{
    return MIN(time - MIN(time, origin), INT64_MAX);
}

struct error *result_list_chunks(struct result *result, const struct input *inputs, uint32_t input_count,
                                 uint32_t total_count, struct chunk_directory *directory)
{
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    TRY(load_dictionaries(result, inputs, input_count, total_count, directory));
    TRY(prepare_statement(result, "SELECT rowid, dictionary, first_time, last_time FROM chunk", &statement));
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        uint64_t dictionary = (uint64_t)sqlite3_column_int64(statement, 1);
        if (dictionary >= directory->dictionaries.count)
            return make_corruption_error(result, "chunk");
        uint64_t origin = directory->dictionaries.items[dictionary].clock_origin_ns;
        ARRAY_PUSH(&directory->chunks,
                   (struct chunk_ref){sqlite3_column_int64(statement, 0), (uint32_t)dictionary,
                                      get_relative_time(origin, (uint64_t)sqlite3_column_int64(statement, 2)),
                                      get_relative_time(origin, (uint64_t)sqlite3_column_int64(statement, 3))});
    }
    return check_step_result(result, code);
}

// The chunk's bytes last until the next call.
[[nodiscard]] static struct error *fetch_chunk(struct result *result, const struct chunk_ref *ref, struct chunk *chunk)
{
    if (!result->select_chunk) {
        SCOPED(memory)
        char *sql = string_format("SELECT first_time, last_time, %s, samples FROM chunk WHERE rowid = ?",
                                  result->version >= 2 ? "encoding" : "1");
        TRY(prepare_statement(result, sql, &result->select_chunk));
    }
    sqlite3_stmt *statement = result->select_chunk;
    sqlite3_reset(statement);
    sqlite3_bind_int64(statement, 1, ref->row);
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE ? make_corruption_error(result, "chunk")
                                   : database_make_error(result->database, "read", result->path);
    *chunk = (struct chunk){.first_time = (uint64_t)sqlite3_column_int64(statement, 0),
                            .last_time = (uint64_t)sqlite3_column_int64(statement, 1),
                            .encoding = (uint32_t)sqlite3_column_int(statement, 2),
                            .bytes = sqlite3_column_blob(statement, 3)};
    chunk->size = (size_t)sqlite3_column_bytes(statement, 3);
    return nullptr;
}

struct error *result_read_chunk(struct result *result, const struct chunk_directory *directory,
                                const struct chunk_ref *ref, struct sample_batch *batch)
{
    const struct dictionary *dictionary = &directory->dictionaries.items[ref->dictionary];
    struct chunk chunk;
    TRY(fetch_chunk(result, ref, &chunk));
    if (!chunk_decode(&result->codec, &chunk, batch))
        return make_corruption_error(result, "chunk");
    ARRAY_EACH(sample, &batch->samples) {
        sample->time = get_relative_time(dictionary->clock_origin_ns, sample->time);
        if (sample->key >= dictionary->totals.count || sample->time < ref->first_ns || sample->time > ref->last_ns)
            return make_corruption_error(result, "chunk");
        sample->key = dictionary->totals.items[sample->key];
    }
    return nullptr;
}

struct error *result_read_column(struct result *result, const struct sample_batch *batch, const char *name,
                                 struct value *values)
{
    return stored_columns_expand(&batch->decoded_columns, name, values, batch->samples.count)
               ? nullptr
               : make_corruption_error(result, "chunk");
}

void chunk_directory_release(struct chunk_directory *directory)
{
    ARRAY_EACH(dictionary, &directory->dictionaries)
        free(dictionary->totals.items);
    array_cleanup(&directory->dictionaries);
    array_cleanup(&directory->chunks);
}

// Decoding a chunk verifies its zstd checksum, and that its samples match its row and its dictionary.
[[nodiscard]] static struct error *verify_chunks(struct result *result, const struct profile *profile)
{
    SCOPED_VALUE(chunk_directory) struct chunk_directory directory = {};
    SCOPED_VALUE(sample_batch) struct sample_batch batch = {};
    TRY(result_list_chunks(result, profile->inputs.rows, profile->inputs.count, profile->totals.count, &directory));
    ARRAY_EACH(chunk, &directory.chunks)
        TRY(result_read_chunk(result, &directory, chunk, &batch));
    return nullptr;
}

struct error *result_verify(struct result *result, const struct profile *profile)
{
    return result->has_checksums ? page_checksums_verify(result->fd, result->path) : verify_chunks(result, profile);
}

struct error *result_copy_samples(struct result *result, const struct profile *profile, const struct merge_map *map,
                                  struct result_writer *writer)
{
    SCOPED_VALUE(chunk_directory) struct chunk_directory directory = {};
    if (result->version < FIRST_CHECKSUMMED_VERSION)
        TRY(verify_chunks(result, profile));
    TRY(result_list_chunks(result, profile->inputs.rows, profile->inputs.count, profile->totals.count, &directory));
    SCOPED(memory) uint32_t *new_ids = id_map_create(directory.dictionaries.count);
    for (size_t i = 0; i < directory.dictionaries.count; i++) {
        struct dictionary *dictionary = &directory.dictionaries.items[i];
        if (map->inputs[dictionary->input] == NO_ID)
            continue;
        ARRAY_EACH(total, &dictionary->totals)
            *total = map->totals[*total];
        new_ids[i] = result_writer_reserve_dictionaries(writer, 1);
        result_writer_add_dictionary(writer, new_ids[i], map->inputs[dictionary->input], &dictionary->totals);
    }
    ARRAY_EACH(ref, &directory.chunks) {
        struct chunk chunk;
        TRY(fetch_chunk(result, ref, &chunk));
        if ((chunk.dictionary = new_ids[ref->dictionary]) != NO_ID)
            result_writer_add_chunk(writer, &chunk);
    }
    return nullptr;
}

void result_destroy(struct result *result)
{
    if (!result)
        return;
    sqlite3_finalize(result->select_chunk);
    chunk_codec_release(&result->codec);
    database_cleanup(&result->database);
    descriptor_cleanup(&result->fd);
    free(result->path);
    free(result);
}
