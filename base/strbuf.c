#include "base/strbuf.h"

#include "base/array.h"

#include <stdio.h>

char *strbuf_reserve(struct strbuf *buffer, size_t size)
{
    buffer->bytes = array_reserve(buffer->bytes, &buffer->capacity, buffer->length + size + 1, 1);
    buffer->bytes[buffer->length] = '\0';
    return buffer->bytes + buffer->length;
}

void strbuf_resize(struct strbuf *buffer, size_t length)
{
    buffer->length = length;
    if (buffer->bytes)
        buffer->bytes[length] = '\0';
}

void strbuf_append_bytes(struct strbuf *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(strbuf_reserve(buffer, size), bytes, size);
    strbuf_resize(buffer, buffer->length + size);
}

void strbuf_append(struct strbuf *buffer, const char *string)
{
    strbuf_append_bytes(buffer, string, strlen(string));
}

void strbuf_append_char(struct strbuf *buffer, char character)
{
    strbuf_append_bytes(buffer, &character, 1);
}

void strbuf_append_repeated(struct strbuf *buffer, char character, size_t count)
{
    memset(strbuf_reserve(buffer, count), character, count);
    strbuf_resize(buffer, buffer->length + count);
}

void strbuf_append_item(struct strbuf *buffer, const char *separator, const char *item)
{
    if (buffer->length)
        strbuf_append(buffer, separator);
    strbuf_append(buffer, item);
}

void strbuf_vappendf(struct strbuf *buffer, const char *format, va_list arguments)
{
    // vsnprintf is very slow at counting output that exceeds its buffer, so try a large buffer first.
    char stack_buffer[4096];
    va_list arguments_copy;
    va_copy(arguments_copy, arguments);
    int written_size = vsnprintf(stack_buffer, sizeof stack_buffer, format, arguments);
    size_t length = (size_t)MAX(written_size, 0);
    char *out = strbuf_reserve(buffer, length);
    if (length < sizeof stack_buffer)
        memcpy(out, stack_buffer, length);
    else
        vsnprintf(out, length + 1, format, arguments_copy);
    va_end(arguments_copy);
    strbuf_resize(buffer, buffer->length + length);
}

void strbuf_appendf(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(buffer, format, arguments);
    va_end(arguments);
}

void strbuf_append_hex(struct strbuf *buffer, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        strbuf_appendf(buffer, "%02x", ((const uint8_t *)bytes)[i]);
}

void strbuf_append_u32(struct strbuf *buffer, uint32_t value)
{
    strbuf_append_bytes(buffer, &value, sizeof value);
}

void strbuf_append_u64(struct strbuf *buffer, uint64_t value)
{
    strbuf_append_bytes(buffer, &value, sizeof value);
}

const char *strbuf_get_string(const struct strbuf *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *strbuf_detach(struct strbuf *buffer)
{
    strbuf_reserve(buffer, 0);
    char *string = buffer->bytes;
    *buffer = (struct strbuf){};
    return string;
}

void strbuf_release(struct strbuf *buffer)
{
    free(buffer->bytes);
    *buffer = (struct strbuf){};
}

char *string_format(const char *format, ...)
{
    struct strbuf buffer = {};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&buffer, format, arguments);
    va_end(arguments);
    return strbuf_detach(&buffer);
}

char *string_copy(const char *string)
{
    return string_format("%s", string);
}

bool string_starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool string_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && string_equals(string + length - suffix_length, suffix);
}

int string_compare_indirect(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
