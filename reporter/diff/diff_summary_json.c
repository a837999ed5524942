#include "reporter/diff/diff_summary_json.h"

#include <math.h>

// To 9 decimals, which keeps every nanosecond of a time.
static json_t *encode_number(double value)
{
    return isfinite(value) ? json_real(round(value * 1e9) / 1e9) : json_null();
}

static json_t *encode_interval(bool has_interval, struct interval interval, double scale)
{
    if (!has_interval)
        return json_null();
    return json_pack("{so so}", "low", encode_number(scale * interval.low), "high",
                     encode_number(scale * interval.high));
}

static const char *get_unit_name(enum cell_kind unit)
{
    return unit == CELL_SECONDS ? "seconds" : unit == CELL_PERCENT ? "percent" : "count";
}

static json_t *encode_change(const struct diff_row *row, enum cell_kind unit)
{
    const struct estimate *estimate = &row->estimate;
    double scale = unit == CELL_SECONDS ? 1e-9 : 1, difference = diff_row_get_difference(row);
    return json_pack(
        "{ss so so so so so so sb}", "unit", get_unit_name(unit), "new", encode_number(scale * row->target_value),
        "old", encode_number(scale * row->baseline_value), "difference", encode_number(scale * difference), "interval",
        encode_interval(estimate->is_tested, (struct interval){estimate->low, estimate->high}, scale), "percent",
        encode_number(100 * difference / row->baseline_value), "percent_interval",
        encode_interval(estimate->is_tested && row->baseline_value > 0, diff_row_get_percent_interval(row), 1),
        "significant", estimate->is_significant);
}

static json_t *encode_significant_rows(const struct profile_diff *diff)
{
    json_t *rows = json_array();
    for (int sign = 1; sign >= -1; sign -= 2) {
        SCOPED(array) diff_row_list significant_rows = {};
        profile_diff_list_significant(diff, sign, &significant_rows);
        ARRAY_EACH(row, &significant_rows) {
            json_t *object = json_pack("{so so}", "name", json_create_printable(row->name), "module",
                                       json_create_printable(row->module));
            json_object_update_new(object, encode_change(row, diff->unit));
            json_object_set_new(object, "note", row->note ? json_create_printable(row->note) : json_null());
            json_array_append_new(rows, object);
        }
    }
    return rows;
}

static json_t *encode_findings(const struct diff_findings *findings)
{
    json_t *list = json_array();
    ARRAY_EACH(finding, &findings->list)
        json_array_append_new(list,
                              json_pack("{ss sb so}", "kind", diff_finding_names[finding->kind], "blocking",
                                        finding->is_blocking, "message", json_create_printable(finding->message)));
    return list;
}

json_t *encode_diff_summary_json(const struct comparison *comparison)
{
    static const char *const outcome_names[] = {
        [GATE_NONE] = nullptr, [GATE_PASS] = "pass", [GATE_FAIL] = "fail", [GATE_UNDECIDED] = "undecided"};
    const struct profile_diff *diff = &comparison->diff;
    const struct gate *gate = &comparison->gate;
    return json_pack(
        "{ss? so so s{so so} so so so}", "gate", outcome_names[gate->outcome], "gate_percent",
        gate->outcome == GATE_NONE ? json_null() : json_real(gate->percent), "metric",
        json_create_printable(diff->metric), "runs", "new", json_create_count(diff->run_counts[DIFF_TARGET]), "old",
        json_create_count(diff->run_counts[DIFF_BASELINE]), "total", encode_change(&diff->total, diff->total_unit),
        "rows", encode_significant_rows(diff), "findings", encode_findings(&comparison->findings));
}
