#include "reporter/diff/diff_summary.h"

#include "base/cli/json.h"
#include "reporter/diff/comparison.h"

#include <math.h>

constexpr int FINDING_LIMIT = 10;

static void append_totals(struct strbuf *out, const struct profile_diff *diff, struct arena *arena)
{
    strbuf_appendf(out, "from %s to %s", format_metric_value(arena, diff->total_unit, diff->total.baseline_value),
                   format_metric_value(arena, diff->total_unit, diff->total.target_value));
}

static const char *format_headline(const struct profile_diff *diff, struct arena *arena)
{
    const struct diff_row *total = &diff->total;
    double percent = total->baseline_value > 0 ? 100 * diff_row_get_difference(total) / total->baseline_value : 0;
    SCOPED_STRBUF(line);
    if (profile_diff_is_normalized(diff))
        strbuf_appendf(&line, "Shares of %s are compared. The total went ", diff->metric);
    else if (total->estimate.is_significant && total->baseline_value > 0)
        strbuf_appendf(&line, "%s %s by %.1f%%, ", diff->metric, percent > 0 ? "grew" : "fell", fabs(percent));
    else if (total->estimate.is_significant)
        strbuf_appendf(&line, "%s grew ", diff->metric);
    else
        strbuf_appendf(&line, "%s shows no significant change: %+.1f%%, ", diff->metric, percent);
    append_totals(&line, diff, arena);
    if (profile_diff_is_normalized(diff) && total->baseline_value > 0)
        strbuf_appendf(&line, " (%+.1f%%)", percent);
    else if (total->estimate.is_tested && total->baseline_value > 0 && !diff->series.is_single_pair)
        strbuf_appendf(&line, " (95%% interval: %+.1f%% to %+.1f%%)", diff_row_get_percent_interval(total).low,
                       diff_row_get_percent_interval(total).high);
    return arena_format(arena, "%s.", strbuf_get_string(&line));
}

// A row without self time on one side may still have been on that side's stacks.
static const char *describe_relative_change(const struct profile_diff *diff, const struct diff_row *row,
                                            struct arena *arena)
{
    if (row->baseline_value <= 0)
        return moves_is_on_stack(&diff->moves, row->key, DIFF_BASELINE) ? "from 0" : "new";
    if (row->target_value <= 0 && !moves_is_on_stack(&diff->moves, row->key, DIFF_TARGET))
        return "gone";
    return arena_format(arena, "%+.1f%%", 100 * diff_row_get_difference(row) / row->baseline_value);
}

static struct diff_summary_row format_row(const struct profile_diff *diff, const struct diff_row *diff_row,
                                          struct arena *arena)
{
    double growth = diff_row_get_difference(diff_row), total_weight = profile_diff_get_baseline_total(diff);
    struct diff_summary_row row = {.name = arena_copy_string(arena, diff_row->name),
                                   .module = arena_copy_string(arena, diff_row->module),
                                   .percent = describe_relative_change(diff, diff_row, arena),
                                   .share = "",
                                   .note = arena_copy_string(arena, diff_row->note ? diff_row->note : "")};

    if (profile_diff_is_normalized(diff)) {
        row.difference = arena_format(arena, "%+.1f points", growth);
        row.share = arena_format(arena, "from %.1f%% to %.1f%%", diff_row->baseline_value, diff_row->target_value);
        return row;
    }
    row.difference =
        arena_format(arena, "%c%s", growth > 0 ? '+' : '-', format_metric_value(arena, diff->unit, fabs(growth)));
    if (total_weight > 0)
        row.share = arena_format(arena, "%.1f%% of the old total", 100 * fabs(growth) / total_weight);
    return row;
}

// `sign` is 1 for the rows that grew, and -1 for those that fell.
static void fill_list(const struct profile_diff *diff, int sign, struct diff_summary_list *list, struct arena *arena)
{
    SCOPED(array) diff_row_list significant_rows = {};
    profile_diff_list_significant(diff, sign, &significant_rows);
    list->count = MIN(significant_rows.count, DIFF_SUMMARY_ROW_LIMIT);
    list->omitted_count = significant_rows.count - list->count;
    for (size_t i = 0; i < list->count; i++)
        list->rows[i] = format_row(diff, &significant_rows.items[i], arena);
}

static void describe_diff(const struct profile_diff *diff, struct diff_summary *summary)
{
    bool is_time = diff->unit == CELL_SECONDS;
    summary->headline = format_headline(diff, &summary->arena);
    if (diff->total.estimate.is_significant && !profile_diff_is_normalized(diff))
        summary->direction = diff_row_get_difference(&diff->total) > 0 ? 1 : -1;
    summary->regressions.title = is_time ? "Slower" : "More";
    summary->improvements.title = is_time ? "Faster" : "Less";
    fill_list(diff, 1, &summary->regressions, &summary->arena);
    fill_list(diff, -1, &summary->improvements, &summary->arena);
    if (!summary->regressions.count && !summary->improvements.count)
        ARRAY_PUSH(&summary->notes, "No single row changed significantly.");
}

// Blocking findings come first, so that the limit drops the others.
static void describe_findings(const struct diff_findings *findings, struct diff_summary *summary)
{
    for (int is_blocking = 1; is_blocking >= 0; is_blocking--)
        ARRAY_EACH(finding, &findings->list)
            if (finding->is_blocking == is_blocking && summary->findings.count < FINDING_LIMIT)
                ARRAY_PUSH(&summary->findings,
                           arena_format(&summary->arena, "%s: %s.", is_blocking ? "Not comparable" : "Warning",
                                        finding->message));
    if (findings->list.count > FINDING_LIMIT)
        ARRAY_PUSH(&summary->findings, arena_format(&summary->arena, "%zu more findings are in -format json.",
                                                    findings->list.count - FINDING_LIMIT));
}

void diff_summary_build(const struct comparison *comparison, struct diff_summary *summary)
{
    static const char *const outcomes[] = {
        [GATE_PASS] = "does not trip", [GATE_FAIL] = "trips", [GATE_UNDECIDED] = "cannot decide"};
    const struct gate *gate = &comparison->gate;
    describe_findings(&comparison->findings, summary);
    if (comparison->diff.run_counts[DIFF_BASELINE])
        describe_diff(&comparison->diff, summary);
    if (gate->outcome != GATE_NONE)
        ARRAY_PUSH(&summary->notes,
                   arena_format(&summary->arena, "The gate of %g%% %s.", gate->percent, outcomes[gate->outcome]));
}

void diff_summary_release(struct diff_summary *summary)
{
    json_decref(TAKE(summary->json));
    array_cleanup(&summary->findings);
    array_cleanup(&summary->notes);
    arena_release(&summary->arena);
}
