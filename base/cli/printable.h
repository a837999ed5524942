// Untrusted bytes as text that is safe to show: valid UTF-8 without control characters. Everything else becomes a
// visible \xNN escape, so that distinct names stay distinct. The result does not depend on the user's locale.
#pragma once

#include "base/strbuf.h"

void strbuf_append_printable(struct strbuf *buffer, const char *string);
// Terminal columns taken by a printable string.
size_t printable_get_width(const char *string);
// How many leading bytes of a printable string fit in `width` columns.
size_t printable_get_prefix_length(const char *string, size_t width);
