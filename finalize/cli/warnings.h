// The warnings about a result, and the -strict and -require-symbols gates.
#pragma once

#include "finalize/cli/settings.h"
#include "schema/model/findings.h"

struct result_stats {
    uint64_t sample_count, named_sample_count, loss_count;
};

struct result_stats compute_result_stats(const struct profile *profile);
// Logs one line for each diagnostic kind, one for each module with a significant share of the samples, and one for all
// other modules.
struct result_stats log_profile_warnings(const struct profile *profile, struct console *console, bool includes_modules);
// Logs an error for each failed gate, and returns whether there was one.
bool report_failed_gates(const struct settings *settings, struct result_stats stats, const char *result_name,
                         struct console *console);
