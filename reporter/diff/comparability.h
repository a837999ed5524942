// Checks whether runs are comparable. It reads only what run_compute_identity and run_inspect_selection recorded, so it
// supports any number of runs on either side, and needs no profile in memory. It prints nothing.
#pragma once

#include "reporter/diff/run.h"

constexpr int MINIMUM_RUN_COUNT = 2; // A side needs this many runs for a variance between them.

enum diff_finding_kind : uint8_t {
    FINDING_NO_SAMPLES,
    FINDING_DIFFERENT_EVENTS,
    FINDING_MISSING_SYMBOLS,
    FINDING_LOST_SAMPLES,
    FINDING_DUPLICATE_RUN,
    FINDING_UNUSABLE_RUN,
    FINDING_OUTLIER,
    FINDING_UNMATCHED_ROWS,
    FINDING_TOO_NOISY,
    FINDING_KIND_COUNT,
};

// The values of "kind" in JSON output.
extern const char *const diff_finding_names[FINDING_KIND_COUNT];

struct diff_finding {
    enum diff_finding_kind kind;
    bool is_blocking; // The gate's outcome must be GATE_UNDECIDED.
    const char *message;
};

// A zeroed struct is empty.
struct diff_findings {
    ARRAY(struct diff_finding) list;
    struct arena arena;
};

// Returns the smallest relevant change as a fraction of the total. `gate_percent` is negative if there is no gate.
double get_change_threshold(double gate_percent);

// Sets the exclusion_error of each run that is the same recording as an earlier run of its side.
void exclude_duplicate_runs(run_list *runs);
// Whether the run's loss could hide a change of `threshold`.
bool run_has_significant_loss(const struct run *run, double threshold);
// Sets the run's exclusion_error because of its sample loss.
void exclude_lossy_run(struct run *run);

// Adds the findings about excluded runs, and about included runs, which must have been through run_inspect_selection.
void check_comparability(const run_list *runs, double threshold, struct diff_findings *findings);

PRINTF_LIKE(4)
void diff_findings_add(struct diff_findings *findings, enum diff_finding_kind kind, bool is_blocking,
                       const char *format, ...);
bool diff_findings_has_blocking(const struct diff_findings *findings);
void diff_findings_release(struct diff_findings *findings);
