#include "reporter/reports/caption.h"

#include "reporter/reports/table/table.h"
#include "schema/model/symbol_coverage.h"

#include <inttypes.h>

// Sums the first value type for each side.
[[nodiscard]] static struct error *sum_sides(const struct subset *subset, const struct value_types *value_types,
                                             struct sample_sum sums[DIFF_SIDE_COUNT])
{
    SCOPED_VALUE(aggregate) struct aggregate grand_total = {};
    TRY(query_run(subset, &(struct query){.shape = QUERY_FLAT, .value_types = value_types}, &grand_total));
    for (enum diff_side side = 0; side < subset->profile_set->profile_count; side++)
        sums[side] = aggregate_get_total(&grand_total, AGGREGATE_ROOT)[side * value_types->list.count];
    return nullptr;
}

static void append_sample_sum(struct strbuf *out, const struct value_type *value_type, enum measure measure,
                              struct sample_sum sample_sum)
{
    cell_append_text(out, &COUNT_CELL(value_type->is_time ? CELL_SECONDS : CELL_COUNT, sample_sum.value),
                     NUMBERS_HUMAN_READABLE);
    strbuf_appendf(out, " %s", value_type->is_time ? measure_traits[measure].quantity_label : value_type->event);
    if (measure_traits[measure].unit)
        strbuf_appendf(out, " in %" PRIu64 " %s%s", sample_sum.sample_count, measure_traits[measure].unit,
                       get_plural_suffix(sample_sum.sample_count));
}

static void append_options(struct strbuf *out, const char *option, const string_list *values)
{
    ARRAY_EACH(value, values)
        strbuf_appendf(out, " %s %s", option, *value);
}

void caption_append_filters(struct strbuf *out, const struct report_options *options)
{
    if (options->query.filters.count || options->query.root_patterns.count || options->table.source_objects.count ||
        options->query.time_filter)
        strbuf_append(out, ", after");
    append_options(out, "-filter", &options->query.filters);
    append_options(out, "-root", &options->query.root_patterns);
    append_options(out, "-source-object", &options->table.source_objects);
    if (options->query.time_filter)
        strbuf_appendf(out, " -time-filter %s", options->query.time_filter);
}

struct error *build_caption(const struct report_context *context, struct strbuf *caption)
{
    const struct profile_set *profile_set = &context->profile_set;
    struct sample_sum selected_sums[DIFF_SIDE_COUNT] = {}, unfiltered_sums[DIFF_SIDE_COUNT] = {};
    SCOPED_VALUE(subset) struct subset unfiltered_subset = {};
    if (!context->visible_value_type_count)
        return nullptr;
    TRY(sum_sides(&context->subset, &context->value_types, selected_sums));
    if (context->subset.is_filtered) {
        struct selection selection = SELECT_ALL;
        selection.measure = context->measure;
        selection.summed_attributes = context->summed_attributes;
        TRY(subset_create(profile_set, &selection, &unfiltered_subset));
        TRY(sum_sides(&unfiltered_subset, &context->value_types, unfiltered_sums));
    }
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        if (report_context_is_diff(context))
            strbuf_appendf(caption, "%s is ", side_labels[side]);
        strbuf_appendf(caption, "%s: ", profile_set->profiles[side]->name);
        append_sample_sum(caption, context->value_types.list.items, context->measure, selected_sums[side]);
        if (context->subset.is_filtered)
            strbuf_appendf(caption, ", %.1f%% of all",
                           compute_percent(report_context_get_weight(context, selected_sums[side]),
                                           report_context_get_weight(context, unfiltered_sums[side])));
        strbuf_append(caption, ". ");
    }
    strbuf_append(caption,
                  report_context_is_diff(context) ? "Percentages are of each result" : "Percentages are of this");
    if (context->subset.is_filtered)
        caption_append_filters(caption, context->options);
    strbuf_append(caption, ".");
    return nullptr;
}
