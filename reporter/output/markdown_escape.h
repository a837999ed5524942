// Escapes untrusted text for Markdown, so that it yields no markup, link, image, mention or cell delimiter. Backslash
// escapes are insufficient: code hosts detect mentions and links after rendering, everywhere but in code spans.
#pragma once

#include "base/strbuf.h"

// Only a table cell needs a backslash before a pipe, and only a table cell removes that backslash from a code span.
enum markdown_context { MARKDOWN_PARAGRAPH, MARKDOWN_TABLE_CELL };

// Appends `text`, which must be printable, as one code span.
void markdown_append_code_span(struct strbuf *out, const char *text, enum markdown_context context);
// Appends plain words and numbers unchanged, and every other word as a code span. Long text is truncated.
void markdown_append_text(struct strbuf *out, const char *text, enum markdown_context context);
