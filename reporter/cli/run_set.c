#include "reporter/cli/run_set.h"

#include "reporter/cli/hints.h"
#include "reporter/cli/missing_loops.h"
#include "reporter/cli/open.h"
#include "reporter/cli/overwrite.h"
#include "reporter/cli/run_files.h"

#include "reporter/reports/caption.h"

#include <math.h>

struct run_reader {
    struct run_set *run_set;
    struct report_arguments *arguments;
    struct console *console;
    const struct grouping_registry *registry;
    const struct plan *plan;
    size_t remaining_run_count;
    bool has_seen_samples;
};

static struct report_context create_report_context(const struct run_reader *reader)
{
    struct report_context context = {
        .options = &reader->arguments->options, .console = reader->console, .registry = reader->registry};
    plan_configure_context(reader->plan, &context);
    return context;
}

// First pass. In both passes, an error in one run is stored in `run->failure`, and the other runs continue without it.
[[nodiscard]] static struct error *register_run_symbols(struct run_reader *reader, struct run *run)
{
    SCOPED_VALUE(report_context) struct report_context context = create_report_context(reader);
    if ((run->exclusion_error = open_run_file(run, reader->arguments, &context.profile_set)))
        return nullptr;
    struct loaded_profile *loaded_profile = context.profile_set.profiles[0];
    TRY(validate_output_path(reader->arguments, &context));
    if (context.measure == MEASURE_CPU ? !loaded_profile_has_samples(loaded_profile)
                                       : !loaded_profile->profile.totals.count) {
        run->exclusion_error = error_new("it has no samples; -report diagnostics gives the likely cause");
        return nullptr;
    }
    run_compute_identity(run, loaded_profile, &reader->run_set->comparison->strings);
    symbol_matcher_add_run(&reader->run_set->matcher, run->side, loaded_profile);
    return nullptr;
}

[[nodiscard]] static struct error *prepare_run_context(struct run_reader *reader, const struct run *run,
                                                       struct report_context *context)
{
    TRY(report_context_parse_conditions(context));
    TRY(open_run_file(run, reader->arguments, &context->profile_set));
    symbol_matcher_apply_keys(&reader->run_set->matcher, context->profile_set.profiles[0]);
    TRY(report_context_select_samples(context));
    TRY(report_context_validate_data(context));
    TRY(report_context_choose_value_types(context, reader->plan->value_type_choice));
    return report_context_add_user_formulas(context);
}

static void warn_about_run(struct run_reader *reader, const struct report_context *context)
{
    reader->has_seen_samples |= !subset_is_empty(context->subset.sides);
    // A name that is missing from one run may be in another, so warn only after the last run.
    if (!reader->remaining_run_count && (!reader->has_seen_samples || context->hide_conditions.count))
        warn_about_unmatched_patterns(context);
    warn_about_missing_loops(context->profile_set.profiles[0], context->console);
    if (reader->plan->shows_stacks)
        warn_if_stacks_missing(context->profile_set.profiles[0], context->console);
}

// Second pass. A run with significant sample loss is excluded, unless `is_retry` is set.
[[nodiscard]] static struct error *measure_run(struct run_reader *reader, struct run *run, bool is_retry)
{
    struct comparison *comparison = reader->run_set->comparison;
    SCOPED_VALUE(report_context) struct report_context context = create_report_context(reader);
    reader->remaining_run_count -= !is_retry;
    if ((run->exclusion_error = prepare_run_context(reader, run, &context)))
        return nullptr;
    struct diff_input diff_input = report_context_get_diff_input(&context);
    run_inspect_selection(run, &diff_input, 0, &comparison->strings);
    if (!is_retry) {
        warn_about_run(reader, &context);
        if (run_has_significant_loss(run, get_change_threshold(reader->arguments->options.diff.regression_percent))) {
            exclude_lossy_run(run);
            return nullptr;
        }
    }
    return run_statistics_add(&reader->run_set->run_statistics, &context,
                              reader->plan->value_type_choice == VALUE_TYPES_PER_EVENT, run,
                              (uint32_t)(run - comparison->runs.items));
}

// If fewer than MINIMUM_RUN_COUNT complete runs remain, includes the lossy ones, which make the gate undecided.
[[nodiscard]] static struct error *include_lossy_runs(struct run_reader *reader, enum diff_side side)
{
    struct comparison *comparison = reader->run_set->comparison;
    if (comparison->diff.run_counts[side] >= MINIMUM_RUN_COUNT)
        return nullptr;
    ARRAY_EACH(run, &comparison->runs) {
        if (run->side != side || !run->is_too_lossy)
            continue;
        run->is_too_lossy = false;
        error_destroy(TAKE(run->exclusion_error));
        TRY(measure_run(reader, run, true));
    }
    return nullptr;
}

// The first run determines the value types, so runs with the most common set of events are measured first.
[[nodiscard]] static struct error *measure_all_runs(struct run_reader *reader)
{
    const run_list *runs = &reader->run_set->comparison->runs;
    const char *common_events = run_list_get_common_events(runs);
    RUNS_EACH_INCLUDED(run, runs)
    reader->remaining_run_count++;
    RUNS_EACH_INCLUDED(run, runs)
    if (run->events == common_events)
        TRY(measure_run(reader, run, false));
    RUNS_EACH_INCLUDED(run, runs)
    if (run->events != common_events)
        TRY(measure_run(reader, run, false));
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        TRY(include_lossy_runs(reader, side));
    return nullptr;
}

// If every run of a side failed, they probably share a cause, so returns the first run's error.
[[nodiscard]] static struct error *require_usable_run(run_list *runs, enum diff_side side)
{
    struct run *first_run = nullptr;
    ARRAY_EACH(run, runs) {
        if (run->side == side && !run->exclusion_error)
            return nullptr;
        first_run = first_run || run->side != side ? first_run : run;
    }
    if (!first_run)
        return nullptr;
    if (first_run->exclusion_error->status == EXIT_USAGE)
        return TAKE(first_run->exclusion_error);
    return error_wrap(TAKE(first_run->exclusion_error), "none of %s can be used; for %s",
                      side == DIFF_TARGET ? "-runs" : "-baseline-runs", first_run->name);
}

struct error *run_set_read(struct run_set *run_set, struct report_arguments *arguments, struct console *console,
                           const struct grouping_registry *registry, const struct plan *plan)
{
    struct run_reader reader = {run_set, arguments, console, registry, plan};
    run_list *runs = &run_set->comparison->runs;
    run_set->run_statistics.diff = &run_set->comparison->diff;
    TRY(find_run_files(arguments, console, runs));
    RUNS_EACH_INCLUDED(run, runs)
    TRY(register_run_symbols(&reader, run));
    exclude_duplicate_runs(runs);
    symbol_matcher_match_sides(&run_set->matcher);
    TRY(measure_all_runs(&reader));
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++)
        TRY(require_usable_run(runs, side));
    run_statistics_close(&run_set->run_statistics, runs);
    comparison_finish(run_set->comparison, &plan->grouping, arguments->options.diff.regression_percent);
    return nullptr;
}

static void describe_side(const struct run_statistics *run_statistics, enum diff_side side, struct strbuf *caption)
{
    const struct moments *total = &run_statistics->diff->series.total[side];
    SCOPED_VALUE(arena) struct arena arena = {};
    strbuf_appendf(caption, "%zu run%s, with %s ", total->count, get_plural_suffix(total->count),
                   run_statistics->diff->metric);
    strbuf_appendf(caption, total->count > 1 ? "of %s on average" : "of %s",
                   format_metric_value(&arena, run_statistics->diff->total_unit, total->mean));
    if (total->count > 1 && total->mean > 0)
        strbuf_appendf(caption, " and a standard deviation of %.1f%%",
                       100 * sqrt(moments_get_variance(total)) / total->mean);
    strbuf_append(caption, ". ");
}

static void build_runs_caption(const struct run_statistics *run_statistics, const struct report_arguments *arguments,
                               struct strbuf *caption)
{
    bool is_comparison = arguments->baseline_run_patterns.count;
    for (enum diff_side side = 0; side < (is_comparison ? DIFF_SIDE_COUNT : 1); side++) {
        if (is_comparison)
            strbuf_appendf(caption, "%s is ", side_labels[side]);
        describe_side(run_statistics, side, caption);
    }
    strbuf_append(caption,
                  is_comparison ? "Low and High bound the 95% interval of a difference" : "Figures are for one run");
    caption_append_filters(caption, &arguments->options);
    strbuf_append(caption, ".");
}

struct error *run_set_build_document(const struct run_set *run_set, const struct report_arguments *arguments,
                                     const struct plan *plan, struct document *document)
{
    if (plan->has_caption)
        build_runs_caption(&run_set->run_statistics, arguments, &document->caption);
    return run_statistics_fill(&run_set->run_statistics, &arguments->options, &document->table);
}

void run_set_release(struct run_set *run_set)
{

    symbol_matcher_release(&run_set->matcher);
    run_statistics_release(&run_set->run_statistics);
}
