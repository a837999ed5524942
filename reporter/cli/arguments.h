// The parsed command line of report: the inputs, and the typed options that the other layers receive.
#pragma once

#include "base/cli/options.h"
#include "reporter/query/loop_mode.h"
#include "reporter/reports/report_options.h"

struct report_arguments {
    struct report_options options; // Its lists are owned by this struct.

    string_list results, merge_patterns, run_patterns, baseline_run_patterns;
    const char *user_data_directory;
    enum loop_mode loop_mode;

    // Forwarded to finalize.
    string_list search_directories;
    const char *sysroot, *kallsyms, *like, *jobs;
    bool from_raw;

    bool opens_browser, prints_help, prints_version;

    // Parsing resolves these to the descriptors in `options`.
    const char *report_name;
    unsigned format_index;

    struct option_table option_table;
    struct parsed_arguments parsed_arguments;
    struct arena arena;
};

// Release `arguments` even if this fails. Strings point into `argv` or `arguments->arena`.
[[nodiscard]] struct error *report_arguments_parse(struct report_arguments *arguments, int argc, char **argv);
void report_arguments_release(struct report_arguments *arguments);
