// One run of a comparison: a result given to -r, or a match of -runs or -baseline-runs. It keeps what the comparability
// checks need, so that the run's profile can be unloaded.
#pragma once

#include "reporter/diff/diff_input.h"
#include "reporter/diff/sample_loss.h"
#include "reporter/diff/statistics.h"

// How completely a run symbolized the modules of one name.
struct module_coverage {
    const char *name;
    const char *symbol_status; // The diagnostic kind of its problem, or "".
    bool is_file;              // Its symbols come from a file, and not from a runtime's map.
    // Sample counts before filters: all, with a function name, with a source line, and in an inlined function.
    uint64_t sample_count, named_count, line_count, inlined_count;
    double selected_share; // Its share of the first metric after filters, from 0 to 1.
};

// Which of a module's symbols the grouping and the filters depend on.
struct symbol_usage {
    bool uses_names, uses_lines, uses_inlines;
};

// Its strings are interned in one pool for all runs, so they compare by pointer.
struct run {
    const char *name;
    enum diff_side side;
    const char *path; // Of its stored result, or nullptr if it is a recording.
    int scratch_fd;   // The result that was imported from a recording, or -1.

    struct error *exclusion_error; // Why the run is excluded, or nullptr.
    bool is_copy;                  // Excluded because an earlier run of its side is the same recording.
    bool is_too_lossy;             // Excluded because of its sample loss.

    // Set by run_compute_identity.
    const char *unverified_warning;        // From describe_unverified_modules, or nullptr.
    const char *events;                    // The names of the recorded events.
    uint64_t fingerprint_key, content_key; // Runs that are equal in either are the same recording. 0 if unknown.

    // Set by run_inspect_selection.
    const char *measured_events; // The names of the events that contribute to the first metric.
    const char *measured_key;    // Equal for runs that measured the same thing. "" if no sampled event counts.
    bool has_selected_samples;
    struct sample_loss loss;
    uint64_t selected_sample_count;
    struct symbol_usage symbol_usage;
    ARRAY(struct module_coverage) modules;

    struct measurement total; // Set by profile_diff_add_run.
};

typedef ARRAY(struct run) run_list;

#define RUNS_EACH_INCLUDED(run, runs) \
    ARRAY_EACH(run, runs)             \
        if (!run->exclusion_error)

// The profile's totals must be loaded.
void run_compute_identity(struct run *run, const struct loaded_profile *loaded_profile, struct string_pool *strings);
// The run is profile `profile_index` of `input`, whose value types must be set.
void run_inspect_selection(struct run *run, const struct diff_input *input, size_t profile_index,
                           struct string_pool *strings);
// Returns lost samples per selected sample, since all lost samples may belong to the selection. INFINITY if their count
// is unknown.
double run_get_loss_ratio(const struct run *run);
bool is_same_recording(const struct run *first_run, const struct run *second_run);
// Returns the event list that most included runs recorded, or nullptr if all runs are excluded.
const char *run_list_get_common_events(const run_list *runs);
void run_list_release(run_list *runs);
