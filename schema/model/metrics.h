// What a report can measure by. In a formula, an operand is an event's name or one of the roles below, which stands
// in each input for whichever event fills it best. Time is in nanoseconds.
#pragma once

#include "base/memory.h"

#define OPERAND_TIME "@time"
#define OPERAND_CYCLES "@cycles"
#define OPERAND_INSTRUCTIONS "@instructions"

enum metric_unit { UNIT_COUNT, UNIT_TIME, UNIT_RATIO, UNIT_NUMBER, UNIT_SHARE };

struct metric {
    const char *name, *title;
    enum metric_unit unit;
    const char *formula;
    bool is_zero_if_undefined; // Otherwise a division by zero leaves the cell empty.
};

enum metric_id { METRIC_CPU_TIME, METRIC_INSTRUCTIONS, METRIC_CPI, METRIC_COUNT };

extern const struct metric metrics[METRIC_COUNT];

// Designs of a core that differ in their formulas, or in the events to record for them.
enum core_design {
    CORE_OTHER = 1 << 0,
    CORE_HASWELL = 1 << 1, // With SMT on, or unknown.
    CORE_SKYLAKE = 1 << 2, // To Cascade Lake and Comet Lake.
    CORE_ICE_LAKE = 1 << 3,
    CORE_SAPPHIRE_RAPIDS = 1 << 4, // To Granite Rapids.
    CORE_INTEL_HYBRID = 1 << 5,
    CORE_INTEL_EFFICIENT = 1 << 6,
    CORE_ZEN_4 = 1 << 7,
    CORE_ZEN_5 = 1 << 8, // And later.
    CORE_NEOVERSE_N1 = 1 << 9,
    CORE_NEOVERSE_N2_EARLY = 1 << 10,
    CORE_NEOVERSE_N2 = 1 << 11,
    CORE_NEOVERSE_V1 = 1 << 12,
    CORE_NEOVERSE_V2 = 1 << 13,
    CORE_HASWELL_NO_SMT = 1 << 14,
    CORE_BROADWELL = 1 << 15,
    CORE_BROADWELL_NO_SMT = 1 << 16,
    CORE_DIAMOND_RAPIDS = 1 << 17, // And later.
};

// A metric whose formula depends on the core. It is the term of its name.
struct core_metric {
    const char *name, *title, *short_title;
    enum metric_unit unit;
    const char *denominator; // The term that it is a part of, or is for each one of. nullptr for a count.
    const char *parent;      // At the second level, the metric that it is a part of.
    const char *description; // For a part of the pipeline's slots: why they went there, and what may help.
};

// One formula for a term. An operand that starts with TERM_MARK is another term, and the others are events, in
// lower case. Of a term's rows, the first that matches the core and has all its events is used.
struct core_formula {
    const char *term;
    unsigned designs;
    const char *formula;
};

#define TERM_MARK '$'
#define TERM_CYCLES "cycles"

enum { CORE_METRIC_CYCLES, CORE_METRIC_COUNT = 22 };

extern const struct core_metric core_metrics[CORE_METRIC_COUNT];
extern const struct core_formula core_formulas[];
extern const size_t core_formula_count;
