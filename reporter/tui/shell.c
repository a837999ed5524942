#include "reporter/tui/shell.h"

#include "base/cli/printable.h"

#include <ctype.h>

// A segment may need $'...' around it and a backslash after it, and an escaped byte occupies four columns.
constexpr int QUOTING_WIDTH = 5;
constexpr int ESCAPE_WIDTH = 4;
constexpr int MIN_LINE_WIDTH = QUOTING_WIDTH + 2 * ESCAPE_WIDTH;

static bool has_shell_metacharacters(const char *word)
{
    for (; *word; word++)
        if (!isalnum((unsigned char)*word) && !strchr("-_=+.,:/@%", *word))
            return true;
    return false;
}

static bool has_bytes_to_escape(const char *word)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, word);
    return printable_text.length != strlen(word) || strchr(word, '\'');
}

// A word wider than `width` continues on the next line, as adjacent quoted segments.
static void append_quoted_word(struct strbuf *out, const char *word, size_t width)
{
    bool uses_escapes = has_bytes_to_escape(word);
    const char *closing_quote = has_shell_metacharacters(word) ? "'" : "",
               *opening_quote = uses_escapes ? "$'" : closing_quote;
    size_t available_width = width - QUOTING_WIDTH, used_width = 0;
    strbuf_append(out, opening_quote);
    while (*word) {
        size_t size = uses_escapes ? 1 : printable_get_prefix_length(word, available_width - used_width);
        if (!size || (uses_escapes && used_width + ESCAPE_WIDTH > available_width)) {
            strbuf_appendf(out, "%s\\\n%s", closing_quote, opening_quote);
            used_width = 0;
            continue;
        }
        size_t start = out->length;
        if (uses_escapes && (*word < ' ' || *word > '~' || strchr("'\\", *word)))
            strbuf_appendf(out, "\\x%02x", (uint8_t)*word);
        else
            strbuf_append_bytes(out, word, size);
        used_width += printable_get_width(out->bytes + start);
        word += size;
    }
    strbuf_append(out, closing_quote);
}

static size_t get_last_line_width(const struct strbuf *text)
{
    const char *end = strrchr(strbuf_get_string(text), '\n');
    return printable_get_width(end ? end + 1 : strbuf_get_string(text));
}

// Starts a continuation line if the token does not fit on the current line.
static void append_token(struct strbuf *out, const char *token, size_t width)
{
    bool can_fit_on_line =
        !strchr(token, '\n') && get_last_line_width(out) + printable_get_width(token) + strlen("  \\") <= width;
    strbuf_appendf(out, "%s%s", can_fit_on_line ? " " : " \\\n", token);
}

void shell_append_command(struct strbuf *out, const option_arguments *arguments, size_t width)
{
    width = MAX(width, MIN_LINE_WIDTH);
    strbuf_append(out, "report");
    ARRAY_EACH(argument, arguments) {
        SCOPED_STRBUF(value);
        SCOPED(memory)
        char *name = string_format("-%s", string_equals(argument->name, "result-dir") ? "r" : argument->name);
        if (argument->value)
            append_quoted_word(&value, argument->value, width);
        SCOPED(memory) char *name_and_value = string_format("%s %s", name, strbuf_get_string(&value));
        bool is_on_one_line = value.length && printable_get_width(name_and_value) + strlen(" \\") <= width;
        append_token(out, is_on_one_line ? name_and_value : name, width);
        if (value.length && !is_on_one_line)
            append_token(out, value.bytes, width);
    }
    strbuf_append_char(out, '\n');
}

struct error *shell_split_arguments(const char *line, struct arena *arena, string_list *arguments)
{
    while (*(line += strspn(line, " "))) {
        SCOPED_STRBUF(word);
        char quote = 0;
        for (; *line && (quote || *line != ' '); line++) {
            if (*line == quote)
                quote = 0;
            else if (!quote && strchr("'\"", *line))
                quote = *line;
            else if (*line == '\\' && line[1] && (!quote || (quote == '"' && strchr("\"\\", line[1]))))
                strbuf_append_char(&word, *++line);
            else
                strbuf_append_char(&word, *line);
        }
        if (quote)
            return error_new_usage("the quote %c is not closed", quote);
        ARRAY_PUSH(arguments, arena_copy_string(arena, strbuf_get_string(&word)));
    }
    return nullptr;
}
