#include "reporter/output/shorten.h"

#include "base/cli/printable.h"

#define ELLIPSIS "..."

// In these three functions, `position` points into `name`.
static bool is_operator_symbol(const char *name, const char *position)
{
    const char *symbol = position - (position > name && position[-1] == *position);
    return (size_t)(symbol - name) >= strlen("operator") && string_starts_with(symbol - strlen("operator"), "operator");
}

static bool is_argument_list_start(const char *name, const char *position)
{
    return (*position == '<' || *position == '(') && !is_operator_symbol(name, position) &&
           !string_starts_with(position, "()") && !string_starts_with(position, "(anon");
}

// An argument list must be open at `position`.
static bool is_argument_list_end(const char *name, const char *position)
{
    return (*position == '>' || *position == ')') && !is_operator_symbol(name, position) && position[-1] != '(' &&
           position[-1] != '-' && !(position - name >= 9 && string_starts_with(position - 9, "namespace)"));
}

void strbuf_append_without_template_arguments(struct strbuf *out, const char *name)
{
    size_t depth = 0;
    for (const char *position = name; *position; position++) {
        depth += *position == '<' && is_argument_list_start(name, position);
        if (!depth)
            strbuf_append_char(out, *position);
        depth -= depth && *position == '>' && is_argument_list_end(name, position);
    }
}

// Replaces argument lists nested deeper than `retained_depth` with an ellipsis. Returns the maximum nesting depth.
static size_t append_collapsed_name(struct strbuf *out, const char *name, size_t retained_depth)
{
    size_t depth = 0, max_depth = 0;
    for (const char *position = name; *position; position++) {
        depth -= depth && is_argument_list_end(name, position);
        if (depth <= retained_depth)
            strbuf_append_char(out, *position);
        if (is_argument_list_start(name, position) && depth++ == retained_depth)
            strbuf_append(out, ELLIPSIS);
        max_depth = MAX(max_depth, depth);
    }
    return max_depth;
}

// Retains the suffix of `name`, which is the most specific part: the function name, or the base name of a path.
static void append_name_suffix(struct strbuf *out, const char *name, size_t width)
{
    size_t available_width = width - MIN(width, strlen(ELLIPSIS));
    const char *start = name + printable_get_prefix_length(name, printable_get_width(name) - available_width);
    while (printable_get_width(start) > available_width) // A double-width character spans the boundary.
        start += MAX(printable_get_prefix_length(start, 2), 1);
    const char *scope = strstr(start, "::");
    strbuf_append_bytes(out, ELLIPSIS, MIN(width, strlen(ELLIPSIS)));
    strbuf_append(out, scope && (size_t)(scope - start) < available_width / 3 ? scope : start);
}

// Retains the label of a loop name, which distinguishes it from the other loops of its function.
static void append_label_and_suffix(struct strbuf *out, const char *name, size_t width)
{
    constexpr int MIN_FUNCTION_WIDTH = 8;
    const char *function = string_starts_with(name, "[Loop") ? strstr(name, " in ") : nullptr;
    size_t label_length = function ? (size_t)(function - name) + strlen(" in ") : 0;
    if (label_length + MIN_FUNCTION_WIDTH > width)
        label_length = 0;
    strbuf_append_bytes(out, name, label_length);
    append_name_suffix(out, name + label_length, width - label_length);
}

void strbuf_append_truncated(struct strbuf *out, const char *name, size_t width)
{
    size_t ellipsis_length = MIN(width, strlen(ELLIPSIS));
    strbuf_append_bytes(out, name, printable_get_prefix_length(name, width - ellipsis_length));
    strbuf_append_bytes(out, ELLIPSIS, ellipsis_length);
}

void strbuf_append_shortened(struct strbuf *out, const char *name, size_t width)
{
    constexpr int MAX_RETAINED_DEPTH = 6;
    SCOPED_STRBUF(collapsed_name);
    size_t retained_depth = append_collapsed_name(&collapsed_name, name, SIZE_MAX);
    for (retained_depth = MIN(retained_depth, MAX_RETAINED_DEPTH);
         retained_depth && printable_get_width(strbuf_get_string(&collapsed_name)) > width;) {
        strbuf_resize(&collapsed_name, 0);
        append_collapsed_name(&collapsed_name, name, --retained_depth);
    }
    if (printable_get_width(strbuf_get_string(&collapsed_name)) <= width)
        strbuf_append(out, strbuf_get_string(&collapsed_name));
    else
        append_label_and_suffix(out, collapsed_name.bytes, width);
}

void strbuf_append_printable_shortened(struct strbuf *out, const char *name, size_t width)
{
    SCOPED_STRBUF(printable_text);
    strbuf_append_printable(&printable_text, name);
    strbuf_append_shortened(out, strbuf_get_string(&printable_text), width);
}
