// A growable, zero-terminated byte buffer, and helpers for C strings. A zeroed strbuf is empty.
#pragma once

#include "base/memory.h"

#include <stdarg.h>

struct strbuf {
    char *bytes;
    size_t length, capacity;
};

// Reserves `size` more bytes and returns the end of the content. Call strbuf_resize after writing there.
char *strbuf_reserve(struct strbuf *buffer, size_t size);
void strbuf_resize(struct strbuf *buffer, size_t length);
void strbuf_append_bytes(struct strbuf *buffer, const void *bytes, size_t size);
void strbuf_append(struct strbuf *buffer, const char *string);
void strbuf_append_char(struct strbuf *buffer, char character);
void strbuf_append_repeated(struct strbuf *buffer, char character, size_t count);
// Adds `separator` first unless the buffer is empty.
void strbuf_append_item(struct strbuf *buffer, const char *separator, const char *item);
PRINTF_LIKE(2) void strbuf_appendf(struct strbuf *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void strbuf_vappendf(struct strbuf *buffer, const char *format,
                                                           va_list arguments);
void strbuf_append_hex(struct strbuf *buffer, const void *bytes, size_t size);
void strbuf_append_u32(struct strbuf *buffer, uint32_t value); // In the host's byte order, as is the next.
void strbuf_append_u64(struct strbuf *buffer, uint64_t value);
const char *strbuf_get_string(const struct strbuf *buffer);
char *strbuf_detach(struct strbuf *buffer);
void strbuf_release(struct strbuf *buffer);
#define SCOPED_STRBUF(name) SCOPED_VALUE(strbuf) struct strbuf name = {}

__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *string_format(const char *format, ...);
__attribute__((returns_nonnull)) char *string_copy(const char *string);
bool string_starts_with(const char *string, const char *prefix);
bool string_ends_with(const char *string, const char *suffix);
// For qsort over an array of strings.
int string_compare_indirect(const void *a, const void *b);

static inline bool string_equals(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline const char *get_plural_suffix(uint64_t count)
{
    return count == 1 ? "" : "s";
}
