// The summary at the top of a comparison: the change in the total, then the largest significant regressions and
// improvements. It is formatted text, and each output format only lays it out:
//
//     CPU Time grew by 12.4%, from 2.010s to 2.260s.                              headline
//     Slower:
//       parse (app)  +0.300s  +25.0%  14.9% of the old total                      name, module, difference, ...
//         only moved from scan, which it no longer calls, as after inlining       note
//
// A summary owns its strings. They contain users' names unescaped, so a format must escape them. A zeroed one is empty.
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct comparison;
struct json_t;

constexpr int DIFF_SUMMARY_ROW_LIMIT = 5;

struct diff_summary_row {
    const char *name, *module; // The module may be "".
    const char *difference;    // As in "+0.300s".
    const char *percent;       // Of the row's baseline value, as in "+25.0%", or "new", "gone" or "from 0".
    const char *share;         // As in "14.9% of the old total".
    const char *note;          // "" unless time moved.
};

struct diff_summary_list {
    const char *title; // "Slower" or "Faster" for time, and otherwise "More" or "Less".
    struct diff_summary_row rows[DIFF_SUMMARY_ROW_LIMIT];
    size_t count, omitted_count;
};

struct diff_summary {
    string_list findings; // Sentences on comparability, which precede the headline.
    const char *headline; // nullptr if there is no baseline.
    int direction;        // 1 if the total grew significantly, -1 if it fell significantly, else 0.
    struct diff_summary_list regressions, improvements;
    string_list notes;   // Sentences that follow the lists.
    struct json_t *json; // Owned. The machine-readable summary, or nullptr.
    struct arena arena;
};

// `comparison` must be finished. If only one side has runs, the summary has only the findings.
void diff_summary_build(const struct comparison *comparison, struct diff_summary *summary);
// Also for SCOPED_VALUE(diff_summary).
void diff_summary_release(struct diff_summary *summary);
