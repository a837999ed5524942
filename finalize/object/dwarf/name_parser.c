#include "finalize/object/dwarf/name_parser.h"

#include "base/strbuf.h"

bool name_has_closure_type(struct string_span name)
{
    return memmem(name.start, name.length, CLANG_CLOSURE, strlen(CLANG_CLOSURE)) ||
           memmem(name.start, name.length, GCC_CLOSURE, strlen(GCC_CLOSURE));
}

static bool is_preceded_by(const char *name, size_t end, const char *token)
{
    return end >= strlen(token) && memcmp(name + end - strlen(token), token, strlen(token)) == 0;
}

// Returns the change in bracket depth at offset `offset`. The characters in "operator<" and "->" are not brackets.
static int get_depth_change(const char *name, size_t offset)
{
    char character = name[offset];
    if (character == '<' || character == '>') {
        bool is_doubled = offset && name[offset - 1] == character && is_preceded_by(name, offset - 1, "operator");
        if (is_doubled || is_preceded_by(name, offset, "operator") ||
            (character == '>' && is_preceded_by(name, offset, "-")))
            return 0;
    }
    static const int8_t depth_changes[UINT8_MAX + 1] = {['<'] = 1,  ['('] = 1,  ['['] = 1,  ['{'] = 1,
                                                        ['>'] = -1, [')'] = -1, [']'] = -1, ['}'] = -1};
    return depth_changes[(uint8_t)character];
}

static void add_argument(const char *name, size_t start, size_t end, string_spans *arguments)
{
    start += strspn(name + start, " ");
    while (end > start && name[end - 1] == ' ')
        end--;
    ARRAY_PUSH(arguments, (struct string_span){name + start, end - MIN(start, end)});
}

void split_template_arguments(const char *name, string_spans *arguments)
{
    size_t length = strlen(name), open_offset = length;
    if (!length || name[length - 1] != '>' || !get_depth_change(name, length - 1))
        return;
    for (int depth = 0; open_offset == length || depth;) {
        if (!open_offset)
            return;
        depth += get_depth_change(name, --open_offset);
    }
    size_t start = open_offset + 1;
    int depth = 0;
    for (size_t offset = start; offset + 1 < length; offset++) {
        depth += get_depth_change(name, offset);
        if (!depth && name[offset] == ',') {
            add_argument(name, start, offset, arguments);
            start = offset + 1;
        }
    }
    add_argument(name, start, length - 1, arguments);
}

size_t find_qualifier_length(const char *name, size_t length)
{
    int depth = 0;
    for (size_t offset = length; offset-- > 1;) {
        depth += get_depth_change(name, offset);
        if (!depth && name[offset] == ':' && name[offset - 1] == ':')
            return offset - 1;
    }
    return 0;
}

const char *parse_closure_position(const char *text, struct closure_position *position)
{
    if (!string_starts_with(text, CLANG_CLOSURE))
        return nullptr;
    position->file.start = text += strlen(CLANG_CLOSURE);
    for (; *text; text++) {
        char *end;
        if (*text == '/')
            position->file.start = text + 1;
        if (*text != ':')
            continue;
        position->file.length = (size_t)(text - position->file.start);
        position->line = (uint32_t)strtoul(text + 1, &end, 10);
        if (*end != ':')
            continue;
        position->column = (uint32_t)strtoul(end + 1, &end, 10);
        if (*end == ')')
            return end + 1;
    }
    return nullptr;
}
