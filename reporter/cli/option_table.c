#include "reporter/cli/option_table.h"

#include "base/strbuf.h"
#include "reporter/output/format_list.h"
#include "reporter/reports/report_list.h"

enum help_section {
    FOR_RESULTS,
    FOR_REPORT,
    FOR_SAMPLES,
    FOR_STACKS,
    FOR_COLUMNS,
    FOR_ORDER,
    FOR_COMPARING,
    FOR_OUTPUT,
    FOR_FINALIZE,
    FOR_GENERAL_USE
};

static const char *const section_headings[] = {
    [FOR_RESULTS] = "Choosing what to read",
    [FOR_REPORT] = "Choosing the report and its rows",
    [FOR_SAMPLES] = "Choosing which samples count",
    [FOR_STACKS] = "Choosing which frames are charged",
    [FOR_COLUMNS] = "Choosing columns",
    [FOR_ORDER] = "Sorting and shortening",
    [FOR_COMPARING] = "Comparing (give -r NEW -r OLD, or repeated runs)",
    [FOR_OUTPUT] = "Writing the output",
    [FOR_FINALIZE] = "Reading a recording (these are passed to finalize)",
    [FOR_GENERAL_USE] = "General",
};

#define MEMBER(member) offsetof(struct report_arguments, member)

// OPTION_CHOICE stores the index of the value in its "a|b|c" list, as an unsigned.
static_assert(sizeof(enum measure) == sizeof(unsigned) && MEASURE_CPU == 0 && MEASURE_WAIT == 1 && MEASURE_WALL == 2 &&
              MEASURE_ELAPSED == 3);
static_assert(sizeof(enum show_as) == sizeof(unsigned) && SHOW_VALUES == 0 && SHOW_SAMPLES == 1 && SHOW_PERCENT == 2);
static_assert(sizeof(enum stack_mode) == sizeof(unsigned) && STACK_ALL == 0 && STACK_USER_ONLY == 1 &&
              STACK_USER_PLUS_ONE == 2);
static_assert(sizeof(enum loop_mode) == sizeof(unsigned) && LOOPS_HIDDEN == 0 && LOOPS_AND_FUNCTIONS == 1 &&
              LOOPS_ONLY == 2);

// In the first release, -i was short for -inline-mode, so `-i on` and `-i off` keep that meaning.
static void store_input(void *settings, const char *value, struct arena *)
{
    struct report_arguments *arguments = settings;
    if (string_equals(value, "on") || string_equals(value, "off"))
        arguments->options.query.hides_inlines = string_equals(value, "off");
    else
        ARRAY_PUSH(&arguments->results, value);
}

static void store_no_children(void *arguments, const char *, struct arena *)
{
    ((struct report_arguments *)arguments)->options.table.is_inclusive = false;
}

// Adds KEY=VALUE for each of the comma-separated `values`. A comma inside <> or () is part of a C++ name.
static void add_filters(struct report_arguments *arguments, const char *key, const char *values, struct arena *arena)
{
    size_t depth = 0;
    for (const char *end = values, *start = values;; end++) {
        depth += *end == '<' || *end == '(';
        depth -= depth && (*end == '>' || *end == ')');
        if (*end && (*end != ',' || depth))
            continue;
        ARRAY_PUSH(&arguments->options.query.filters, arena_format(arena, "%s=%.*s", key, (int)(end - start), start));
        start = end + 1;
        if (!*end)
            return;
    }
}

// clang-format off
#define DEFINE_FILTER_OPTION(name, key) \
    static void name(void *arguments, const char *value, struct arena *arena) { add_filters(arguments, key, value, arena); }
DEFINE_FILTER_OPTION(store_dsos, "module")
DEFINE_FILTER_OPTION(store_comms, "command")
DEFINE_FILTER_OPTION(store_symbols, "function")
DEFINE_FILTER_OPTION(store_pids, "process-id")
DEFINE_FILTER_OPTION(store_tids, "thread-id")
#define PERF_ALIAS(name, kind, ...) {name, nullptr, kind, __VA_ARGS__, .introduced_in = 2, .is_unlisted = true}

static const struct option_spec option_specs[] = {
    {"report", "R", OPTION_STRING, MEMBER(report_name), "NAME", "which report (default: hotspots)", .heading_index = FOR_REPORT},
    {"result-dir", "r", OPTION_LIST, MEMBER(results), "RESULT", "a result or a recording; twice to compare two", .heading_index = FOR_RESULTS, .flags = AFFECTS_LOADING},
    {"input", "i", OPTION_CUSTOM, 0, "RESULT", "the same as -r", .introduced_in = 2, .store = store_input, .heading_index = FOR_RESULTS},
    {"merge", nullptr, OPTION_LIST, MEMBER(merge_patterns), "GLOB", "report on all these results as one", .heading_index = FOR_RESULTS, .flags = AFFECTS_LOADING},
    {"runs", nullptr, OPTION_LIST, MEMBER(run_patterns), "GLOB", "repeated runs: show each row's mean and spread", .introduced_in = 2, .heading_index = FOR_COMPARING, .flags = REJECTED_IN_BROWSER},
    {"baseline-runs", nullptr, OPTION_LIST, MEMBER(baseline_run_patterns), "GLOB", "the old runs to compare -runs with", .introduced_in = 2, .heading_index = FOR_COMPARING, .flags = REJECTED_IN_BROWSER},
    {"user-data-dir", nullptr, OPTION_STRING, MEMBER(user_data_directory), "DIR", "the folder that relative results are in", .heading_index = FOR_RESULTS, .flags = AFFECTS_LOADING},
    {"group-by", nullptr, OPTION_COMMA_LIST, MEMBER(options.table.group_by), "A,B", "what makes a row (default: function); ? lists", .heading_index = FOR_REPORT},
    {"filter", nullptr, OPTION_LIST, MEMBER(options.query.filters), "KEY=VALUE", "keep samples, or drop them with !=; ? lists", .heading_index = FOR_SAMPLES},
    {"hide", nullptr, OPTION_LIST, MEMBER(options.query.hide_patterns), "KEY=PATTERN", "charge these frames to their callers", .introduced_in = 2, .heading_index = FOR_STACKS},
    {"root", nullptr, OPTION_LIST, MEMBER(options.query.root_patterns), "FUNCTION", "show only this function and what it calls", .introduced_in = 2, .heading_index = FOR_SAMPLES},
    {"time-filter", nullptr, OPTION_STRING, MEMBER(options.query.time_filter), "B:E", "keep samples from second B up to second E", .heading_index = FOR_SAMPLES},
    {"measure", nullptr, OPTION_CHOICE, MEMBER(options.query.measure), "cpu|wait|wall|elapsed", "which time to count", .introduced_in = 2, .heading_index = FOR_SAMPLES},
    {"event", nullptr, OPTION_STRING, MEMBER(options.query.event), "NAME", "measure by this event", .heading_index = FOR_SAMPLES},
    {"metric", nullptr, OPTION_LIST, MEMBER(options.table.metrics), "TITLE=FORMULA", "add a column, as in IPC={instructions}/{cycles}", .introduced_in = 2, .heading_index = FOR_COLUMNS},
    {"inclusive", nullptr, OPTION_FLAG, MEMBER(options.table.is_inclusive), nullptr, "add what each row costs with its callees", .introduced_in = 2, .heading_index = FOR_COLUMNS},
    {"show-as", nullptr, OPTION_CHOICE, MEMBER(options.show_as), "values|samples|percent", "how to show each metric", .heading_index = FOR_COLUMNS},
    {"inline-mode", nullptr, OPTION_CHOICE, MEMBER(options.query.hides_inlines), "on|off", "off charges inlined code to its caller", .heading_index = FOR_STACKS},
    {"call-stack-mode", nullptr, OPTION_CHOICE, MEMBER(options.query.stack_mode), "all|user-only|user-plus-one", "charge system code to its caller", .heading_index = FOR_STACKS},
    {"loop-mode", nullptr, OPTION_CHOICE, MEMBER(loop_mode), "function-only|loop-and-function|loop-only", "show loops as frames", .heading_index = FOR_STACKS, .flags = AFFECTS_LOADING},
    {"column", nullptr, OPTION_COMMA_LIST, MEMBER(options.table.columns), "A,B", "keep columns with this in their title; ? lists", .heading_index = FOR_COLUMNS},
    {"sort-asc", "s", OPTION_COMMA_LIST, MEMBER(options.table.sort_ascending), "A,B", "sort by these columns, smallest first", .heading_index = FOR_ORDER},
    {"sort-desc", "S", OPTION_COMMA_LIST, MEMBER(options.table.sort_descending), "A,B", "sort by these columns, largest first", .heading_index = FOR_ORDER},
    {"limit", nullptr, OPTION_COUNT, MEMBER(options.table.limit), "N", "show the first N items", .heading_index = FOR_ORDER},
    {"min-percent", nullptr, OPTION_PERCENT, MEMBER(options.table.min_percent), "PERCENT", "gather smaller rows into one; 0 shows all", .introduced_in = 2, .heading_index = FOR_ORDER},
    {"cumulative-threshold-percent", nullptr, OPTION_PERCENT, MEMBER(options.table.threshold_percent), "PERCENT", "show the hottest rows, up to this share", .heading_index = FOR_ORDER},
    {"source-object", nullptr, OPTION_LIST, MEMBER(options.table.source_objects), "TYPE=NAME", "show a function, source-file or module", .heading_index = FOR_REPORT},
    {"source-search-dir", nullptr, OPTION_LIST, MEMBER(options.source_directories), "DIR", "look for moved sources under DIR", .heading_index = FOR_REPORT},
    {"report-knob", nullptr, OPTION_LIST, MEMBER(options.table.knobs), "KNOB=VALUE", "bin-count, group-by, column-by, start, show-issues", .heading_index = FOR_REPORT},
    {"fail-on-regression", nullptr, OPTION_PERCENT, MEMBER(options.diff.regression_percent), "PERCENT", "exit 3 if a row grew by this share of OLD", .heading_index = FOR_COMPARING, .flags = REJECTED_IN_BROWSER},
    {"normalize", nullptr, OPTION_FLAG, MEMBER(options.diff.normalizes), nullptr, "compare shares of each side's total", .introduced_in = 2, .heading_index = FOR_COMPARING},
    {"browse", nullptr, OPTION_FLAG, MEMBER(opens_browser), nullptr, "explore the result in the terminal", .introduced_in = 2, .heading_index = FOR_REPORT},
    {"embed-source", nullptr, OPTION_FLAG, MEMBER(options.output.embeds_source), nullptr, "put the text of source lines in the HTML page", .introduced_in = 2, .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"embed-command-line", nullptr, OPTION_FLAG, MEMBER(options.output.embeds_command_line), nullptr, "show the program's arguments in HTML, Markdown and exports", .introduced_in = 3, .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"format", nullptr, OPTION_CHOICE, MEMBER(format_index), nullptr, "the output format; xml is for the summary only", .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"csv-delimiter", nullptr, OPTION_STRING, MEMBER(options.output.delimiter), "TEXT", "comma (default), tab, semicolon, colon, or any", .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"report-output", nullptr, OPTION_STRING, MEMBER(options.output.path), "FILE", "write there instead of standard output", .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"report-width", nullptr, OPTION_COUNT, MEMBER(options.output.width), "N", "fit text into N columns", .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"no-pager", nullptr, OPTION_FLAG, MEMBER(options.output.has_no_pager), nullptr, "write straight to the terminal", .introduced_in = 2, .heading_index = FOR_OUTPUT, .flags = REJECTED_IN_BROWSER},
    {"search-dir", nullptr, OPTION_LIST, MEMBER(search_directories), "DIR", "look for binaries and debug files under DIR", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED | FORCES_FINALIZE},
    {"sysroot", nullptr, OPTION_STRING, MEMBER(sysroot), "DIR", "a copy of the recording machine's files", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED | FORCES_FINALIZE},
    {"kallsyms", nullptr, OPTION_STRING, MEMBER(kallsyms), "FILE", "a copy of that machine's /proc/kallsyms", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED | FORCES_FINALIZE},
    {"from-raw", nullptr, OPTION_FLAG, MEMBER(from_raw), nullptr, "read VTune's raw files, not its database", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED | FORCES_FINALIZE},
    {"like", nullptr, OPTION_STRING, MEMBER(like), "OTHER", "take a missing header from this recording", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED},
    {"jobs", nullptr, OPTION_STRING, MEMBER(jobs), "N", "threads and workers", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED},
    {"temp-dir", nullptr, OPTION_STRING, MEMBER(options.output.temp_directory), "DIR", "local scratch space", .heading_index = FOR_FINALIZE, .flags = AFFECTS_LOADING | FORWARDED},
    {"quiet", "q", OPTION_FLAG, MEMBER(options.is_quiet), nullptr, "print no warnings", .heading_index = FOR_GENERAL_USE},
    {"help", "h", OPTION_FLAG, MEMBER(prints_help), nullptr, "print this help", .heading_index = FOR_GENERAL_USE, .flags = REJECTED_IN_BROWSER},
    {"version", nullptr, OPTION_FLAG, MEMBER(prints_version), nullptr, "print the version", .heading_index = FOR_GENERAL_USE, .flags = REJECTED_IN_BROWSER},
    PERF_ALIAS("sort", OPTION_COMMA_LIST, MEMBER(options.table.group_by), "KEYS"),
    PERF_ALIAS("stdio", OPTION_FLAG, MEMBER(options.output.has_no_pager)),
    PERF_ALIAS("children", OPTION_FLAG, MEMBER(options.table.is_inclusive)),
    PERF_ALIAS("no-children", OPTION_CUSTOM, .store = store_no_children),
    PERF_ALIAS("dsos", OPTION_CUSTOM, .value = "A,B", .store = store_dsos),
    PERF_ALIAS("comms", OPTION_CUSTOM, .value = "A,B", .store = store_comms),
    PERF_ALIAS("symbols", OPTION_CUSTOM, .value = "A,B", .store = store_symbols),
    PERF_ALIAS("pid", OPTION_CUSTOM, .value = "A,B", .store = store_pids),
    PERF_ALIAS("tid", OPTION_CUSTOM, .value = "A,B", .store = store_tids),
    PERF_ALIAS("percent-limit", OPTION_PERCENT, MEMBER(options.table.min_percent), "PERCENT"),
    PERF_ALIAS("symfs", OPTION_STRING, MEMBER(sysroot), "DIR"),
    REFUSED_OPTION("collect", "afterprof collects nothing; record with perf record, then report -r perf.data"),
    REFUSED_OPTION("collect-with", "afterprof collects nothing; record with perf record, then report -r perf.data"),
    REFUSED_OPTION("finalize", "run the finalize tool"),
    REFUSED_OPTION("import", "run the finalize tool, or name the file with -r"),
    REFUSED_OPTION("archive", "give it to the finalize tool"),
    REFUSED_OPTION("finalization-mode", "give it to the finalize tool"),
    REFUSED_OPTION("verbose", "-report diagnostics and -report modules have the details"),
};
// clang-format on

// Copies `option_specs` to `arena`, and fills in the choices of -format from the format descriptors.
static struct option_table build_option_table(struct arena *arena)
{
    struct option_spec *specs = memcpy(arena_allocate(arena, sizeof option_specs), option_specs, sizeof option_specs);
    SCOPED_STRBUF(format_names);
    for (size_t i = 0; i < output_format_count; i++)
        strbuf_append_item(&format_names, "|", output_formats[i]->name);
    for (size_t i = 0; i < COUNT_OF(option_specs); i++)
        if (specs[i].offset == MEMBER(format_index))
            specs[i].value = arena_copy_string(arena, strbuf_get_string(&format_names));
    return (struct option_table){specs, COUNT_OF(option_specs), "-report-output names the output", section_headings,
                                 COUNT_OF(section_headings)};
}

static struct report_arguments get_default_arguments(void)
{
    struct report_arguments arguments = {.options = default_report_options,
                                         .report_name = default_report_options.table.report->name};
    while (output_formats[arguments.format_index] != &text_format)
        arguments.format_index++;
    return arguments;
}

void report_arguments_init(struct report_arguments *arguments)
{
    *arguments = get_default_arguments();
    arguments->option_table = build_option_table(&arguments->arena);
}

void report_arguments_list_options(const struct report_arguments *arguments, enum option_flag flags,
                                   struct arena *arena, option_arguments *list)
{
    struct report_arguments defaults = get_default_arguments();
    options_list_arguments(&arguments->option_table, arguments, &defaults, flags, arena, list);
}

const char *report_arguments_find_option(const struct report_arguments *arguments, enum option_flag flags)
{
    SCOPED_VALUE(arena) struct arena arena = {};
    SCOPED(array) option_arguments list = {};
    report_arguments_list_options(arguments, flags, &arena, &list);
    return list.count ? list.items[0].name : nullptr;
}

void print_help(const struct option_table *table, FILE *out)
{
    fputs("usage: report [-report NAME] [-r RESULT] [options]\n\n"
          "RESULT is what finalize wrote, or anything that it reads. Without -r it is the\n"
          "highest-numbered result here, else ./perf.data.\n\n"
          "Examples:\n"
          "  report -limit 10\n"
          "  report -report bottom-up -filter function=malloc\n"
          "  report -format html -report-output profile.html\n"
          "  report -r new.data -r old.data\n\n"
          "Reports:\n",
          out);
    for (size_t i = 0; i < report_type_count; i++)
        fprintf(out, "  %-30s%s\n", report_types[i]->name, report_types[i]->description);
    fputs("\n", out);
    options_print_help(table, out);
    fputs("\nExit status: 0 done, 1 failed, 2 bad usage, 3 a regression was found.\n", out);
}
