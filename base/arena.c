#include "base/arena.h"

#include "base/strbuf.h"

constexpr int BLOCK_SIZE = 32 << 10;
constexpr int ALIGNMENT = 8;

struct arena_block {
    struct arena_block *previous;
    uint64_t bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (MAX(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->remaining_size) {
        arena->remaining_size = MAX(size, BLOCK_SIZE);
        struct arena_block *block = memory_allocate_zeroed(1, sizeof *block + arena->remaining_size);
        block->previous = arena->blocks;
        arena->blocks = block;
        arena->next = (char *)block->bytes;
    }
    arena->remaining_size -= size;
    arena->next += size;
    return arena->next - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_string(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    SCOPED_STRBUF(text);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&text, format, arguments);
    va_end(arguments);
    return arena_copy(arena, text.bytes, text.length);
}

const char *arena_unquote_string(struct arena *arena, const char *string)
{
    size_t length = strlen(string);
    bool is_quoted = length >= 2 && strchr("\"'", *string) && string[length - 1] == *string;
    return is_quoted ? arena_copy(arena, string + 1, length - 2) : string;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){};
}
