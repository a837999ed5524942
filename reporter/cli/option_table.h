// The one declaration of each option of report. Parsing, -help (and from it the man page and completion), forwarding to
// finalize and the terminal browser's command line are derived from it.
#pragma once

#include "reporter/cli/arguments.h"

// Bits of `option_spec.flags`.
enum option_flag : unsigned {
    ANY_OPTION = 0,
    AFFECTS_LOADING = 1 << 0, // The terminal browser cannot change it.
    REJECTED_IN_BROWSER = 1 << 1,
    FORWARDED = 1 << 2,       // finalize receives it under the same name.
    FORCES_FINALIZE = 1 << 3, // A stored result is finalized again with it.
};

// Sets the defaults and `option_table`.
void report_arguments_init(struct report_arguments *arguments);
// Appends the options that differ from their defaults and have every bit of `flags`. Values are in `arena`.
void report_arguments_list_options(const struct report_arguments *arguments, enum option_flag flags,
                                   struct arena *arena, option_arguments *list);
// The name of the first such option, or nullptr.
const char *report_arguments_find_option(const struct report_arguments *arguments, enum option_flag flags);
void print_help(const struct option_table *table, FILE *out);
