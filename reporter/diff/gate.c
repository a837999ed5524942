#include "reporter/diff/gate.h"

#include <math.h>

// A growth that is not significant still keeps a gate from passing if its whole interval lies above this percentage.
constexpr double SUSPECT_PERCENT = 10;

static bool exceeds_percent(const struct profile_diff *diff, double growth, double percent)
{
    return growth * 100 > percent * profile_diff_get_baseline_total(diff);
}

static double get_percent_of_baseline(const struct profile_diff *diff, double growth)
{
    return profile_diff_get_baseline_total(diff) > 0 ? 100 * growth / profile_diff_get_baseline_total(diff) : 100;
}

static const char *describe_denominator(const struct profile_diff *diff)
{
    return profile_diff_is_normalized(diff) ? "of its side's total" : "of the old total";
}

// Lists the total if it changed significantly and the diff is not normalized, and then the rows that grew
// significantly.
static void list_significant_growth(const struct profile_diff *diff, diff_row_list *rows)
{
    SCOPED(array) diff_row_list increased_rows = {};
    if (diff->total.estimate.is_significant && !profile_diff_is_normalized(diff))
        ARRAY_PUSH(rows, diff->total);
    profile_diff_list_significant(diff, 1, &increased_rows);
    ARRAY_EACH(row, &increased_rows)
        ARRAY_PUSH(rows, *row);
}

// A sample loss below the gate's threshold can still move a growth across the limit, in either direction.
static void find_regressions(const struct profile_diff *diff, struct diff_findings *findings, struct gate *gate)
{
    SCOPED(array) diff_row_list rows = {};
    const struct diff_row *borderline_row = nullptr;
    list_significant_growth(diff, &rows);
    ARRAY_EACH(row, &rows) {
        double growth = diff_row_get_difference(row);
        if (exceeds_percent(diff, growth - diff->lost_values[DIFF_BASELINE], gate->percent))
            ARRAY_PUSH(&gate->regressions,
                       arena_format(&gate->arena, "%s grew by %.1f%% %s, and %g%% is allowed%s%s%s", row->name,
                                    get_percent_of_baseline(diff, growth), describe_denominator(diff), gate->percent,
                                    row->note ? " (" : "", row->note ? row->note : "", row->note ? ")" : ""));
        else if (!borderline_row && exceeds_percent(diff, growth + diff->lost_values[DIFF_TARGET], gate->percent))
            borderline_row = row;
    }
    if (borderline_row && !gate->regressions.count)
        diff_findings_add(findings, FINDING_LOST_SAMPLES, true,
                          "%s grew by %.1f%% %s, and the missing samples could put that on either side of %g%%",
                          profile_diff_format_row_name(diff, borderline_row, &gate->arena),
                          get_percent_of_baseline(diff, diff_row_get_difference(borderline_row)),
                          describe_denominator(diff), gate->percent);
}

static bool is_suspected_regression(const struct profile_diff *diff, const struct diff_row *row, double percent)
{
    return exceeds_percent(diff, row->estimate.low, fmax(percent, SUSPECT_PERCENT));
}

// Searches the total and the rows that are not significant. Returns the first suspected regression, or else the one
// with the highest upper bound, or nullptr.
static const struct diff_row *find_least_certain_row(const struct profile_diff *diff, double percent)
{
    const struct diff_row *least_certain_row = nullptr;
    for (uint32_t i = profile_diff_is_normalized(diff); i <= diff->rows.count; i++) {
        const struct diff_row *row = i ? &diff->rows.rows[i - 1] : &diff->total;
        if (row->estimate.is_significant)
            continue;
        if (is_suspected_regression(diff, row, percent))
            return row;
        if (!least_certain_row || row->estimate.high > least_certain_row->estimate.high)
            least_certain_row = row;
    }
    return least_certain_row;
}

static void append_power_hint(struct strbuf *out, const struct profile_diff *diff, const struct diff_row *row,
                              double percent)
{
    if (diff->series.is_single_pair) {
        strbuf_append(out, "record for longer, or compare repeated runs with -runs and -baseline-runs");
        return;
    }
    size_t run_count = MIN(diff->run_counts[DIFF_TARGET], diff->run_counts[DIFF_BASELINE]);
    double effect_size = fmax(percent / 100 * profile_diff_get_baseline_total(diff), diff_row_get_difference(row));
    size_t required_run_count = MAX(estimate_required_run_count(&row->estimate, effect_size), run_count + 1);
    if (required_run_count >= MAX_REQUIRED_RUN_COUNT)
        strbuf_appendf(out, "not even %zu runs a side would do, so make each run longer or steadier",
                       required_run_count);
    else
        strbuf_appendf(out, "%s %zu runs a side would do", row->estimate.is_tested ? "about" : "no fewer than",
                       required_run_count);
}

// Whether even a doubling would have been neither significant nor suspect.
static bool is_underpowered(const struct profile_diff *diff, const struct diff_row *row)
{
    return exceeds_percent(diff, row->estimate.high - diff_row_get_difference(row), 100 - SUSPECT_PERCENT);
}

static void check_statistical_power(const struct profile_diff *diff, struct diff_findings *findings, struct gate *gate)
{
    double percent = 100 * get_change_threshold(gate->percent);
    bool has_gate = gate->percent >= 0, is_single_pair = diff->series.is_single_pair, is_blocking = true;
    const struct diff_row *row = find_least_certain_row(diff, percent);
    SCOPED_STRBUF(message);
    if (!row || (is_single_pair && !has_gate))
        return;
    strbuf_appendf(&message, "too few %s to decide: ", is_single_pair ? "samples" : "runs");
    if (!row->estimate.is_tested) {
        strbuf_append(&message,
                      is_single_pair ? "the sample counts are unknown; " : "one run does not show how runs vary; ");
    } else {
        double growth = diff_row_get_difference(row);
        is_blocking = is_suspected_regression(diff, row, percent) || is_underpowered(diff, row);
        // The interval of a single pair excludes between-run variance, so only an observed growth gets a warning.
        if (!is_blocking && !exceeds_percent(diff, is_single_pair ? growth : row->estimate.high, percent))
            return;
        strbuf_appendf(&message, "%s may have grown by up to %.1f%% %s; to see %g%%, ",
                       profile_diff_format_row_name(diff, row, &gate->arena),
                       get_percent_of_baseline(diff, row->estimate.high), describe_denominator(diff),
                       fmax(percent, round(get_percent_of_baseline(diff, growth))));
    }
    append_power_hint(&message, diff, row, percent);
    diff_findings_add(findings, FINDING_TOO_NOISY, is_blocking && has_gate, "%s", strbuf_get_string(&message));
}

void gate_evaluate(const struct profile_diff *diff, double percent, struct diff_findings *findings, struct gate *gate)
{
    gate->percent = percent;
    if (!diff_findings_has_blocking(findings)) {
        if (percent >= 0)
            find_regressions(diff, findings, gate);
        if (!gate->regressions.count)
            check_statistical_power(diff, findings, gate);
    }
    if (percent < 0)
        gate->outcome = GATE_NONE;
    else if (diff_findings_has_blocking(findings))
        gate->outcome = GATE_UNDECIDED;
    else
        gate->outcome = gate->regressions.count ? GATE_FAIL : GATE_PASS;
}

void gate_release(struct gate *gate)
{
    array_cleanup(&gate->regressions);
    arena_release(&gate->arena);
}
