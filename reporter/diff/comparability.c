#include "reporter/diff/comparability.h"

#include <math.h>

constexpr double UNGATED_THRESHOLD = 0.05;
// The threshold for a gate of 0%. Missing symbols that affect a smaller fraction are not reported, unless the gate is
// smaller.
constexpr double SMALL_THRESHOLD = 0.01;
constexpr int LISTED_RUN_LIMIT = 8;

const char *const diff_finding_names[FINDING_KIND_COUNT] = {[FINDING_NO_SAMPLES] = "no-samples",
                                                            [FINDING_DIFFERENT_EVENTS] = "different-events",
                                                            [FINDING_MISSING_SYMBOLS] = "missing-symbols",
                                                            [FINDING_LOST_SAMPLES] = "lost-samples",
                                                            [FINDING_DUPLICATE_RUN] = "duplicate-run",
                                                            [FINDING_UNUSABLE_RUN] = "unusable-run",
                                                            [FINDING_OUTLIER] = "outlier",
                                                            [FINDING_UNMATCHED_ROWS] = "unmatched-rows",
                                                            [FINDING_TOO_NOISY] = "too-noisy"};

double get_change_threshold(double gate_percent)
{
    if (gate_percent < 0)
        return UNGATED_THRESHOLD;
    return gate_percent > 0 ? gate_percent / 100 : SMALL_THRESHOLD;
}

void exclude_duplicate_runs(run_list *runs)
{
    RUNS_EACH_INCLUDED(run, runs)
    {
        for (const struct run *earlier_run = runs->items; earlier_run < run && !run->exclusion_error; earlier_run++) {
            run->is_copy =
                !earlier_run->exclusion_error && earlier_run->side == run->side && is_same_recording(earlier_run, run);
            if (run->is_copy)
                run->exclusion_error = error_new("it is a copy of %s, and copies are one run", earlier_run->name);
        }
    }
}

bool run_has_significant_loss(const struct run *run, double threshold)
{
    return run_get_loss_ratio(run) >= threshold;
}

void exclude_lossy_run(struct run *run)
{
    run->is_too_lossy = true;
    run->exclusion_error = error_new("it is incomplete (%s)", run->loss.kind);
}

// A comma-separated list of up to LISTED_RUN_LIMIT run names.
struct run_names {
    struct strbuf text;
    size_t count;
};

static void run_names_add(struct run_names *names, const struct run *run)
{
    if (names->count++ < LISTED_RUN_LIMIT)
        strbuf_append_item(&names->text, ", ", run->name);
}

// No name may be added after this call.
static const char *run_names_finish(struct run_names *names)
{
    if (names->count > LISTED_RUN_LIMIT)
        strbuf_appendf(&names->text, " and %zu more", names->count - LISTED_RUN_LIMIT);
    return strbuf_get_string(&names->text);
}

static void run_names_release(struct run_names *names)
{
    strbuf_release(&names->text);
}

static void check_selections(const run_list *runs, struct diff_findings *findings)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        SCOPED_VALUE(run_names) struct run_names names = {};
        bool has_samples = false;
        RUNS_EACH_INCLUDED(run, runs)
        {
            if (run->side != side)
                continue;
            run_names_add(&names, run);
            has_samples |= run->has_selected_samples;
        }
        if (names.count && !has_samples)
            diff_findings_add(findings, FINDING_NO_SAMPLES, true, "the %s side has no sample in the selection: %s",
                              side == DIFF_TARGET ? "new" : "old", run_names_finish(&names));
    }
}

static void check_measured_events(const run_list *runs, struct diff_findings *findings)
{
    const struct run *reference = nullptr;
    RUNS_EACH_INCLUDED(run, runs)
    {
        if (!*run->measured_key)
            continue;
        reference = reference ? reference : run;
        if (run->measured_key != reference->measured_key) {
            diff_findings_add(findings, FINDING_DIFFERENT_EVENTS, true,
                              "%s measured %s, and %s measured %s; record all with the same event and modifiers",
                              reference->name, reference->measured_events, run->name, run->measured_events);
            return;
        }
    }
}

// Events other than the first metric's affect only the additional columns, so this finding does not block.
static void check_recorded_events(const run_list *runs, struct diff_findings *findings)
{
    const char *common_events = run_list_get_common_events(runs);
    SCOPED_VALUE(string_pool) struct string_pool reported_events = {};
    RUNS_EACH_INCLUDED(run, runs)
    {
        if (run->events == common_events || !string_pool_add_new(&reported_events, run->events))
            continue;
        SCOPED_VALUE(run_names) struct run_names names = {};
        RUNS_EACH_INCLUDED(other_run, runs)
        if (other_run->events == run->events)
            run_names_add(&names, other_run);
        diff_findings_add(findings, FINDING_DIFFERENT_EVENTS, false,
                          "%s recorded other events (%s) than the other runs (%s)", run_names_finish(&names),
                          run->events, common_events);
    }
}

static void check_loss(const struct run *run, double threshold, struct diff_findings *findings)
{
    SCOPED_STRBUF(extent);
    if (isinf(run->loss.sample_count))
        strbuf_append(&extent, "an unknown number of samples is missing");
    else if (run->loss.sample_count > 0)
        strbuf_appendf(&extent, "about %.0f samples are missing, and %.0f count", run->loss.sample_count,
                       (double)run->selected_sample_count);
    else
        strbuf_append(&extent, "no sample is missing");
    bool is_blocking = !run->exclusion_error && run_has_significant_loss(run, threshold);
    diff_findings_add(findings, FINDING_LOST_SAMPLES, is_blocking,
                      "%s is incomplete (%s): %s%s; -report diagnostics has the details", run->name, run->loss.kind,
                      strbuf_get_string(&extent), run->exclusion_error ? ", so it is left out" : "");
}

enum symbol_detail : uint8_t { SYMBOL_NAMES, SYMBOL_LINES, SYMBOL_DETAIL_COUNT };

static double get_covered_count(const struct module_coverage *module, enum symbol_detail detail)
{
    return (double)(detail == SYMBOL_NAMES ? module->named_count : module->line_count);
}

// Laplace smoothing, so that a high rate from a few samples does not outrank one from many.
static double estimate_coverage(const struct module_coverage *module, enum symbol_detail detail)
{
    return (get_covered_count(module, detail) + 1) / ((double)module->sample_count + 2);
}

// The share of the module's samples that lack a detail which `reference` has. Where symbols are partial, the covered
// share also varies with the workload, so that alone is no evidence for a file whose symbol status is the same.
static double compute_coverage_gap(const struct module_coverage *module, const struct module_coverage *reference,
                                   enum symbol_detail detail)
{
    double count = (double)module->sample_count, reference_count = (double)reference->sample_count;
    double covered_count = get_covered_count(module, detail),
           reference_covered_count = get_covered_count(reference, detail);
    if (!module->sample_count || !reference->sample_count)
        return 0;
    double gap = reference_covered_count / reference_count - covered_count / count;
    bool has_same_status = module->symbol_status == reference->symbol_status;
    if (gap <= 0 || (module->is_file && has_same_status && (covered_count > 0 || gap < 0.5)))
        return 0;
    double pooled_rate = (covered_count + reference_covered_count) / (count + reference_count),
           variance = pooled_rate * (1 - pooled_rate);
    bool is_significant = is_significant_pair((struct measurement){gap, variance / reference_count},
                                              (struct measurement){0, variance / count});
    return is_significant || (module->is_file && !has_same_status && covered_count <= 0) ? gap : 0;
}

struct symbol_gap {
    const char *module_name;
    const struct module_coverage *references[SYMBOL_DETAIL_COUNT]; // The best coverage that any run has.
    struct run_names runs;                                         // The runs with less coverage than `references`.
    bool is_missing_names;
    double affected_shares[DIFF_SIDE_COUNT]; // Of the first metric, as a mean over the side's runs.
};

typedef ID_TABLE(struct symbol_gap, references) symbol_gap_table;

static void add_symbol_gap(struct symbol_gap *gap, const struct run *run, const struct module_coverage *module,
                           size_t side_run_count)
{
    double shares[SYMBOL_DETAIL_COUNT];
    for (enum symbol_detail detail = 0; detail < SYMBOL_DETAIL_COUNT; detail++) {
        const struct module_coverage *reference = gap->references[detail];
        // A filter on names cannot select unsymbolized samples, so the reference's share bounds the affected share.
        shares[detail] =
            compute_coverage_gap(module, reference, detail) * fmax(module->selected_share, reference->selected_share);
    }
    // Without debug information, a function's row differs only by the functions that were inlined into it.
    const struct module_coverage *line_reference = gap->references[SYMBOL_LINES];
    if (!run->symbol_usage.uses_lines)
        shares[SYMBOL_LINES] *= run->symbol_usage.uses_inlines ? (double)line_reference->inlined_count /
                                                                     fmax((double)line_reference->line_count, 1)
                                                               : 0;
    double share = fmax(shares[SYMBOL_NAMES], shares[SYMBOL_LINES]);
    if (share <= 0)
        return;
    run_names_add(&gap->runs, run);
    gap->is_missing_names |= shares[SYMBOL_NAMES] > 0;
    gap->affected_shares[run->side] += share / (double)side_run_count;
}

static void find_symbol_gaps(const run_list *runs, symbol_gap_table *gaps)
{
    size_t run_counts[DIFF_SIDE_COUNT] = {};
    RUNS_EACH_INCLUDED(run, runs)
    {
        run_counts[run->side]++;
        ARRAY_EACH(module, &run->modules) {
            struct symbol_gap *gap = ID_ROW(gaps, &(struct symbol_gap){.module_name = module->name});
            for (enum symbol_detail detail = 0; detail < SYMBOL_DETAIL_COUNT; detail++)
                if (!gap->references[detail] ||
                    estimate_coverage(module, detail) > estimate_coverage(gap->references[detail], detail))
                    gap->references[detail] = module;
        }
    }
    RUNS_EACH_INCLUDED(run, runs)
    ARRAY_EACH(module, &run->modules)
        add_symbol_gap(ID_ROW(gaps, &(struct symbol_gap){.module_name = module->name}), run, module,
                       run_counts[run->side]);
}

static void check_symbols(const run_list *runs, double threshold, struct diff_findings *findings)
{
    SCOPED(id_table) symbol_gap_table gaps = {};
    double side_shares[DIFF_SIDE_COUNT] = {}, largest_share = 0;
    find_symbol_gaps(runs, &gaps);
    for (uint32_t id = 0; id < gaps.count; id++) {
        for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
            side_shares[side] += gaps.rows[id].affected_shares[side];
            largest_share = fmax(largest_share, gaps.rows[id].affected_shares[side]);
        }
    }
    // The gaps of many small modules can sum to `threshold`. In that case the largest of them is reported.
    bool is_blocking = fmax(side_shares[DIFF_TARGET], side_shares[DIFF_BASELINE]) >= threshold;
    double reported_share = is_blocking ? fmin(fmin(threshold, SMALL_THRESHOLD), largest_share) : SMALL_THRESHOLD;
    for (uint32_t id = 0; id < gaps.count; id++) {
        struct symbol_gap *gap = &gaps.rows[id];
        double share = fmax(gap->affected_shares[DIFF_TARGET], gap->affected_shares[DIFF_BASELINE]);
        if (share >= reported_share)
            diff_findings_add(findings, FINDING_MISSING_SYMBOLS, is_blocking,
                              "%s lack%s the %s of %s that %s, for %.1f%% of the samples; -report modules says why",
                              run_names_finish(&gap->runs), gap->runs.count == 1 ? "s" : "",
                              gap->is_missing_names ? "symbols" : "debug information", gap->module_name,
                              runs->count > DIFF_SIDE_COUNT ? "other runs have" : "the other side has", 100 * share);
        run_names_release(&gap->runs);
    }
}

// Comparing a recording with itself is a valid test of a CI pipeline, so this finding does not block.
static void check_shared_recordings(const run_list *runs, struct diff_findings *findings)
{
    RUNS_EACH_INCLUDED(target_run, runs)
    RUNS_EACH_INCLUDED(baseline_run, runs)
    if (target_run->side == DIFF_TARGET && baseline_run->side == DIFF_BASELINE &&
        is_same_recording(target_run, baseline_run))
        diff_findings_add(findings, FINDING_DUPLICATE_RUN, false, "%s (new) and %s (old) are the same recording",
                          target_run->name, baseline_run->name);
}

void check_comparability(const run_list *runs, double threshold, struct diff_findings *findings)
{
    check_selections(runs, findings);
    check_measured_events(runs, findings);
    if (runs->count > DIFF_SIDE_COUNT)
        check_recorded_events(runs, findings);
    check_symbols(runs, threshold, findings);
    ARRAY_EACH(run, runs) {
        if (run->exclusion_error && !run->is_too_lossy)
            diff_findings_add(findings, run->is_copy ? FINDING_DUPLICATE_RUN : FINDING_UNUSABLE_RUN, false,
                              "%s is left out: %s", run->name, run->exclusion_error->message);
        else if (run->loss.kind)
            check_loss(run, threshold, findings);
    }
    check_shared_recordings(runs, findings);
}

void diff_findings_add(struct diff_findings *findings, enum diff_finding_kind kind, bool is_blocking,
                       const char *format, ...)
{
    SCOPED_STRBUF(message);
    va_list arguments;
    va_start(arguments, format);
    strbuf_vappendf(&message, format, arguments);
    va_end(arguments);
    ARRAY_PUSH(
        &findings->list,
        (struct diff_finding){kind, is_blocking, arena_copy_string(&findings->arena, strbuf_get_string(&message))});
}

bool diff_findings_has_blocking(const struct diff_findings *findings)
{
    ARRAY_EACH(finding, &findings->list)
        if (finding->is_blocking)
            return true;
    return false;
}

void diff_findings_release(struct diff_findings *findings)
{
    array_cleanup(&findings->list);
    arena_release(&findings->arena);
}
