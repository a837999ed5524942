// JSON through Jansson, which takes only valid UTF-8.
#pragma once

#include "base/strbuf.h"

#include <jansson.h>

// Untrusted text as a JSON string, made printable.
json_t *json_create_printable(const char *string);
// Jansson's integers are signed, so a larger count becomes a real.
json_t *json_create_count(uint64_t count);
// Adds the value to `out`, and releases it.
void strbuf_append_json(struct strbuf *out, json_t *value, size_t flags);
