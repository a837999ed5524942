// Evaluates -fail-on-regression from a diff and the comparability findings.
#pragma once

#include "reporter/diff/comparability.h"
#include "reporter/diff/profile_diff.h"

enum gate_outcome : uint8_t { GATE_NONE, GATE_PASS, GATE_FAIL, GATE_UNDECIDED };

// A zeroed gate has the outcome GATE_NONE.
struct gate {
    enum gate_outcome outcome;
    double percent;          // The allowed growth. Negative if no gate was requested.
    string_list regressions; // A message for each row, and for the total, that exceeds `percent`.
    struct arena arena;
};

// Prints nothing. Adds a finding if the data is too noisy to rule a regression out, even if `percent` is negative.
void gate_evaluate(const struct profile_diff *diff, double percent, struct diff_findings *findings, struct gate *gate);
void gate_release(struct gate *gate);
