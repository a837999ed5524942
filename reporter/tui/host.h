// Callbacks from the terminal browser into the host program, which owns the command line and the result files.
#pragma once

#include "base/cli/options.h"
#include "reporter/reports/report_context.h"

struct browser_host {
    void *context; // The first argument of each operation.
    struct error *(*load_results)(void *context, struct console *console, struct profile_set *profile_set);
    // Logs the warnings that report prints about the loaded results and the selection.
    void (*log_result_warnings)(void *context, const struct report_context *report_context, bool shows_stacks);
    // Applies arguments that the user typed to `options`, whose new strings and lists outlive the browser. Rejects
    // options that do not apply to the browser or that require reloading.
    struct error *(*parse_arguments)(void *context, const string_list *arguments, struct report_options *options);
    // Appends the command line that makes report use `options` on the same results. Values are in `arena`.
    void (*list_arguments)(void *context, const struct report_options *options, struct arena *arena,
                           option_arguments *list);
};
