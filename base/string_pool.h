// Interned strings: equal strings are one pointer, so they compare and hash as integers and can stand in an id
// table's key. They last as long as the pool. A zeroed pool is empty.
#pragma once

#include "base/arena.h"
#include "base/id_table.h"

struct pooled_string {
    struct hash128 hash;
    const char *string;
};

struct string_pool {
    ID_TABLE(struct pooled_string, string) strings;
    struct arena arena;
};

// nullptr counts as the empty string.
const char *string_pool_add(struct string_pool *pool, const char *string);
// Adds the string, and says whether it was not there before.
bool string_pool_add_new(struct string_pool *pool, const char *string);
// Stops at a zero byte, if there is one.
const char *string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size);
PRINTF_LIKE(2) const char *string_pool_format(struct string_pool *pool, const char *format, ...);
void string_pool_release(struct string_pool *pool);
