#include "reporter/export/formatting.h"

#include "base/cli/json.h"
#include "base/cli/printable.h"

void strbuf_append_padded_decimal(struct strbuf *out, uint64_t number, size_t width, char fill_character)
{
    char digits[sizeof "18446744073709551615"];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    size_t length = sizeof digits - start;
    if (length < width)
        strbuf_append_repeated(out, fill_character, width - length);
    strbuf_append_bytes(out, digits + start, length);
}

void strbuf_append_millionths(struct strbuf *out, uint64_t number)
{
    constexpr int MILLION = 1000000;
    constexpr int DECIMALS = 6;
    strbuf_append_decimal(out, number / MILLION);
    strbuf_append_char(out, '.');
    strbuf_append_padded_decimal(out, number % MILLION, DECIMALS, '0');
}

void strbuf_append_json_string(struct strbuf *out, const char *string)
{
    strbuf_append_json(out, json_create_printable(string), 0);
}

void strbuf_append_token(struct strbuf *out, const char *token, const char *forbidden_characters)
{
    size_t start = out->length;
    strbuf_append_printable(out, *token ? token : "[Unknown]");
    for (char *match = out->bytes + start; (match = strpbrk(match, forbidden_characters));)
        *match = '_';
}

const char *module_get_path_or_name(const struct module *module)
{
    const char *path = module_get_display_path(module);
    return *path ? path : module->name;
}
