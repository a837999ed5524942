// Expands the patterns of -runs and -baseline-runs to runs that can be opened repeatedly. Recordings are finalized in
// parallel, into unlinked temporary results.
#pragma once

#include "base/cli/console.h"
#include "reporter/cli/arguments.h"
#include "reporter/diff/run.h"

// The target runs come first. A recording for which finalize produces no result is a run with `failure` set.
[[nodiscard]] struct error *find_run_files(struct report_arguments *arguments, struct console *console, run_list *runs);
// Opens the run as the only profile of the set, with all tables loaded.
[[nodiscard]] struct error *open_run_file(const struct run *run, const struct report_arguments *arguments,
                                          struct profile_set *profile_set);
