#include "schema/store/columns.h"

uint32_t column_writer_add(struct column_writer *writer, const char *name, const char *enum_names, enum value_form form)
{
    enum_names = strlen(enum_names) > ENUM_NAMES_SIZE_LIMIT ? "" : enum_names;
    ARRAY_PUSH(&writer->buffers, (struct column_buffer){.name = name, .enum_names = enum_names, .form = form});
    return (uint32_t)writer->buffers.count - 1;
}

void column_writer_reserve_entry(struct column_writer *writer, struct column_buffer *buffer)
{
    constexpr int GROWTH_SIZE = 1024;
    constexpr int ENTRY_SIZE_LIMIT = 2 * VARINT_SIZE_LIMIT;
    size_t used_size = buffer->next ? (size_t)(buffer->next - buffer->entries.items) : 0;
    if (!buffer->next)
        writer->size += strlen(buffer->name) + strlen(buffer->enum_names) + (size_t)3 * VARINT_SIZE_LIMIT;
    writer->size += GROWTH_SIZE + ENTRY_SIZE_LIMIT;
    ARRAY_RESERVE(&buffer->entries, used_size + GROWTH_SIZE + ENTRY_SIZE_LIMIT);
    buffer->next = buffer->entries.items + used_size;
    buffer->limit = buffer->next + GROWTH_SIZE;
}

uint64_t column_writer_intern_text(struct column_writer *writer, uint32_t column, const char *text, size_t size)
{
    struct column_buffer *buffer = &writer->buffers.items[column];
    size = MIN(size, COLUMN_TEXT_LIMIT);
    size_t last_size = buffer->last_text_size;
    bool has_same_length = size == last_size || (size > last_size && !text[last_size]);
    if (buffer->next && has_same_length && memcmp(writer->texts.bytes + buffer->last_text_start, text, last_size) == 0)
        return buffer->previous_value;
    size = strnlen(text, size);
    struct interned_text new_text = {hash128_compute(text, size), writer->texts.length};
    uint32_t old_count = writer->interned_texts.count, id = ID_INTERN(&writer->interned_texts, &new_text);
    if (id == old_count) {
        strbuf_append_bytes(&writer->texts, text, size);
        strbuf_append_char(&writer->texts, '\0');
        writer->size += size + 1;
    }
    buffer->last_text_start = writer->interned_texts.rows[id].start;
    buffer->last_text_size = size;
    return id;
}

static uint8_t *write_string(uint8_t *out, const char *string)
{
    return mempcpy(out, string, strlen(string) + 1);
}

uint8_t *column_writer_finish(struct column_writer *writer, uint8_t *out)
{
    size_t used_count = 0;
    ARRAY_EACH(buffer, &writer->buffers)
        used_count += buffer->next != nullptr;
    out = varint_write(out, used_count);
    ARRAY_EACH(buffer, &writer->buffers) {
        if (!buffer->next)
            continue;
        size_t size = (size_t)(buffer->next - buffer->entries.items);
        out = write_string(write_string(out, buffer->name), buffer->enum_names);
        out = varint_write(varint_write(out, buffer->form), size);
        out = mempcpy(out, buffer->entries.items, size);
        buffer->next_sample = buffer->previous_value = 0;
        buffer->next = buffer->limit = nullptr;
    }
    out = varint_write(out, writer->interned_texts.count);
    out = mempcpy(out, strbuf_get_string(&writer->texts), writer->texts.length);
    id_table_release(&writer->interned_texts.table);
    strbuf_resize(&writer->texts, 0);
    writer->size = 0;
    return out;
}

void column_writer_release(struct column_writer *writer)
{
    ARRAY_EACH(buffer, &writer->buffers)
        free(buffer->entries.items);
    array_cleanup(&writer->buffers);
    id_table_release(&writer->interned_texts.table);
    strbuf_release(&writer->texts);
}

void stored_columns_read(struct stored_columns *columns, struct cursor *uncompressed)
{
    for (uint64_t remaining_count = cursor_read_varint(uncompressed); remaining_count && !uncompressed->overrun;
         remaining_count--) {
        struct stored_column column = {.name = cursor_read_string(uncompressed)};
        column.enum_names = cursor_read_string(uncompressed);
        uint64_t form = cursor_read_varint(uncompressed);
        uncompressed->overrun |= form == VALUE_ABSENT || form >= VALUE_FORM_COUNT;
        column.form = uncompressed->overrun ? VALUE_NUMBER : (enum value_form)form;
        column.entries = cursor_read_slice(uncompressed, cursor_read_varint(uncompressed));
        ARRAY_PUSH(&columns->list, column);
    }
    for (uint64_t remaining_count = cursor_read_varint(uncompressed); remaining_count && !uncompressed->overrun;
         remaining_count--)
        ARRAY_PUSH(&columns->texts, cursor_read_string(uncompressed));
}

static bool expand_column(const struct stored_column *column, const string_list *texts, struct value *values,
                          size_t count)
{
    struct cursor entries = column->entries;
    uint64_t number = 0;
    for (uint64_t sample = 0; cursor_get_remaining(&entries); sample++) {
        sample = add_saturating(sample, cursor_read_varint(&entries));
        varint_read_delta(&entries, &number);
        if (sample >= count || (column->form == VALUE_TEXT && number >= texts->count))
            return false;
        values[sample] = column->form == VALUE_TEXT ? (struct value){0, texts->items[number], VALUE_TEXT}
                                                    : (struct value){number, column->enum_names, column->form};
    }
    return !entries.overrun;
}

bool stored_columns_expand(const struct stored_columns *columns, const char *name, struct value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (struct value){.text = ""};
    ARRAY_EACH(column, &columns->list)
        if (string_equals(column->name, name) && !expand_column(column, &columns->texts, values, count))
            return false;
    return true;
}

void stored_columns_release(struct stored_columns *columns)
{
    array_cleanup(&columns->list);
    array_cleanup(&columns->texts);
}
