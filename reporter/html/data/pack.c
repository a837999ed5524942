#include "reporter/html/data/pack.h"

#include "base/cli/printable.h"
#include "schema/store/varint.h"

#include <zlib.h>

// Higher levels take several times as long, and save a few percent.
constexpr int COMPRESSION_LEVEL = 4;

void pack_number(struct strbuf *column, uint64_t number)
{
    uint8_t *start = (uint8_t *)strbuf_reserve(column, VARINT_SIZE_LIMIT);
    strbuf_resize(column, column->length + (size_t)(varint_write(start, number) - start));
}

void pack_text(struct strbuf *column, const char *text)
{
    strbuf_append_printable(column, text);
    strbuf_append_char(column, '\n');
}

static void append_base64(struct strbuf *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t offset = 0; offset < size; offset += 3) {
        size_t count = MIN(size - offset, 3);
        uint32_t bits = 0;
        char group[] = "====";
        for (size_t i = 0; i < count; i++)
            bits |= (uint32_t)bytes[offset + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            group[i] = digits[bits >> (18 - 6 * i) & 63];
        strbuf_append_bytes(out, group, 4);
    }
}

static json_t *compress_column(const struct strbuf *column)
{
    SCOPED_STRBUF(base64_text);
    uLongf size = compressBound(column->length);
    SCOPED(memory) uint8_t *bytes = NEW_ARRAY(uint8_t, size);
    // The buffer has compressBound bytes, so the only possible error is Z_MEM_ERROR.
    if (compress2(bytes, &size, (const uint8_t *)strbuf_get_string(column), column->length, COMPRESSION_LEVEL) != Z_OK)
        exit_out_of_memory();
    append_base64(&base64_text, bytes, size);
    return json_stringn_nocheck(strbuf_get_string(&base64_text), base64_text.length);
}

void store_packed_columns(json_t *object, const char *const *names, struct strbuf *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_object_set_new(object, names[i], compress_column(&columns[i]));
        strbuf_release(&columns[i]);
    }
}

size_t get_packed_size(json_t *object)
{
    size_t size = 0;
    for (void *iterator = json_object_iter(object); iterator; iterator = json_object_iter_next(object, iterator))
        size += json_string_length(json_object_iter_value(iterator));
    return size;
}
