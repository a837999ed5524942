#include "base/cli/csv.h"

#include "base/cli/printable.h"

void csv_append_cell(struct strbuf *line, const char *cell, const char *delimiter)
{
    SCOPED_STRBUF(escaped);
    const char *first_character = cell + strspn(cell, " ");
    if (*first_character && strchr("=+-@", *first_character))
        strbuf_append_char(&escaped, '\'');
    strbuf_append_printable(&escaped, cell);
    const char *remainder = strbuf_get_string(&escaped);
    if (!strchr(remainder, '"') && !strstr(remainder, delimiter)) {
        strbuf_append(line, remainder);
        return;
    }
    strbuf_append_char(line, '"');
    for (const char *quote; (quote = strchr(remainder, '"')); remainder = quote + 1) {
        strbuf_append_bytes(line, remainder, (size_t)(quote + 1 - remainder));
        strbuf_append_char(line, '"');
    }
    strbuf_append(line, remainder);
    strbuf_append_char(line, '"');
}
