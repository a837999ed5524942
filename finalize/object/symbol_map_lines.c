#include "finalize/object/symbol_map_lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

char *symbol_map_read_line(struct strbuf *content, char **next)
{
    char *line = *next, *end = line ? memchr(line, '\n', (size_t)(content->bytes + content->length - line)) : nullptr;
    if (!end)
        return nullptr;
    *next = end + 1;
    while (end > line && (is_blank(end[-1]) || end[-1] == '\r' || !end[-1]))
        end--;
    *end = '\0';
    // A block that was never written reads as zeros, and cuts off the line before it.
    char *last_zero = memrchr(line, '\0', (size_t)(end - line));
    line = last_zero ? last_zero + 1 : line;
    return *line == *BYTE_ORDER_MARK && string_starts_with(line, BYTE_ORDER_MARK) ? line + strlen(BYTE_ORDER_MARK)
                                                                                  : line;
}

static unsigned get_hex_digit_value(char digit)
{
    unsigned decimal = (unsigned)digit - '0', letter = ((unsigned)digit | 0x20) - 'a';
    return decimal < 10 ? decimal : letter < 6 ? letter + 10 : 16;
}

// strtoull would take longer than all else that is done with a line.
bool symbol_map_read_hex(char **remainder, uint64_t *number)
{
    char *start = *remainder, *position;
    uint64_t value = 0;
    while (is_blank(*start))
        start++;
    if (start[0] == '0' && (start[1] | 0x20) == 'x')
        start += 2;
    for (position = start; get_hex_digit_value(*position) < 16; position++)
        value = value << 4 | get_hex_digit_value(*position);
    *number = value;
    *remainder = position;
    return position > start;
}

char *symbol_map_read_token(char **remainder)
{
    char *token = *remainder, *end;
    while (is_blank(*token))
        token++;
    for (end = token; *end && !is_blank(*end);)
        end++;
    *remainder = end + (*end != '\0');
    *end = '\0';
    return *token ? token : nullptr;
}
