#include "reporter/cli/arguments.h"

#include "base/os/file.h"
#include "reporter/cli/knobs.h"
#include "reporter/cli/option_table.h"
#include "reporter/cli/perf_compat.h"
#include "reporter/output/format_list.h"
#include "reporter/reports/plan.h"
#include "reporter/reports/report_list.h"

#include <strings.h>
#include <unistd.h>

// VTune reports that have no equivalent of the same name.
static const struct {
    const char *name, *alternative;
} unsupported_reports[] = {
    {"affinity", "use -group-by thread,cpu"},
    {"exec-query", "query result.db with sqlite3"},
    {"platform-power-analysis", "power data is not read"},
    {"vectspots", "use the loops report"},
    {"perf", "use hotspots"},
    {"perf-detail", "use hotspots"},
    {"wait-time", "use the waits report"},
    {"sfdump", "use hw-events"},
};

[[nodiscard]] static struct error *find_report_type(const char *name, const struct report_type **report)
{
    SCOPED(array) string_list valid_names = {};
    size_t index;
    for (size_t i = 0; i < COUNT_OF(unsupported_reports); i++)
        if (string_equals(name, unsupported_reports[i].name))
            return error_new_usage("the %s report is not supported: %s", name, unsupported_reports[i].alternative);
    for (size_t i = 0; i < report_type_count; i++)
        ARRAY_PUSH(&valid_names, report_types[i]->name);
    TRY(find_row_by_name("report", name, valid_names.items, valid_names.count, sizeof *valid_names.items, &index));
    *report = report_types[index];
    return nullptr;
}

[[nodiscard]] static struct error *resolve_delimiter(struct output_options *output, struct arena *arena)
{
    static const struct {
        const char *name, *delimiter;
    } aliases[] = {{"comma", ","}, {"tab", "\t"}, {"\\t", "\t"}, {"semicolon", ";"}, {"colon", ":"}};
    output->delimiter = arena_unquote_string(arena, output->delimiter);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcasecmp(output->delimiter, aliases[i].name) == 0)
            output->delimiter = aliases[i].delimiter;
    if (!*output->delimiter || strpbrk(output->delimiter, "\"\r\n"))
        return error_new_usage("-csv-delimiter cannot be empty, or contain a quote or a line break");
    return nullptr;
}

// VTune's flame graph recipe passes `-filter "Function Stack"` with no operator. It selects the CSV indentation only.
static void extract_stack_filter(struct report_options *options)
{
    string_list *filters = &options->query.filters;
    size_t retained_count = 0;
    ARRAY_EACH(filter, filters) {
        if (strcasecmp(*filter, "Function Stack") == 0)
            options->output.indents_before_quote = true;
        else
            filters->items[retained_count++] = *filter;
    }
    filters->count = retained_count;
}

[[nodiscard]] static struct error *reject_subcommand(const struct report_arguments *arguments)
{
    const string_list *operands = &arguments->parsed_arguments.operands;
    if (!operands->count || arguments->user_data_directory || file_exists(operands->items[0]))
        return nullptr;
    struct error *err = reject_perf_subcommand(operands->items[0], operands->count > 1 ? operands->items[1] : nullptr);
    if (err && operands->count + arguments->results.count > 1)
        err->status = EXIT_USAGE;
    return err;
}

// When the shell expands an unquoted glob, every match after the first is an operand. Appends them to its option.
[[nodiscard]] static struct error *assign_operands(struct report_arguments *arguments)
{
    const string_list *operands = &arguments->parsed_arguments.operands;
    string_list *target_list = arguments->merge_patterns.count ? &arguments->merge_patterns : &arguments->results;
    target_list = arguments->run_patterns.count ? &arguments->run_patterns : target_list;
    if (operands->count && arguments->baseline_run_patterns.count)
        return error_new_usage("'%s' may belong to -runs or to -baseline-runs; put their patterns in quotes",
                               operands->items[0]);
    if (operands->count && target_list == &arguments->results && operands->count + arguments->results.count > 1)
        return error_new_usage(
            "unexpected operand '%s'; compare two results with -r NEW -r OLD, or sum them with -merge",
            ARRAY_LAST(operands));
    ARRAY_EACH(operand, operands)
        ARRAY_PUSH(target_list, *operand);
    return nullptr;
}

// All the results of -merge count as one.
static size_t count_results(const struct report_arguments *arguments)
{
    return arguments->results.count + (arguments->merge_patterns.count > 0);
}

[[nodiscard]] static struct error *validate_inputs(const struct report_arguments *arguments)
{
    bool is_comparison = count_results(arguments) == 2 || arguments->baseline_run_patterns.count;
    if (count_results(arguments) > 2)
        return error_new_usage(
            "a comparison takes two results; to sum results, use -merge, and for repeated runs, -runs");
    if (arguments->baseline_run_patterns.count && !arguments->run_patterns.count)
        return error_new_usage("-baseline-runs needs -runs, which names the new ones");
    if (arguments->run_patterns.count && count_results(arguments))
        return error_new_usage("-runs does not go with %s; name the old runs with -baseline-runs",
                               arguments->merge_patterns.count ? "-merge" : "-r");
    if (arguments->run_patterns.count && (arguments->options.table.source_objects.count || arguments->opens_browser))
        return error_new_usage("%s does not apply to -runs; group by source-line, or name two of the runs with -r",
                               arguments->opens_browser ? "-browse" : "-source-object");
    if (arguments->options.diff.regression_percent >= 0 && !is_comparison)
        return error_new_usage("-fail-on-regression needs two results: -r NEW -r OLD, or -runs and -baseline-runs");
    if (arguments->options.diff.normalizes && !is_comparison && !arguments->run_patterns.count)
        return error_new_usage("-normalize needs two results or -runs; for the shares of one, use -show-as percent");
    return nullptr;
}

// Computes the members of `arguments->options` that no option stores directly.
[[nodiscard]] static struct error *resolve_options(struct report_arguments *arguments)
{
    struct report_options *options = &arguments->options;
    struct output_options *output = &options->output;
    options->diff.has_two_results = count_results(arguments) == 2;
    options->diff.has_runs = arguments->run_patterns.count;
    options->diff.has_baseline_runs = arguments->baseline_run_patterns.count;
    output->format = output_formats[arguments->format_index];
    output->is_for_terminal = output->format->adapts_to_terminal && !output->path && isatty(STDOUT_FILENO);
    TRY(report_options_apply_normalize(options));
    if (options->query.time_filter)
        TRY(query_options_set_time_filter(&options->query, options->query.time_filter));
    TRY(apply_knobs(options, &arguments->arena));
    extract_stack_filter(options);
    ARRAY_EACH(name, &options->table.group_by)
        *name = resolve_grouping_alias(*name);
    TRY(file_reject_network_name(output->path));
    TRY(resolve_delimiter(output, &arguments->arena));
    if (!arguments->prints_help && !arguments->prints_version)
        TRY(find_report_type(arguments->report_name, &options->table.report));
    if (options->table.report->needs_loops && arguments->loop_mode == LOOPS_HIDDEN)
        arguments->loop_mode = LOOPS_AND_FUNCTIONS;
    return nullptr;
}

struct error *report_arguments_parse(struct report_arguments *arguments, int argc, char **argv)
{
    report_arguments_init(arguments);
    TRY(options_parse(&arguments->option_table, argc, argv, &arguments->arena, arguments,
                      &arguments->parsed_arguments));
    TRY(reject_subcommand(arguments));
    TRY(assign_operands(arguments));
    TRY(validate_inputs(arguments));
    return resolve_options(arguments);
}

void report_arguments_release(struct report_arguments *arguments)
{
    options_release(&arguments->option_table, arguments);
    parsed_arguments_release(&arguments->parsed_arguments);
    arena_release(&arguments->arena);
}
