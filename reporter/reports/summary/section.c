#include "reporter/reports/summary/section.h"

constexpr int VALUE_LIST_LIMIT = 4;

void strbuf_append_distinct_values(struct strbuf *out, string_list *values)
{
    size_t distinct_count = 0;
    ARRAY_SORT(values, string_compare_indirect);
    for (size_t i = 0; i < values->count; i++)
        if (*values->items[i] && (!i || !string_equals(values->items[i], values->items[i - 1])) &&
            distinct_count++ < VALUE_LIST_LIMIT)
            strbuf_append_item(out, ", ", values->items[i]);
    if (distinct_count > VALUE_LIST_LIMIT)
        strbuf_appendf(out, " and %zu more", distinct_count - VALUE_LIST_LIMIT);
}
