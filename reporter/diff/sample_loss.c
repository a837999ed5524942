#include "reporter/diff/sample_loss.h"

#include "base/strbuf.h"

#include <math.h>

// The detail of a truncated file rounds the missing percentage to one decimal.
constexpr double PERCENT_ROUNDING = 0.05;

static bool has_kind(const struct diagnostic *diagnostic, enum diagnostic_id id)
{
    return string_equals(diagnostic->kind, diagnostic_kinds[id].name);
}

// Results store the extent of damage only in a diagnostic's detail. Returns the number between `prefix` and `suffix`,
// or NaN.
static double parse_detail_number(const struct diagnostic *diagnostic, const char *prefix, const char *suffix)
{
    const char *start = strstr(diagnostic->detail, prefix);
    char *end = nullptr;
    if (!start || string_starts_with(diagnostic->detail, "Several, "))
        return NAN;
    double number = strtod(start + strlen(prefix), &end);
    return number >= 0 && string_starts_with(end, suffix) ? number : NAN;
}

static double parse_missing_percent(const struct diagnostic *diagnostic)
{
    return has_kind(diagnostic, DIAGNOSTIC_TRUNCATED) ? parse_detail_number(diagnostic, " (", "% of its records") : NAN;
}

static double count_input_samples(const struct profile *profile, uint32_t input)
{
    double count = 0;
    for (const struct total *total = profile->totals.rows; total < profile->totals.rows + profile->totals.count;
         total++)
        if (profile_get_total_input(profile, total) == input &&
            !role_is_derived(profile_get_total_role(profile, total)))
            count += (double)total->samples;
    return count;
}

// A truncated file has up to two diagnostics: its partial last record, and the extent of what is missing.
static double estimate_truncation(const struct profile *profile, const struct diagnostic *diagnostic)
{
    double percent = parse_missing_percent(diagnostic) + PERCENT_ROUNDING;
    if (percent < 100)
        return ceil(count_input_samples(profile, diagnostic->input) * percent / (100 - percent));
    for (uint32_t id = 0; id < profile->diagnostics.count; id++) {
        const struct diagnostic *other = &profile->diagnostics.rows[id];
        if (other != diagnostic && other->input == diagnostic->input && other->subject == diagnostic->subject &&
            !isnan(parse_missing_percent(other)))
            return 1;
    }
    return INFINITY;
}

static double estimate_lost_samples(const struct profile *profile, const struct diagnostic *diagnostic)
{
    static const enum diagnostic_id kinds_without_sample_loss[] = {
        DIAGNOSTIC_METADATA_LOST, DIAGNOSTIC_LAYOUT_INFERRED,   DIAGNOSTIC_JOINED_RECORDINGS,
        DIAGNOSTIC_TRAILING_DATA, DIAGNOSTIC_DATABASE_UNUSABLE, DIAGNOSTIC_TRACE_STACKS_INCOMPLETE};
    for (size_t i = 0; i < COUNT_OF(kinds_without_sample_loss); i++)
        if (has_kind(diagnostic, kinds_without_sample_loss[i]))
            return 0;
    if (has_kind(diagnostic, DIAGNOSTIC_LOST_SAMPLES))
        return (double)diagnostic->count;
    if (has_kind(diagnostic, DIAGNOSTIC_TRUNCATED))
        return estimate_truncation(profile, diagnostic);
    double count = NAN;
    if (has_kind(diagnostic, DIAGNOSTIC_UNKNOWN_EVENT))
        count = parse_detail_number(diagnostic, "", " sample");
    else if (has_kind(diagnostic, DIAGNOSTIC_DAMAGED_RANGE))
        count = fmax(parse_detail_number(diagnostic, "about ", " "), parse_detail_number(diagnostic, "", " sample"));
    return isnan(count) ? INFINITY : count;
}

struct sample_loss sample_loss_estimate(const struct profile *profile, struct string_pool *strings)
{
    struct sample_loss loss = {};
    double largest_count = -1;
    for (uint32_t id = 0; id < profile->diagnostics.count && isfinite(loss.sample_count); id++) {
        const struct diagnostic *diagnostic = &profile->diagnostics.rows[id];
        if (diagnostic->severity != SEVERITY_LOSS)
            continue;
        double count = estimate_lost_samples(profile, diagnostic);
        loss.sample_count += count;
        if (count > largest_count)
            loss.kind = string_pool_add(strings, diagnostic->kind);
        largest_count = fmax(largest_count, count);
    }
    return loss;
}
