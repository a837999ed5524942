// How the rows of a profile map to the tables of result.sql. Writing, reading, checking and copying all follow this.
#pragma once

#include "schema/model/row_types.h"

constexpr int RESULT_VERSION = 3;
constexpr int RESULT_APPLICATION_ID = 0x61667470 /* "aftp" */;

enum table_id {
    TABLE_INPUT,
    TABLE_EVENT,
    TABLE_PROCESS,
    TABLE_THREAD,
    TABLE_ATTRIBUTE,
    TABLE_LABEL,
    TABLE_CONTEXT,
    TABLE_MODULE,
    TABLE_FILE,
    TABLE_FUNCTION,
    TABLE_FRAME,
    TABLE_LOCATION,
    TABLE_STACK,
    TABLE_TOTAL,
    TABLE_DIAGNOSTIC,
    TABLE_COUNT,
};

// A bit for each table.
typedef unsigned table_set;
#define TABLE_BIT(id) (1U << (id))
#define ALL_TABLES (TABLE_BIT(TABLE_COUNT) - 1)
#define CODE_TABLES                                                                                         \
    (TABLE_BIT(TABLE_MODULE) | TABLE_BIT(TABLE_FILE) | TABLE_BIT(TABLE_FUNCTION) | TABLE_BIT(TABLE_FRAME) | \
     TABLE_BIT(TABLE_LOCATION) | TABLE_BIT(TABLE_STACK))

enum field_type { FIELD_TEXT, FIELD_U64, FIELD_I32, FIELD_U32, FIELD_REAL, FIELD_ENUM, FIELD_ID, FIELD_OPTIONAL_ID };

struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    uint32_t range; // The table that an id refers to, or the count of an enum's values.
    // In a result from before the version that brought it, it is the fallback: a number, no id, or empty text.
    uint32_t since_version, default_value;
};

static inline bool field_is_reference(const struct field *field)
{
    return field->type == FIELD_ID || field->type == FIELD_OPTIONAL_ID;
}

struct table_schema {
    const char *name;
    size_t offset, row_size;
    const struct field *fields;
    size_t field_count;
    uint32_t since_version;        // Before that version, it is empty.
    uint32_t blocks_since_version; // From that version on, it is stored in blocks. 0 if it never is.
};

// A table refers only to itself and to those before it.
extern const struct table_schema table_schemas[TABLE_COUNT];

static inline struct id_table *profile_get_table(const struct profile *profile, enum table_id id)
{
    return (struct id_table *)((char *)profile + table_schemas[id].offset);
}

// Replaces the strings of a row with the profile's own copies.
void profile_intern_row_strings(struct profile *profile, enum table_id id, void *row);
