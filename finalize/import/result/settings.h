// The typed options of one run of finalize.
#pragma once

#include "base/cli/options.h"

enum finalization_mode { MODE_FULL, MODE_FAST, MODE_DEFERRED, MODE_NONE };
enum manifest_format { MANIFEST_CSV, MANIFEST_JSON };

struct settings {
    string_list inputs, input_lists, search_dirs, protected_paths;
    struct parsed_arguments arguments;
    const char *result_dir, *user_data_dir, *sysroot, *kallsyms, *temp_dir, *reference_recording, *bug_report;
    uint64_t job_count, symbol_timeout_seconds, symbol_memory_mib;
    double required_percent;
    unsigned mode, loop_mode, log_format, manifest_format;
    bool force, strict, archive, from_raw, is_batch, no_summary, quiet, help, version, has_no_effect;
    struct arena arena;
};

static inline bool settings_is_symbolization_deferred(const struct settings *settings)
{
    return settings->mode >= MODE_DEFERRED;
}

// A result with loops supports every -loop-mode of report.
static inline bool settings_is_loop_search_enabled(const struct settings *settings)
{
    return settings->loop_mode;
}
