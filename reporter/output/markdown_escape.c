#include "reporter/output/markdown_escape.h"

#include "base/cli/printable.h"
#include "reporter/output/shorten.h"

#include <ctype.h>

constexpr int PROSE_WIDTH_LIMIT = 600;

static size_t get_longest_backtick_run(const char *text)
{
    size_t max_length = 0;
    for (const char *position = text; (position = strchr(position, '`')); position += strspn(position, "`"))
        max_length = MAX(max_length, strspn(position, "`"));
    return max_length;
}

void markdown_append_code_span(struct strbuf *out, const char *text, enum markdown_context context)
{
    if (!text[strspn(text, " ")])
        return;
    bool is_cell = context == MARKDOWN_TABLE_CELL;
    size_t fence_length = get_longest_backtick_run(text) + 1;
    // CommonMark strips one space from each end of a code span if both ends have one.
    const char *padding = fence_length > 1 || (*text == ' ' && string_ends_with(text, " ")) ? " " : "";
    strbuf_append_repeated(out, '`', fence_length);
    strbuf_append(out, padding);
    for (const char *position = text; *position; position++) {
        if (is_cell && *position == '|')
            strbuf_append(out, "\\|");
        else if (is_cell && *position == '\\' &&
                 position[1] == '|') // Renderers differ on whether it cancels the escape.
            strbuf_append(out, "\\x5c");
        else
            strbuf_append_char(out, *position);
    }
    strbuf_append(out, padding);
    strbuf_append_repeated(out, '`', fence_length);
}

// Whether `word` has only alphanumerics and the punctuation of numbers, options and built-in titles.
static bool is_safe_word(const char *word)
{
    size_t colon_count = 0;
    for (const char *position = word; *position; position++) {
        bool is_in_number = *position == '.' && position > word && isdigit((unsigned char)position[-1]) &&
                            isdigit((unsigned char)position[1]);
        bool is_sign = (*position == '-' || *position == '+') && isalnum((unsigned char)position[1]);
        colon_count += *position == ':';
        if (!isalnum((unsigned char)*position) && !is_in_number && !is_sign && !strchr("%':()", *position))
            return false;
    }
    return colon_count < 2;
}

// Returns the length of `word` without trailing punctuation and unmatched closing parentheses.
static size_t trim_trailing_punctuation(const char *word, size_t length)
{
    size_t open_count = 0, close_count = 0;
    for (size_t i = 0; i < length; i++) {
        open_count += word[i] == '(';
        close_count += word[i] == ')';
    }
    while (length && (strchr(".,;:", word[length - 1]) || (word[length - 1] == ')' && close_count-- > open_count)))
        length--;
    return length;
}

void markdown_append_text(struct strbuf *out, const char *text, enum markdown_context context)
{
    SCOPED_STRBUF(printable_text);
    SCOPED_STRBUF(truncated_text);
    strbuf_append_printable(&printable_text, text);
    const char *remaining_text = strbuf_get_string(&printable_text);
    if (printable_get_width(remaining_text) > PROSE_WIDTH_LIMIT) {
        strbuf_append_truncated(&truncated_text, remaining_text, PROSE_WIDTH_LIMIT);
        remaining_text = strbuf_get_string(&truncated_text);
    }
    while (*(remaining_text += strspn(remaining_text, " "))) {
        size_t token_length = strcspn(remaining_text, " "),
               length = trim_trailing_punctuation(remaining_text, token_length);
        SCOPED(memory) char *word = string_format("%.*s", (int)length, remaining_text);
        // A word between colons would be an emoji shortcode.
        if (is_safe_word(word) && !(strchr(word, ':') && remaining_text[length] == ':'))
            strbuf_append(out, word);
        else
            markdown_append_code_span(out, word, context);
        strbuf_append_bytes(out, remaining_text + length, token_length - length + (remaining_text[token_length] != 0));
        remaining_text += token_length;
    }
}
