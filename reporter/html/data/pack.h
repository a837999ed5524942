// Columns of numbers or strings in the encoding that the page's script decodes: zlib, then Base64.
#pragma once

#include "base/cli/json.h"

// Appends `number` as an unsigned LEB128 varint.
void pack_number(struct strbuf *column, uint64_t number);
// Appends `text`, with unprintable characters escaped, and a newline.
void pack_text(struct strbuf *column, const char *text);
// Stores each of `columns` in `object` under its name, and releases it.
void store_packed_columns(json_t *object, const char *const *names, struct strbuf *columns, size_t count);
// Returns the encoded size in bytes of the columns in `object`.
size_t get_packed_size(json_t *object);
