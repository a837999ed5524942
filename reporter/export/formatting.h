// Formatting of numbers and names for exports. Numbers are formatted per sample, where printf would dominate the run
// time.
#pragma once

#include "base/strbuf.h"
#include "reporter/query/grouping.h"

// Left-pads `number` with `fill_character` to `width` characters.
void strbuf_append_padded_decimal(struct strbuf *out, uint64_t number, size_t width, char fill_character);
// Appends `number` / 1,000,000 with six decimals.
void strbuf_append_millionths(struct strbuf *out, uint64_t number);
// Appends untrusted `string` as a JSON string, with unprintable characters escaped.
void strbuf_append_json_string(struct strbuf *out, const char *string);
// Appends untrusted `token`, printable and never empty. Each of `forbidden_characters` is replaced by an underscore.
void strbuf_append_token(struct strbuf *out, const char *token, const char *forbidden_characters);
// Returns the module's path, or its name if it has no path. The string may be unprintable.
const char *module_get_path_or_name(const struct module *module);

static inline void strbuf_append_decimal(struct strbuf *out, uint64_t number)
{
    strbuf_append_padded_decimal(out, number, 0, ' ');
}

// Appends a comma unless `index` is 0. Call it before each element of a JSON array.
static inline void strbuf_append_list_separator(struct strbuf *out, size_t index)
{
    if (index)
        strbuf_append_char(out, ',');
}
