#include "base/os/path.h"

#include "base/strbuf.h"

#include <ctype.h>

const char *path_get_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_get_recorded_basename(const char *path)
{
    const char *base = path_get_basename(path), *backslash = *path == '/' ? nullptr : strrchr(base, '\\');
    return backslash ? backslash + 1 : base;
}

char *path_get_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? string_format("%.*s", (int)MAX(slash - path, 1), path) : string_copy(".");
}

char *path_join(const char *directory, const char *name)
{
    bool has_slash = !*directory || string_ends_with(directory, "/") || *name == '/';
    return string_format("%s%s%s", directory, has_slash ? "" : "/", name);
}

void path_normalize(char *path)
{
    char *start = path + (*path == '/'), *out = start;
    size_t removable_count = 0;
    for (const char *in = start; *in;) {
        size_t length = strcspn(in, "/");
        const char *next = in + length + (in[length] == '/');
        bool is_parent = length == 2 && in[0] == '.' && in[1] == '.';
        if (is_parent && removable_count) {
            while (out > start && *--out != '/')
                continue;
            removable_count--;
        } else if (length && !(length == 1 && *in == '.')) {
            if (out > start)
                *out++ = '/';
            out = (char *)memmove(out, in, length) + length;
            removable_count += !is_parent;
        }
        in = next;
    }
    *out = '\0';
}

size_t path_count_common_suffix(const char *a, const char *b)
{
    size_t component_count = 0;
    for (size_t i = strlen(a), j = strlen(b); i && j && a[i - 1] == b[j - 1]; i--, j--)
        component_count += a[i - 1] == '/';
    return component_count;
}

static int normalize_windows_character(char character)
{
    return character == '\\' ? '/' : tolower((unsigned char)character);
}

size_t path_count_common_windows_suffix(const char *a, const char *b)
{
    size_t component_count = 0;
    for (size_t i = strlen(a), j = strlen(b);
         i && j && normalize_windows_character(a[i - 1]) == normalize_windows_character(b[j - 1]); i--, j--)
        component_count += normalize_windows_character(a[i - 1]) == '/';
    return component_count;
}

bool path_has_drive(const char *path)
{
    return isalpha((unsigned char)path[0]) && path[1] == ':' && normalize_windows_character(path[2]) == '/';
}

bool path_parse_number_suffix(const char *name, const char *prefix, uint32_t *number)
{
    if (!string_starts_with(name, prefix))
        return false;
    const char *digits = name + strlen(prefix);
    size_t length = strspn(digits, "0123456789");
    *number = (uint32_t)strtoul(digits, nullptr, 10);
    return length && length < 10 && !digits[length];
}
