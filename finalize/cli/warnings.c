#include "finalize/cli/warnings.h"

#include <inttypes.h>
#include <unistd.h>

constexpr int MAX_LISTED_MINOR_MODULES = 3;

static struct result_stats make_result_stats(const struct profile *profile, const struct coverage *coverage)
{
    struct result_stats stats = {coverage->samples, coverage->named_samples, 0};
    for (uint32_t id = 0; id < profile->diagnostics.count; id++)
        stats.loss_count += profile->diagnostics.rows[id].severity == SEVERITY_LOSS;
    return stats;
}

struct result_stats compute_result_stats(const struct profile *profile)
{
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(profile, nullptr);
    return make_result_stats(profile, &coverage);
}

static bool is_minor_finding(const struct finding *first, const struct finding *end, uint64_t sample_count)
{
    uint64_t count = 0;
    for (const struct finding *finding = first; finding < end; finding++)
        count = add_saturating(count, finding->count);
    bool counts_samples =
        string_starts_with(first->kind, "unwind-") || string_equals(first->kind, KIND_NAME(LOST_SAMPLES));
    return counts_samples && sample_count && compute_percent(count, sample_count) < 1;
}

// Adds the kinds of minor findings to `minor_kinds`, unless that is nullptr.
static void log_input_warnings(const struct findings *findings, uint64_t sample_count, struct strbuf *minor_kinds,
                               struct console *console)
{
    const struct finding *list = findings->list.items;
    for (size_t first = 0, end = 0; first < findings->list.count && !list[first].is_about_module; first = end) {
        while (end < findings->list.count && !list[end].is_about_module && list[end].severity == list[first].severity &&
               string_equals(list[end].kind, list[first].kind))
            end++;
        // An unreadable input was already reported as an error.
        if (list[first].severity == SEVERITY_NOTE || string_equals(list[first].kind, KIND_NAME(INPUT_UNREADABLE)))
            continue;
        if (minor_kinds && is_minor_finding(list + first, list + end, sample_count)) {
            strbuf_append_item(minor_kinds, ", ", list[first].kind);
            continue;
        }
        SCOPED_STRBUF(suffix);
        if (end - first > 1)
            strbuf_appendf(&suffix, " (%zu more like this; report -report diagnostics lists them.)", end - first - 1);
        console_log(console, MESSAGE_WARNING, "%s: %s%s", list[first].subject, list[first].detail,
                    strbuf_get_string(&suffix));
    }
}

static void log_module_warnings(const struct findings *findings, uint64_t sample_count, struct strbuf *minor_summary,
                                struct console *console)
{
    SCOPED_STRBUF(names);
    uint64_t minor_sample_count = 0;
    size_t minor_count = 0;
    ARRAY_EACH(finding, &findings->list) {
        if (!finding->is_about_module || !finding->count)
            continue;
        if (finding_is_significant_module(finding, sample_count)) {
            console_log(console, MESSAGE_WARNING, "%s: %s", finding->subject, finding->detail);
            continue;
        }
        if (string_equals(finding->kind, KIND_NAME(SHARED_CODE))) // The module has its symbols.
            continue;
        minor_sample_count += finding->count;
        if (minor_count++ <= MAX_LISTED_MINOR_MODULES)
            strbuf_append_item(&names, ", ", minor_count > MAX_LISTED_MINOR_MODULES ? "..." : finding->subject);
    }
    if (minor_count)
        strbuf_appendf(
            minor_summary,
            "%zu small module%s (%s) with %.1f%% of samples: symbols are missing, partial or unverified. See "
            "report -report modules.",
            minor_count, get_plural_suffix(minor_count), names.bytes,
            compute_percent(minor_sample_count, sample_count));
}

struct result_stats log_profile_warnings(const struct profile *profile, struct console *console, bool includes_modules)
{
    SCOPED_VALUE(coverage) struct coverage coverage = coverage_compute(profile, nullptr);
    SCOPED_VALUE(findings) struct findings findings = findings_collect(profile, &coverage);
    SCOPED_STRBUF(minor_kinds);
    SCOPED_STRBUF(minor_summary);
    // On a terminal, findings that affect less than 1% of the samples share one line. A log gets every warning.
    bool is_interactive = !console->is_json && isatty(STDERR_FILENO);
    log_input_warnings(&findings, coverage.samples, is_interactive ? &minor_kinds : nullptr, console);
    if (includes_modules)
        log_module_warnings(&findings, coverage.samples, &minor_summary, console);
    if (minor_kinds.length)
        strbuf_appendf(&minor_summary, "%sUnder 1%% of samples: %s. See report -report diagnostics.",
                       minor_summary.length ? " " : "", minor_kinds.bytes);
    if (minor_summary.length)
        console_log(console, MESSAGE_WARNING, "%s", minor_summary.bytes);
    return make_result_stats(profile, &coverage);
}

bool report_failed_gates(const struct settings *settings, struct result_stats stats, const char *result_name,
                         struct console *console)
{
    double named_percent = compute_percent(stats.named_sample_count, stats.sample_count);
    bool is_damaged = settings->strict && stats.loss_count,
         is_below_symbol_threshold = named_percent < settings->required_percent;
    if (is_damaged)
        console_log(console, MESSAGE_ERROR, "%s: -strict: an input was damaged or samples were lost", result_name);
    if (is_below_symbol_threshold)
        console_log(console, MESSAGE_ERROR,
                    "%s: -require-symbols %g: only %" PRIu64 " of %" PRIu64 " samples (%.2f%%) have a function name",
                    result_name, settings->required_percent, stats.named_sample_count, stats.sample_count,
                    named_percent);
    return is_damaged || is_below_symbol_threshold;
}
