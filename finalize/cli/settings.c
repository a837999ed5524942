#include "finalize/cli/settings.h"

#include "base/os/file.h"
#include "base/os/parallel.h"
#include "base/os/path.h"
#include "schema/store/result_name.h"

constexpr int DEFAULT_SYMBOL_TIMEOUT_SECONDS = 120;
constexpr int DEFAULT_SYMBOL_MEMORY_MIB = 8192;

enum help_section {
    SECTION_INPUTS,
    SECTION_RESULT,
    SECTION_SYMBOLS,
    SECTION_GATES,
    SECTION_RESOURCES,
    SECTION_MESSAGES,
    SECTION_VTUNE,
    SECTION_GENERAL
};

static const char *const headings[] = {
    [SECTION_INPUTS] = "Choosing the inputs",
    [SECTION_RESULT] = "Writing the result",
    [SECTION_SYMBOLS] = "Finding binaries and symbols",
    [SECTION_GATES] = "Failing a job on a poor recording",
    [SECTION_RESOURCES] = "Limiting time, memory and disk space",
    [SECTION_MESSAGES] = "Messages and bug reports",
    [SECTION_VTUNE] = "Accepted for scripts that were written for VTune",
    [SECTION_GENERAL] = "General",
};

#define SETTINGS_OFFSET(member) offsetof(struct settings, member)

// clang-format off
static const struct option_spec specs[] = {
    {"result-dir", "r", OPTION_STRING, SETTINGS_OFFSET(result_dir), "DIR", "where the result goes (default: the next r@@@)", .heading_index = SECTION_RESULT},
    {"user-data-dir", nullptr, OPTION_STRING, SETTINGS_OFFSET(user_data_dir), "DIR", "the directory that a relative -r is in", .heading_index = SECTION_RESULT},
    {"import", "i", OPTION_LIST, SETTINGS_OFFSET(inputs), "INPUT", "the same as naming INPUT", .heading_index = SECTION_INPUTS},
    {"inputs-from", nullptr, OPTION_LIST, SETTINGS_OFFSET(input_lists), "FILE", "read inputs from FILE, one a line", .heading_index = SECTION_INPUTS},
    {"force", nullptr, OPTION_FLAG, SETTINGS_OFFSET(force), nullptr, "replace an existing result", .heading_index = SECTION_RESULT},
    {"each", nullptr, OPTION_FLAG, SETTINGS_OFFSET(is_batch), nullptr, "make one result for each input, under DIR", .heading_index = SECTION_RESULT},
    {"format", nullptr, OPTION_CHOICE, SETTINGS_OFFSET(manifest_format), "csv|json", "the format of the manifest that -each prints", .heading_index = SECTION_RESULT},
    {"search-dir", nullptr, OPTION_LIST, SETTINGS_OFFSET(search_dirs), "DIR", "look for binaries and debug files under DIR", .heading_index = SECTION_SYMBOLS},
    {"sysroot", nullptr, OPTION_STRING, SETTINGS_OFFSET(sysroot), "DIR", "a copy of the recording machine's files", .heading_index = SECTION_SYMBOLS},
    {"kallsyms", nullptr, OPTION_STRING, SETTINGS_OFFSET(kallsyms), "FILE", "a copy of that machine's /proc/kallsyms", .heading_index = SECTION_SYMBOLS},
    {"archive", nullptr, OPTION_FLAG, SETTINGS_OFFSET(archive), nullptr, "copy the binaries and symbols into the result", .heading_index = SECTION_RESULT},
    {"finalization-mode", nullptr, OPTION_CHOICE, SETTINGS_OFFSET(mode), "full|fast|deferred|none", "deferred and none leave symbols for later", .heading_index = SECTION_SYMBOLS},
    {"loop-mode", nullptr, OPTION_CHOICE, SETTINGS_OFFSET(loop_mode), "function-only|loop-and-function|loop-only", "the last two find loops in the machine code", .introduced_in = 2, .heading_index = SECTION_RESULT},
    {"from-raw", nullptr, OPTION_FLAG, SETTINGS_OFFSET(from_raw), nullptr, "read VTune's raw files, not its database", .heading_index = SECTION_INPUTS},
    {"like", nullptr, OPTION_STRING, SETTINGS_OFFSET(reference_recording), "OTHER", "take a missing header from this recording", .heading_index = SECTION_INPUTS},
    {"strict", nullptr, OPTION_FLAG, SETTINGS_OFFSET(strict), nullptr, "exit 3 if an input is damaged or lost samples", .heading_index = SECTION_GATES},
    {"require-symbols", nullptr, OPTION_PERCENT, SETTINGS_OFFSET(required_percent), "PERCENT", "exit 3 if fewer samples have a function name", .heading_index = SECTION_GATES},
    {"jobs", nullptr, OPTION_COUNT, SETTINGS_OFFSET(job_count), "N", "threads and workers (default: all processors)", .heading_index = SECTION_RESOURCES},
    {"symbol-timeout", nullptr, OPTION_COUNT, SETTINGS_OFFSET(symbol_timeout_seconds), "SECONDS", "time for one module's symbols (default: 120)", .heading_index = SECTION_RESOURCES},
    {"symbol-memory", nullptr, OPTION_COUNT, SETTINGS_OFFSET(symbol_memory_mib), "MIB", "memory for one module's symbols (default: 8192)", .heading_index = SECTION_RESOURCES},
    {"temp-dir", nullptr, OPTION_STRING, SETTINGS_OFFSET(temp_dir), "DIR", "local scratch space (default: $TMPDIR or /tmp)", .heading_index = SECTION_RESOURCES},
    {"create-bug-report", nullptr, OPTION_STRING, SETTINGS_OFFSET(bug_report), "FILE.zip", "bundle versions, headers and diagnostics", .heading_index = SECTION_MESSAGES},
    {"not-input", nullptr, OPTION_LIST, SETTINGS_OFFSET(protected_paths), "FILE", "fail if FILE is among the files that are read", .introduced_in = 2, .heading_index = SECTION_INPUTS},
    {"log-format", nullptr, OPTION_CHOICE, SETTINGS_OFFSET(log_format), "text|json", "the format of progress, warnings and errors", .heading_index = SECTION_MESSAGES},
    {"finalize", "I", OPTION_FLAG, SETTINGS_OFFSET(has_no_effect), nullptr, "no effect; this tool always finalizes", .heading_index = SECTION_VTUNE},
    {"no-summary", nullptr, OPTION_FLAG, SETTINGS_OFFSET(no_summary), nullptr, "leave out the closing line", .heading_index = SECTION_MESSAGES},
    {"no-discard-raw-data", nullptr, OPTION_FLAG, SETTINGS_OFFSET(has_no_effect), nullptr, "no effect; inputs are always kept", .heading_index = SECTION_VTUNE},
    {"quiet", "q", OPTION_FLAG, SETTINGS_OFFSET(quiet), nullptr, "print errors only", .heading_index = SECTION_MESSAGES},
    {"help", "h", OPTION_FLAG, SETTINGS_OFFSET(help), nullptr, "print this help", .heading_index = SECTION_GENERAL},
    {"version", nullptr, OPTION_FLAG, SETTINGS_OFFSET(version), nullptr, "print the version", .heading_index = SECTION_GENERAL},
    {"input", nullptr, OPTION_LIST, SETTINGS_OFFSET(inputs), "INPUT", .introduced_in = 2, .is_unlisted = true},
    {"symfs", nullptr, OPTION_STRING, SETTINGS_OFFSET(sysroot), "DIR", .introduced_in = 2, .is_unlisted = true},
    REFUSED_OPTION("collect", "afterprof collects nothing; record with perf record, then finalize its perf.data"),
    REFUSED_OPTION("collect-with", "afterprof collects nothing; record with perf record, then finalize its perf.data"),
    REFUSED_OPTION("discard-raw-data", "inputs are never deleted; remove them yourself once the result is written"),
    REFUSED_OPTION("summary", "run report -report summary on the result"),
    REFUSED_OPTION("report", "give it to the report tool"),
    REFUSED_OPTION("inline-mode", "a result serves both modes; give it to the report tool"),
    REFUSED_OPTION("call-stack-mode", "a result serves every mode; give it to the report tool"),
    REFUSED_OPTION("source-search-dir", "sources are read when they are shown; give it to the report tool"),
    REFUSED_OPTION("verbose", "report -report diagnostics and -report modules have the details"),
};
// clang-format on

static const struct option_table table = {specs, COUNT_OF(specs), "-r names the directory for the result", headings,
                                          COUNT_OF(headings)};

// Strips VTune's legacy prefix, as in "all:r=DIR". Every directory is searched recursively for all kinds of file.
static const char *strip_search_kind(const char *value)
{
    static const char *const kinds[] = {"all", "bin", "sym", "src"};
    for (size_t i = 0; i < COUNT_OF(kinds) && !file_exists(value); i++) {
        const char *suffix = string_starts_with(value, kinds[i]) ? value + strlen(kinds[i]) : "";
        suffix += *suffix == ':' ? 1 + strspn(suffix + 1, "rp") : 0;
        if (*suffix == '=')
            return suffix + 1;
    }
    return value;
}

[[nodiscard]] static struct error *check_paths(const struct settings *settings)
{
    const char *paths[] = {settings->result_dir, settings->sysroot, settings->kallsyms, settings->bug_report};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        TRY(file_reject_network_name(paths[i]));
    ARRAY_EACH(directory, &settings->search_dirs)
        TRY(file_reject_network_name(*directory));
    struct stat status;
    if (settings->sysroot && !file_is_directory(settings->sysroot))
        return error_new("the sysroot %s is not a directory", settings->sysroot);
    SCOPED(descriptor) int fd = settings->kallsyms ? file_open_regular(settings->kallsyms, &status) : -1;
    return settings->kallsyms && fd < 0 ? error_new_errno("cannot open %s", settings->kallsyms) : nullptr;
}

struct error *settings_parse(struct settings *settings, int argc, char **argv)
{
    *settings = (struct settings){.job_count = parallel_get_default_job_count(),
                                  .symbol_timeout_seconds = DEFAULT_SYMBOL_TIMEOUT_SECONDS,
                                  .symbol_memory_mib = DEFAULT_SYMBOL_MEMORY_MIB};
    TRY(options_parse(&table, argc, argv, &settings->arena, settings, &settings->arguments));
    ARRAY_EACH(operand, &settings->arguments.operands)
        ARRAY_PUSH(&settings->inputs, *operand);
    if (settings->help || settings->version)
        return nullptr;
    ARRAY_EACH(list, &settings->input_lists) {
        size_t previous_count = settings->inputs.count;
        TRY(file_load_paths(*list, &settings->arena, &settings->inputs));
        if (settings->inputs.count == previous_count)
            return error_new("%s lists no inputs", *list);
    }
    ARRAY_EACH(directory, &settings->search_dirs)
        *directory = strip_search_kind(*directory);
    settings->temp_dir = get_temp_directory(settings->temp_dir);
    TRY(check_paths(settings));
    if (settings->is_batch && !(settings->result_dir && settings->inputs.count))
        return error_new_usage("-each needs inputs, and -r for the directory that their results go in");
    if (settings->is_batch && settings->bug_report)
        return error_new_usage("-create-bug-report is for one result; leave out -each");
    if (!settings->inputs.count && !settings->result_dir && !settings->bug_report)
        return error_new_usage("name a recording, as in 'finalize perf.data'; -help lists the options");
    return nullptr;
}

void settings_print_help(FILE *out)
{
    fputs("usage: finalize [-r DIR] [options] INPUT...   import recordings, or merge results\n"
          "       finalize -r DIR [options]             finalize DIR's raw files, or resolve again\n\n"
          "An INPUT is a perf recording, whole or damaged, a VTune result directory, a\n"
          "result, or - for standard input. The result is DIR/result.db; see report -help.\n\n"
          "Examples:\n"
          "  finalize perf.data\n"
          "  finalize -r run -search-dir build perf.data\n\n",
          out);
    options_print_help(&table, out);
    fputs("\nExit status: 0 done, 1 failed, 2 bad usage, 3 a gate tripped.\n", out);
}

void settings_release(struct settings *settings)
{
    options_release(&table, settings);
    parsed_arguments_release(&settings->arguments);
    arena_release(&settings->arena);
}
