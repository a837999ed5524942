// The attributes of a chunk's samples that have too many values to be part of a context. A column has an entry only
// for each sample that has a value, so a recording of many events pays nothing for the fields of the others:
//
//     count of columns, then for each:  name, enum names, form, size, entries of (samples skipped, difference in value)
//     count of texts, then the texts    A text's value is its position here.
//
// Columns go by name, since a merge gives attributes other ids. Two may have one name, if their forms differ.
#pragma once

#include "base/array.h"
#include "base/id_table.h"
#include "schema/model/sample_value.h"
#include "schema/store/varint.h"

// A chunk ends once its columns are full. What one more sample adds fits in the rest of the limit.
constexpr int COLUMNS_FULL_SIZE = 8 << 20;
constexpr int COLUMNS_SIZE_LIMIT = 16 << 20;
constexpr int COLUMN_TEXT_LIMIT = 4096;
constexpr int ENUM_NAMES_SIZE_LIMIT = 16384;

struct column_buffer {
    const char *name, *enum_names;
    enum value_form form;
    ARRAY(uint8_t) entries;
    uint8_t *next, *limit; // Their end, or nullptr if there are none. One more fits while it is below the limit.
    uint64_t next_sample, previous_value;
    size_t last_text_start, last_text_size; // In the writer's texts.
};

struct interned_text {
    struct hash128 hash;
    size_t start;
};

// A zeroed one has no columns.
struct column_writer {
    ARRAY(struct column_buffer) buffers;
    ID_TABLE(struct interned_text, start) interned_texts;
    struct strbuf texts;
    size_t size; // An upper bound on what it would write.
};

// Returns the column's index. The strings must outlive the writer.
uint32_t column_writer_add(struct column_writer *writer, const char *name, const char *enum_names,
                           enum value_form form);
// The value for a text, which ends after `size` bytes or at a zero byte.
uint64_t column_writer_intern_text(struct column_writer *writer, uint32_t column, const char *text, size_t size);
// Writes at most `size` and two varints, and empties the columns.
uint8_t *column_writer_finish(struct column_writer *writer, uint8_t *out);
void column_writer_reserve_entry(struct column_writer *writer, struct column_buffer *buffer);
void column_writer_release(struct column_writer *writer);

// Samples come in order, and each has at most one value in a column.
HOT_INLINE void column_writer_add_value(struct column_writer *writer, uint32_t column, size_t sample, uint64_t value)
{
    struct column_buffer *buffer = &writer->buffers.items[column];
    if (buffer->next >= buffer->limit)
        column_writer_reserve_entry(writer, buffer);
    // Copied to locals, since the byte stores below may alias any member.
    uint64_t skipped_count = sample - buffer->next_sample, previous_value = buffer->previous_value;
    buffer->next_sample = sample + 1;
    buffer->previous_value = value;
    buffer->next = varint_write_delta(varint_write(buffer->next, skipped_count), value, &previous_value);
}

struct stored_column {
    const char *name, *enum_names;
    enum value_form form;
    struct cursor entries;
};

// Points into the bytes that it was read from. A zeroed one has no columns.
struct stored_columns {
    ARRAY(struct stored_column) list;
    string_list texts;
};

// `uncompressed` overruns if the bytes are bad.
void stored_columns_read(struct stored_columns *columns, struct cursor *uncompressed);
// Gives each sample's value of the attribute, which may be absent. False if the entries are bad.
bool stored_columns_expand(const struct stored_columns *columns, const char *name, struct value *values, size_t count);
void stored_columns_release(struct stored_columns *columns);
