// -runs and -baseline-runs. One run is in memory at a time, and each is read twice: first to match its symbols with
// those of the other runs, then to measure it. A zero-initialized `run_set` may be released.
#pragma once

#include "reporter/cli/arguments.h"
#include "reporter/diff/comparison.h"
#include "reporter/diff/symbol_matcher.h"
#include "reporter/reports/plan.h"
#include "reporter/reports/run_statistics.h"

struct run_set {
    struct comparison *comparison; // Borrowed. run_set_read adds the runs to it and finishes it.
    struct symbol_matcher matcher;
    struct run_statistics run_statistics;
};

[[nodiscard]] struct error *run_set_read(struct run_set *run_set, struct report_arguments *arguments,
                                         struct console *console, const struct grouping_registry *registry,
                                         const struct plan *plan);
// Builds the table, and the caption if the plan has one. The document points into `run_set`.
[[nodiscard]] struct error *run_set_build_document(const struct run_set *run_set,
                                                   const struct report_arguments *arguments, const struct plan *plan,
                                                   struct document *document);
void run_set_release(struct run_set *run_set);
