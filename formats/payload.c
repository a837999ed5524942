#include "formats/payload.h"

#include <inttypes.h>

constexpr int FORMATTED_ITEM_LIMIT = 64;

const struct payload_field *payload_find_field(const payload_fields *fields, const char *name)
{
    ARRAY_EACH(field, fields)
        if (string_equals(field->name, name))
            return field;
    return nullptr;
}

static uint64_t read_item(const struct payload_field *field, struct cursor bytes, size_t index)
{
    struct payload_field item = {
        .offset = (uint32_t)index * field->item_size, .size = field->item_size, .form = VALUE_NUMBER};
    return payload_read_number(&item, &bytes);
}

// Returns the bits of the array from `index` to the end of the item that contains that bit.
static uint64_t read_bits(const struct payload_field *field, struct cursor bytes, size_t index)
{
    size_t item_bits = 8 * (size_t)field->item_size;
    return read_item(field, bytes, index / item_bits) >> index % item_bits;
}

static void format_cpu_list(const struct payload_field *field, struct cursor bytes, size_t bit_count,
                            struct strbuf *out)
{
    for (size_t cpu = 0; cpu < bit_count; cpu++) {
        size_t first_cpu = cpu;
        while (cpu < bit_count && (read_bits(field, bytes, cpu) & 1))
            cpu++;
        if (cpu > first_cpu)
            strbuf_appendf(out, "%s%zu", out->length ? "," : "", first_cpu);
        if (cpu > first_cpu + 1)
            strbuf_appendf(out, "-%zu", cpu - 1);
    }
}

static void format_bitmask(const struct payload_field *field, struct cursor bytes, size_t bit_count, struct strbuf *out)
{
    for (size_t index = bit_count; index; index -= 8)
        strbuf_appendf(out, "%s%02x", out->length && index % 32 == 0 ? "," : "",
                       (uint8_t)read_bits(field, bytes, index - 8));
}

// Bytes are decimal, as in an IPv4 address, and wider items are hexadecimal.
static void format_numbers(const struct payload_field *field, struct cursor bytes, size_t item_count,
                           struct strbuf *out)
{
    for (size_t i = 0; i < MIN(item_count, FORMATTED_ITEM_LIMIT); i++)
        strbuf_appendf(out, field->item_size == 1 ? "%s%" PRIu64 : "%s%#" PRIx64, i ? " " : "",
                       read_item(field, bytes, i));
    if (item_count > FORMATTED_ITEM_LIMIT)
        strbuf_append(out, " ...");
}

void payload_format_array(const struct payload_field *field, struct cursor bytes, struct strbuf *out)
{
    size_t item_count = cursor_get_remaining(&bytes) / field->item_size, bit_count = item_count * field->item_size * 8;
    strbuf_resize(out, 0);
    if (field->array_format == ARRAY_FORMAT_CPU_LIST)
        format_cpu_list(field, bytes, bit_count, out);
    else if (field->array_format == ARRAY_FORMAT_BITMASK)
        format_bitmask(field, bytes, bit_count, out);
    else
        format_numbers(field, bytes, item_count, out);
}
