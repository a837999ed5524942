#include "base/cli/json.h"

#include "base/cli/printable.h"

json_t *json_create_printable(const char *string)
{
    SCOPED_STRBUF(escaped);
    strbuf_append_printable(&escaped, string);
    return json_string_nocheck(strbuf_get_string(&escaped));
}

json_t *json_create_count(uint64_t count)
{
    return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

static int append_chunk(const char *chunk, size_t size, void *out)
{
    strbuf_append_bytes(out, chunk, size);
    return 0;
}

void strbuf_append_json(struct strbuf *out, json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_chunk, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)))
        exit_out_of_memory();
    json_decref(value);
}
