#include "schema/store/rows.h"

#include "schema/store/blocks.h"

#include <math.h>

static bool read_field(sqlite3_value *sql_value, const struct field *field, struct profile *profile, void *value)
{
    if (field->type == FIELD_TEXT) {
        const char *text = (const char *)sqlite3_value_text(sql_value);
        *(const char **)value = string_pool_add(&profile->strings, text);
        return text;
    }
    if (field->type == FIELD_REAL) {
        double real = *(double *)value = sqlite3_value_double(sql_value);
        return isfinite(real) && real >= 0;
    }
    int64_t number = sqlite3_value_int64(sql_value);
    // A row that damage has zeroed reads as NULLs.
    bool is_null = !number && sqlite3_value_type(sql_value) == SQLITE_NULL;
    if (field->type == FIELD_U64) {
        *(int64_t *)value = number;
        return !is_null;
    }
    *(uint32_t *)value = is_null ? NO_ID : (uint32_t)number;
    if (is_null)
        return field->type == FIELD_OPTIONAL_ID;
    if (field->type == FIELD_ENUM)
        return (uint64_t)number < field->range;
    return !field_is_reference(field) || (uint64_t)number < NO_ID;
}

struct table_load {
    struct profile *profile;
    const struct table_schema *schema;
    struct id_table rows; // Separate from the profile while it grows, to avoid false sharing between threads.
    char *row;
};

// An SQL function of a row's columns, which is true for a bad row. Stepping out of SQLite for each row and asking for
// each column takes twice as long.
static void add_row_callback(sqlite3_context *context, int count, sqlite3_value **columns)
{
    struct table_load *load = sqlite3_user_data(context);
    const struct field *fields = load->schema->fields;
    bool is_valid = sqlite3_value_int64(columns[0]) == load->rows.count;
    for (int i = 1; i < count; i++)
        is_valid &= read_field(columns[i], &fields[i - 1], load->profile, load->row + fields[i - 1].offset);
    if (is_valid)
        id_table_append(&load->rows, load->row, load->schema->row_size);
    else
        sqlite3_result_int(context, 1);
}

static void add_column(struct strbuf *sql, const struct field *field, uint32_t version)
{
    if (field->since_version <= version)
        strbuf_appendf(sql, ", [%s]", field->name);
    else if (field->type == FIELD_TEXT || field->type == FIELD_OPTIONAL_ID)
        strbuf_append(sql, field->type == FIELD_TEXT ? ", ''" : ", NULL");
    else
        strbuf_appendf(sql, ", %u", field->default_value);
}

// The statement's current row has a block's id, its size and its fields.
static bool read_block(sqlite3_stmt *block, const struct table_schema *schema, struct id_table *rows)
{
    constexpr int FIRST_FIELD = 2;
    uint64_t id = (uint64_t)sqlite3_column_int64(block, 0), size = (uint64_t)sqlite3_column_int64(block, 1);
    if (rows->count % BLOCK_ROWS || id != rows->count / BLOCK_ROWS || !size || size > BLOCK_ROWS ||
        rows->count + size > INT32_MAX)
        return false;
    rows->rows = array_reserve(rows->rows, &rows->capacity, rows->count + size, schema->row_size);
    char *first_row = memset((char *)rows->rows + rows->count * schema->row_size, 0, size * schema->row_size);
    for (int i = 0; i < (int)schema->field_count; i++) {
        const void *digits = sqlite3_column_blob(block, FIRST_FIELD + i);
        size_t length = (size_t)sqlite3_column_bytes(block, FIRST_FIELD + i);
        if (!block_column_decode((struct block_column){&schema->fields[i], first_row, schema->row_size, size},
                                 cursor_create(digits, length, false)))
            return false;
    }
    rows->count += (uint32_t)size;
    return true;
}

static int load_blocks(sqlite3 *database, struct profile *profile, enum table_id id)
{
    const struct table_schema *schema = &table_schemas[id];
    SCOPED_STRBUF(sql);
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    struct id_table rows = {};
    strbuf_append(&sql, "SELECT rowid, size");
    for (size_t i = 0; i < schema->field_count; i++)
        strbuf_appendf(&sql, ", [%s]", schema->fields[i].name);
    strbuf_appendf(&sql, " FROM %s_block NOT INDEXED", schema->name);
    int code = sqlite3_prepare_v2(database, sql.bytes, -1, &statement, nullptr);
    while (statement && (code = sqlite3_step(statement)) == SQLITE_ROW && read_block(statement, schema, &rows))
        continue;
    *profile_get_table(profile, id) = rows;
    return code;
}

static bool is_in_blocks(const struct table_schema *schema, uint32_t version)
{
    return schema->blocks_since_version && schema->blocks_since_version <= version;
}

uint64_t rows_estimate_count(sqlite3 *database, uint32_t version, enum table_id id)
{
    bool has_blocks = is_in_blocks(&table_schemas[id], version);
    SCOPED(memory)
    char *sql = string_format("SELECT max(rowid) FROM %s%s", table_schemas[id].name, has_blocks ? "_block" : "");
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    if (sqlite3_prepare_v2(database, sql, -1, &statement, nullptr) || sqlite3_step(statement) != SQLITE_ROW)
        return 0;
    return (uint64_t)sqlite3_column_int64(statement, 0) * (has_blocks ? BLOCK_ROWS : 1);
}

int rows_load(sqlite3 *database, uint32_t version, struct profile *profile, enum table_id id)
{
    const struct table_schema *schema = &table_schemas[id];
    if (schema->since_version > version)
        return SQLITE_DONE;
    if (is_in_blocks(schema, version))
        return load_blocks(database, profile, id);
    SCOPED_STRBUF(sql);
    SCOPED(memory) char *function = string_format("take_%s", schema->name);
    SCOPED(memory) char *row = memory_allocate_zeroed(1, schema->row_size);
    SCOPED(statement) sqlite3_stmt *statement = nullptr;
    struct table_load load = {profile, schema, {}, row};
    strbuf_appendf(&sql, "SELECT 1 FROM %s NOT INDEXED WHERE %s(rowid", schema->name, function);
    for (size_t i = 0; i < schema->field_count; i++)
        add_column(&sql, &schema->fields[i], version);
    strbuf_append(&sql, ")");
    int code = sqlite3_create_function(database, function, (int)schema->field_count + 1,
                                       SQLITE_UTF8 | SQLITE_DIRECTONLY, &load, add_row_callback, nullptr, nullptr);
    code = code ? code : sqlite3_prepare_v2(database, sql.bytes, -1, &statement, nullptr);
    code = code ? code : sqlite3_step(statement);
    *profile_get_table(profile, id) = load.rows;
    return code;
}

// Within a table, a reference is to an earlier row.
static bool are_references_valid(const struct profile *profile, enum table_id id, const struct field *field)
{
    const struct id_table *rows = profile_get_table(profile, id);
    const char *value = (const char *)rows->rows;
    uint32_t limit = profile_get_table(profile, field->range)->count;
    for (uint32_t row = 0; row < rows->count; row++) {
        uint32_t target = *(const uint32_t *)(value + row * table_schemas[id].row_size + field->offset);
        if (target != NO_ID && target >= (field->range == id ? row : limit))
            return false;
    }
    return true;
}

// Reports walk these chains for every sample, so their length is limited.
static enum table_id check_depths(const struct profile *profile)
{
    SCOPED(memory)
    uint32_t *depths =
        NEW_ARRAY(uint32_t, MAX(MAX(profile->frames.count, profile->stacks.count), profile->labels.count));
    for (uint32_t id = 0; id < profile->labels.count; id++) {
        uint32_t previous = profile->labels.rows[id].previous;
        if ((depths[id] = previous == NO_ID ? 1 : depths[previous] + 1) > LABELS_PER_SAMPLE_LIMIT)
            return TABLE_LABEL;
    }
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        uint32_t outer_frame = profile->frames.rows[id].inlined_into;
        if ((depths[id] = outer_frame == NO_ID ? 1 : depths[outer_frame] + 1) > INLINE_DEPTH_LIMIT)
            return TABLE_FRAME;
    }
    for (uint32_t id = 0; id < profile->stacks.count; id++) {
        uint32_t caller = profile->stacks.rows[id].caller;
        if ((depths[id] = caller == NO_ID ? 1 : depths[caller] + 1) > STACK_DEPTH_LIMIT + 1)
            return TABLE_STACK;
    }
    return TABLE_COUNT;
}

enum table_id rows_validate(const struct profile *profile, table_set checked_tables, table_set loaded_tables)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        const struct table_schema *schema = &table_schemas[id];
        for (const struct field *field = schema->fields; field < schema->fields + schema->field_count; field++) {
            if (!field_is_reference(field))
                continue;
            table_set endpoint_tables = TABLE_BIT(id) | TABLE_BIT(field->range);
            if ((endpoint_tables & loaded_tables) == endpoint_tables &&
                (endpoint_tables & checked_tables) != endpoint_tables && !are_references_valid(profile, id, field))
                return id;
        }
    }
    return check_depths(profile);
}
