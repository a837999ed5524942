#include "reporter/cli/run.h"

#include "base/cli/printable.h"
#include "reporter/cli/browse.h"
#include "reporter/cli/open.h"
#include "reporter/cli/overwrite.h"
#include "reporter/cli/run_set.h"
#include "reporter/diff/diff_summary_json.h"
#include "reporter/output/compare.h"
#include "reporter/output/output.h"
#include "reporter/reports/caption.h"
#include "reporter/reports/plan.h"

#include <unistd.h>

static void write_valid_values(const char *option, const string_list *values, struct output *output)
{
    strbuf_appendf(&output->text, "Available values for '%s' option are:\n", option);
    ARRAY_EACH(value, values) {
        strbuf_append_printable(&output->text, *value);
        strbuf_append(&output->text, "\n");
    }
}

// Ignores errors, since the values for "?" can be listed without a result.
static void add_recorded_fields(struct report_arguments *arguments, struct console *console,
                                struct grouping_registry *registry)
{
    SCOPED_VALUE(profile_set) struct profile_set profile_set = {};
    bool has_missing_input = false;
    struct error *err = open_results(arguments, console, &profile_set, &has_missing_input);
    for (enum diff_side side = 0; !err && side < profile_set.profile_count; side++)
        grouping_registry_add_recorded_fields(registry, profile_set.profiles[side]);
    error_destroy(err);
}

[[nodiscard]] static struct error *write_grouping_or_filter_keys(const struct report_arguments *arguments,
                                                                 const struct grouping_registry *registry,
                                                                 struct output *output)
{
    SCOPED(array) string_list values = {};
    bool lists_groupings = has_value_query(&arguments->options.table.group_by);
    if (lists_groupings)
        report_type_list_groupings(arguments->options.table.report, registry, &values);
    else
        filter_list_keys(registry, &values);
    write_valid_values(lists_groupings ? "-group-by" : "-filter", &values, output);
    return output_close(output);
}

[[nodiscard]] static struct error *write_document(struct document *document, const struct report_options *options,
                                                  struct output *output)
{
    SCOPED(array) string_list titles = {};
    if (has_value_query(&options->table.columns)) {
        table_list_titles(&document->table, &titles);
        write_valid_values("-column", &titles, output);
        return nullptr;
    }
    TRY(table_select_columns(&document->table, &options->table.columns));
    if (options->output.format->is_human_readable) {
        table_relabel_sides(&document->table);
        ARRAY_EACH(entry, &document->outline)
            table_relabel_sides(&entry->table);
    }
    options->output.format->write_document(document, &options->output, output);
    return document->table.generator ? TAKE(document->table.generator->failure) : nullptr;
}

static bool has_diff_summary(const struct report_options *options)
{
    return report_options_is_human_readable(options) || options->output.format->has_json_diff_summary;
}

static void add_diff_summary(const struct comparison *comparison, const struct report_options *options,
                             struct document *document)
{
    if (report_options_is_human_readable(options))
        diff_summary_build(comparison, &document->diff_summary);
    else if (options->output.format->has_json_diff_summary && comparison->diff.run_counts[DIFF_BASELINE])
        document->diff_summary.json = encode_diff_summary_json(comparison);
}

[[nodiscard]] static struct error *compare_results(const struct report_context *context, struct comparison *comparison,
                                                   struct document *document)
{
    const struct report_options *options = context->options;
    if (options->diff.regression_percent < 0 && !has_diff_summary(options)) {
        struct diff_input diff_input = report_context_get_diff_input(context);
        comparison_check_results(comparison, &diff_input);
        return nullptr;
    }
    TRY(compare_profiles(context, comparison));
    add_diff_summary(comparison, options, document);
    return nullptr;
}

[[nodiscard]] static struct error *write_report(struct report_context *context, const struct plan *plan,
                                                struct comparison *comparison, struct output *output)
{
    SCOPED_VALUE(document) struct document document = {.report = plan->report->name};
    const struct output_format *format = context->options->output.format;
    TRY(format->write_profile ? format->write_profile(context, output) : plan->report->build(context, &document));
    if (plan->value_type_choice != VALUE_TYPES_CUSTOM &&
        report_context_has_comparison(context)) // The diff summary compares time.
        TRY(compare_results(context, comparison, &document));
    if (format->write_profile)
        return nullptr;
    if (plan->has_caption)
        TRY(build_caption(context, &document.caption));
    return write_document(&document, context->options, output);
}

[[nodiscard]] static struct error *write_runs(struct report_arguments *arguments, const struct report_context *context,
                                              const struct plan *plan, struct comparison *comparison,
                                              struct output *output)
{
    SCOPED_VALUE(run_set) struct run_set run_set = {.comparison = comparison};
    SCOPED_VALUE(document) struct document document = {.report = plan->report->name};
    TRY(run_set_read(&run_set, arguments, context->console, context->registry, plan));
    TRY(run_set_build_document(&run_set, arguments, plan, &document));
    add_diff_summary(comparison, &arguments->options, &document);
    return write_document(&document, &arguments->options, output);
}

// Opening two results already warned about losses and empty selections, and on a terminal the diff summary shows the
// findings.
static bool needs_warning(const struct diff_finding *finding, const struct report_arguments *arguments)
{
    if (arguments->options.output.is_for_terminal)
        return false;
    return arguments->run_patterns.count ||
           (finding->kind != FINDING_LOST_SAMPLES && finding->kind != FINDING_NO_SAMPLES &&
            finding->kind != FINDING_DUPLICATE_RUN);
}

// The runs usually profile the same binary, so only the first is described.
static void warn_about_unverified_runs(const run_list *runs, struct console *console)
{
    const struct run *first_run = nullptr;
    size_t run_count = 0;
    RUNS_EACH_INCLUDED(run, runs)
    if (run->unverified_warning && !run_count++)
        first_run = run;
    if (run_count == 1)
        console_log(console, MESSAGE_WARNING, "%s: %s", first_run->name, first_run->unverified_warning);
    else if (run_count)
        console_log(console, MESSAGE_WARNING, "%s and %zu more: %s", first_run->name, run_count - 1,
                    first_run->unverified_warning);
}

// Prints the findings and the regressions, and returns the exit status.
static enum exit_status log_comparison_outcome(const struct comparison *comparison,
                                               const struct report_arguments *arguments, struct console *console)
{
    enum gate_outcome outcome = comparison->gate.outcome;
    ARRAY_EACH(finding, &comparison->findings.list) {
        if (finding->is_blocking && outcome == GATE_UNDECIDED)
            console_log(console, MESSAGE_ERROR, "%s%s",
                        finding->kind == FINDING_TOO_NOISY ? "" : "the gate cannot decide: ", finding->message);
        else if (needs_warning(finding, arguments))
            console_log(console, MESSAGE_WARNING, "%s", finding->message);
    }
    ARRAY_EACH(message, &comparison->gate.regressions)
        console_log(console, MESSAGE_ERROR, "regression: %s", *message);
    return outcome == GATE_UNDECIDED ? EXIT_FAILED : outcome == GATE_FAIL ? EXIT_GATE : EXIT_OK;
}

[[nodiscard]] static struct error *load_results(struct report_arguments *arguments, struct grouping_registry *registry,
                                                struct plan *plan, struct report_context *context,
                                                bool *has_missing_input)
{
    TRY(open_results(arguments, context->console, &context->profile_set, has_missing_input));
    if (plan->lists_samples) { // The samples report has a column for each recorded field.
        grouping_registry_add_recorded_fields(registry, context->profile_set.profiles[DIFF_TARGET]);
        TRY(plan_init(plan, &arguments->options, registry));
    }
    plan_configure_context(plan, context);
    TRY(profile_set_load_tables(&context->profile_set, plan->needs_code));
    TRY(plan_prepare_context(plan, context));
    TRY(report_context_select_samples(context));
    TRY(report_context_validate_data(context));
    TRY(validate_output_path(arguments, context));
    TRY(report_context_choose_value_types(context, plan->value_type_choice));
    warn_about_results(arguments, context, plan->shows_stacks);
    return nullptr;
}

[[nodiscard]] static struct error *reject_binary_terminal_output(const struct output_options *options)
{
    if (options->format->is_binary && !options->path && isatty(STDOUT_FILENO))
        return error_new_usage("-format %s is not text; name a file with -report-output, or redirect the output",
                               options->format->name);
    return nullptr;
}

// Leaves `status` unchanged on success.
[[nodiscard]] static struct error *generate_report(struct report_arguments *arguments, struct console *console,
                                                   enum exit_status *status)
{
    SCOPED_VALUE(grouping_registry) struct grouping_registry registry = grouping_registry_create();
    SCOPED_VALUE(report_context)
    struct report_context context = {.options = &arguments->options, .console = console, .registry = &registry};
    SCOPED_VALUE(output) struct output output = output_create(&arguments->options.output);
    SCOPED_VALUE(comparison) struct comparison comparison = create_comparison();
    bool has_missing_input = false;
    struct plan plan;
    if (has_value_query(&arguments->options.table.group_by) || has_value_query(&arguments->options.query.filters)) {
        add_recorded_fields(arguments, console, &registry);
        return write_grouping_or_filter_keys(arguments, &registry, &output);
    }
    if (arguments->opens_browser) {
        TRY(browse_results(arguments, console, &registry, &has_missing_input));
        *status = has_missing_input ? EXIT_FAILED : EXIT_OK;
        return nullptr;
    }
    // Validate the options first, since finalizing the results may be slow.
    TRY(grouping_registry_add_named_fields(&registry, &arguments->options.table.group_by));
    TRY(grouping_registry_add_named_fields(&registry, &arguments->options.query.filters));
    TRY(plan_init(&plan, &arguments->options, &registry));
    TRY(reject_binary_terminal_output(&arguments->options.output));
    TRY(report_context_parse_conditions(&context));

    if (arguments->run_patterns.count) {
        TRY(write_runs(arguments, &context, &plan, &comparison, &output));
        warn_about_unverified_runs(&comparison.runs, console);
    } else {
        TRY(load_results(arguments, &registry, &plan, &context, &has_missing_input));
        TRY(write_report(&context, &plan, &comparison, &output));
    }
    TRY(output_close(&output));
    *status = log_comparison_outcome(&comparison, arguments, console);
    if (has_missing_input)
        *status = EXIT_FAILED;
    return nullptr;
}

enum exit_status execute_report(struct report_arguments *arguments, struct console *console)
{
    enum exit_status status = EXIT_OK;
    struct error *err = generate_report(arguments, console, &status);
    return err ? console_report_error(console, err) : status;
}
