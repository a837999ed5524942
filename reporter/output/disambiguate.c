#include "reporter/output/disambiguate.h"

#include "base/cli/printable.h"
#include "reporter/output/shorten.h"

#include <ctype.h>

constexpr int TOKEN_LENGTH_LIMIT = 12;
constexpr int MIN_NAME_WIDTH = 6;

void distinct_names_add(struct distinct_names *set, const char *name, size_t width)
{
    struct long_name *row = ID_ROW(&set->names, &(struct long_name){.name = string_pool_add(&set->strings, name)});
    if (row->shortened_text)
        return;
    SCOPED_STRBUF(shortened_text);
    strbuf_append_shortened(&shortened_text, name, width);
    row->shortened_text = string_pool_add(&set->strings, strbuf_get_string(&shortened_text));
}

static int compare_names(const void *left_item, const void *right_item)
{
    const struct long_name *a = *(struct long_name *const *)left_item, *b = *(struct long_name *const *)right_item;
    return a->shortened_text != b->shortened_text ? strcmp(a->shortened_text, b->shortened_text)
                                                  : strcmp(a->name, b->name);
}

static size_t get_common_prefix_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

static bool is_identifier_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

// Returns the identifier at or after `offset`. Namespace qualifiers are skipped, since they rarely distinguish names.
static const char *extract_identifier(const char *name, size_t offset, struct string_pool *strings)
{
    const char *start = name + offset, *end;
    while (start > name && is_identifier_character(*start) && is_identifier_character(start[-1]) &&
           name + offset - start < TOKEN_LENGTH_LIMIT / 2)
        start--;
    for (;; start = end) {
        while (*start && !is_identifier_character(*start))
            start++;
        for (end = start; is_identifier_character(*end);)
            end++;
        if (!string_starts_with(end, "::"))
            break;
    }
    SCOPED(memory) char *identifier = string_format("%.*s", (int)MIN(end - start, TOKEN_LENGTH_LIMIT), start);
    return string_pool_add(strings, identifier);
}

// `group` must be sorted by name.
static void assign_group_tokens(struct long_name **group, size_t count, struct string_pool *strings)
{
    SCOPED_VALUE(string_pool) struct string_pool used_tokens = {};
    for (size_t i = 0; i < count; i++) {
        size_t previous_prefix_length = i ? get_common_prefix_length(group[i]->name, group[i - 1]->name) : 0;
        size_t next_prefix_length = i + 1 < count ? get_common_prefix_length(group[i]->name, group[i + 1]->name) : 0;
        const char *token =
            extract_identifier(group[i]->name, MAX(previous_prefix_length, next_prefix_length), strings);
        bool is_new = *token && string_pool_add_new(&used_tokens, token);
        group[i]->distinguishing_token = is_new ? token : string_pool_format(strings, "%.8s#%zu", token, i + 1);
    }
}

void distinct_names_assign_tokens(struct distinct_names *set)
{
    SCOPED(array) ARRAY(struct long_name *) sorted_entries = {};
    for (uint32_t id = 0; id < set->names.count; id++)
        ARRAY_PUSH(&sorted_entries, &set->names.rows[id]);
    ARRAY_SORT(&sorted_entries, compare_names);
    for (size_t first = 0, end = 0; first < sorted_entries.count; first = end) {
        while (end < sorted_entries.count &&
               sorted_entries.items[end]->shortened_text == sorted_entries.items[first]->shortened_text)
            end++;
        if (end - first > 1)
            assign_group_tokens(sorted_entries.items + first, end - first, &set->strings);
    }
}

void distinct_names_write(struct distinct_names *set, const char *name, size_t width, struct strbuf *out)
{
    const char *token =
        ID_ROW(&set->names, &(struct long_name){.name = string_pool_add(&set->strings, name)})->distinguishing_token;
    size_t token_width = token ? strlen(token) + 2 : 0;
    if (!token || width < token_width + MIN_NAME_WIDTH) {
        strbuf_append_shortened(out, name, width);
        return;
    }
    SCOPED_STRBUF(shortened_text);
    strbuf_append_shortened(&shortened_text, name, width - token_width);
    const char *text = strbuf_get_string(&shortened_text), *ellipsis = strstr(text, "<...>");
    if (ellipsis)
        strbuf_appendf(out, "%.*s<..%s..>%s", (int)(ellipsis - text), text, token, ellipsis + strlen("<...>"));
    else
        strbuf_appendf(out, "%s ~%s", text, token);
}

void distinct_names_release(struct distinct_names *set)
{
    string_pool_release(&set->strings);
    id_table_release(&set->names.table);
}
