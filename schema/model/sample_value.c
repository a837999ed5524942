#include "schema/model/sample_value.h"

#include <inttypes.h>

void enum_names_add_line(struct strbuf *enum_names, uint64_t mask, uint64_t bits, const char *name)
{
    if (*name && !strchr(name, '\n'))
        strbuf_appendf(enum_names, "%" PRIx64 " %" PRIx64 " %s\n", mask, bits, name);
}

void enum_names_add_delimiter(struct strbuf *enum_names, const char *delimiter)
{
    if (!strchr(delimiter, '\n'))
        strbuf_appendf(enum_names, "0 1 %s\n", delimiter);
}

bool enum_names_format_value(const char *enum_names, uint64_t number, struct strbuf *out)
{
    size_t start = out->length, delimiter_length = 1;
    const char *delimiter = "|";
    uint64_t unmatched_bits = number;
    for (const char *end; (end = strchr(enum_names, '\n')); enum_names = end + 1) {
        char *name;
        uint64_t mask = strtoull(enum_names, &name, 16), bits = strtoull(name, &name, 16);
        if (++name > end)
            continue;
        size_t name_length = (size_t)(end - name);
        bool has_name = out->length > start;
        if (!mask && bits == 1) {
            delimiter = name;
            delimiter_length = name_length;
        }
        if (!name_length || (number & mask) != bits || (unmatched_bits & bits) != bits || (!mask && has_name))
            continue;
        if (has_name && *name != '+') // That is a suffix, as in "R+".
            strbuf_append_bytes(out, delimiter, delimiter_length);
        strbuf_append_bytes(out, name, name_length);
        unmatched_bits = mask ? unmatched_bits & ~mask : 0;
    }
    if (out->length > start && unmatched_bits)
        strbuf_appendf(out, "%.*s0x%" PRIx64, (int)delimiter_length, delimiter, unmatched_bits);
    return out->length > start;
}
