// Opens the results that the command line names, and warns about data that they are missing.
#pragma once

#include "reporter/cli/arguments.h"
#include "reporter/reports/report_context.h"

// Sets `has_missing_input` if finalize had to skip an input.
[[nodiscard]] struct error *open_results(struct report_arguments *arguments, struct console *console,
                                         struct profile_set *profile_set, bool *has_missing_input);
// Returns whether it warned.
bool warn_if_stacks_missing(const struct loaded_profile *loaded_profile, struct console *console);
void warn_about_results(const struct report_arguments *arguments, const struct report_context *context,
                        bool shows_stacks);
