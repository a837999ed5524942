// Arena allocator for objects with one lifetime. Allocations are zeroed and never move; a zeroed arena is empty.
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t remaining_size;
};

__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
// The copy is followed by a zero byte.
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_copy_string(struct arena *arena, const char *string);
PRINTF_LIKE(2) char *arena_format(struct arena *arena, const char *format, ...);
// Returns `string` without its enclosing quotes, if it has any.
const char *arena_unquote_string(struct arena *arena, const char *string);
void arena_release(struct arena *arena);
