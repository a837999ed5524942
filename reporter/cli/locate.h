// Resolves a -r argument to an open result. A recording is first finalized into a temporary result, which is deleted.
#pragma once

#include "base/cli/console.h"
#include "reporter/cli/arguments.h"
#include "schema/store/reader.h"

#include <signal.h>

struct located_result {
    struct result *result;
    const char *name, *directory; // `directory` is nullptr for a temporary result.
    bool has_missing_input;
};

// `name` is nullptr for the default. The strings in `out` are allocated in `arguments->arena`.
[[nodiscard]] struct error *locate_result(struct report_arguments *arguments, const char *name,
                                          struct located_result *out);
// The result.db to read for a path, or nullptr if it must be finalized first. The caller frees it.
char *locate_stored_result(const struct report_arguments *arguments, const char *path);
// Blocks SIGINT, SIGTERM, SIGHUP and SIGCHLD. The caller restores the signal mask from `old_mask`.
void block_termination_signals(sigset_t *blocked_signals, sigset_t *old_mask);
// Spawns finalize, which writes its result to a new temporary `directory`. The caller removes it and frees the path.
[[nodiscard]] struct error *start_finalize_process(const struct report_arguments *arguments, const char *input,
                                                   char **directory, pid_t *pid);
void remove_temp_directory(const char *directory);
// Warns if a perf.data is newer than the result in `directory`. It checks that directory and, if no result was named,
// the working directory.
void warn_if_result_outdated(const struct report_arguments *arguments, const char *directory,
                             const struct profile *profile, struct console *console);
// The result.db files that the -merge patterns match, without duplicates.
[[nodiscard]] struct error *locate_merged_results(struct report_arguments *arguments, struct console *console,
                                                  string_list *paths);
