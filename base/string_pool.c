#include "base/string_pool.h"

#include "base/strbuf.h"

const char *string_pool_add(struct string_pool *pool, const char *string)
{
    return string_pool_add_bytes(pool, string, string ? strlen(string) : 0);
}

const char *string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size)
{
    size = size ? strnlen(bytes, size) : 0;
    struct pooled_string *entry =
        ID_ROW(&pool->strings, &(struct pooled_string){hash128_compute(bytes, size), nullptr});
    if (!entry->string)
        entry->string = arena_copy(&pool->arena, bytes, size);
    return entry->string;
}

const char *string_pool_format(struct string_pool *pool, const char *format, ...)
{
    SCOPED_STRBUF(text);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&text, format, arguments);
    va_end(arguments);
    return string_pool_add_bytes(pool, text.bytes, text.length);
}

bool string_pool_add_new(struct string_pool *pool, const char *string)
{
    uint32_t old_count = pool->strings.count;
    string_pool_add(pool, string);
    return pool->strings.count > old_count;
}

void string_pool_release(struct string_pool *pool)
{
    id_table_release(&pool->strings.table);
    arena_release(&pool->arena);
}
