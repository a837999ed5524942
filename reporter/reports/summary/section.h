// State shared by the summary's sections: one side of a report context, and the output document.
#pragma once

#include "reporter/reports/reports.h"

struct summary {
    struct report_context *context; // Uses MEASURE_CPU, regardless of -measure.
    struct document *document;
    const struct loaded_profile *loaded_profile;
    enum diff_side side;
    uint32_t level;
};

static inline struct subset_side *summary_get_side(const struct summary *summary)
{
    return &summary->context->subset.sides[summary->side];
}

static inline struct table *summary_add_entry(struct summary *summary, uint32_t level, const char *name,
                                              struct cell value)
{
    ARRAY_PUSH(&summary->document->outline,
               (struct outline_entry){.level = summary->level + level, .name = name, .value = value});
    return &ARRAY_LAST(&summary->document->outline).table;
}

static inline struct cell summary_make_text_cell(struct summary *summary, const struct strbuf *text)
{
    return TEXT_CELL(arena_copy_string(&summary->document->table.arena, strbuf_get_string(text)));
}

static inline struct cell make_nonzero_cell(enum cell_kind kind, uint64_t count)
{
    return COUNT_CELL(count ? kind : CELL_UNKNOWN, count);
}

// section.c. Lists the first few of the distinct strings, in order.
void strbuf_append_distinct_values(struct strbuf *out, string_list *values);
// times.c
[[nodiscard]] struct error *summary_add_times(struct summary *summary);
