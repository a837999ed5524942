#include "reporter/output/compare.h"

#include "reporter/output/shorten.h"

struct comparison create_comparison(void)
{
    return (struct comparison){.diff.append_short_name = strbuf_append_printable_shortened};
}

struct error *compare_profiles(const struct report_context *context, struct comparison *comparison)
{
    struct diff_input input = report_context_get_diff_input(context);
    SCOPED_VALUE(aggregate) struct aggregate rows = {};
    TRY(report_context_query_visible_rows(context, &rows));
    return comparison_compare_results(comparison, &input, &rows, context->options->diff.regression_percent);
}

struct error *summarize_diff(const struct report_context *context, struct diff_summary *summary)
{
    SCOPED_VALUE(comparison) struct comparison comparison = create_comparison();
    if (!report_context_has_comparison(context))
        return nullptr;
    TRY(compare_profiles(context, &comparison));
    diff_summary_build(&comparison, summary);
    return nullptr;
}
