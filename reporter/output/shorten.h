// Shortens printable names to a display width.
#pragma once

#include "base/strbuf.h"

// Elides template arguments first, innermost first, and then outer scopes.
void strbuf_append_shortened(struct strbuf *out, const char *name, size_t width);
// Like strbuf_append_shortened, but first escapes unprintable characters in `name`.
void strbuf_append_printable_shortened(struct strbuf *out, const char *name, size_t width);
// Removes each template argument list, with its angle brackets.
void strbuf_append_without_template_arguments(struct strbuf *out, const char *name);
// Retains the prefix of `name`, for names such as those of modules.
void strbuf_append_truncated(struct strbuf *out, const char *name, size_t width);
