#include "base/cli/printable.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
}

static bool is_bidi_control(wchar_t character)
{
    return (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

// XML cannot hold these, not even as references.
static bool is_noncharacter(wchar_t character)
{
    return character == 0xfffe || character == 0xffff;
}

// The size of the first character and its width, which is negative if it cannot be shown.
static size_t decode_character(const char *string, int *width)
{
    if ((uint8_t)*string < 0x80) {
        *width = *string >= ' ' && *string != 0x7f ? 1 : -1;
        return 1;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    locale_t previous_locale = uselocale(utf8_locale);
    wchar_t character = 0;
    size_t size = mbrtowc(&character, string, strnlen(string, 4), &(mbstate_t){});
    bool is_printable = size <= 4 && character <= 0x10ffff && !iswcntrl((wint_t)character) &&
                        !is_bidi_control(character) && !is_noncharacter(character);
    *width = is_printable ? abs(wcwidth(character)) : -1;
    uselocale(previous_locale);
    return is_printable ? size : 1;
}

void strbuf_append_printable(struct strbuf *buffer, const char *string)
{
    while (*string) {
        const char *run = string;
        int width = 0;
        while (*string >= ' ' && *string < 0x7f)
            string++;
        for (size_t size; *string && (size = decode_character(string, &width), width >= 0);)
            string += size;
        strbuf_append_bytes(buffer, run, (size_t)(string - run));
        if (*string)
            strbuf_appendf(buffer, "\\x%02x", (uint8_t)*string++);
    }
}

size_t printable_get_width(const char *string)
{
    size_t total_width = 0;
    for (; *string >= ' ' && *string < 0x7f; string++)
        total_width++;
    while (*string) {
        int width;
        string += decode_character(string, &width);
        total_width += (size_t)abs(width);
    }
    return total_width;
}

size_t printable_get_prefix_length(const char *string, size_t width)
{
    size_t length = 0;
    while (string[length]) {
        int next_width;
        size_t size = decode_character(string + length, &next_width);
        if ((size_t)abs(next_width) > width)
            break;
        width -= (size_t)abs(next_width);
        length += size;
    }
    return length;
}
