// The core metrics of a profile set. An event set contains the events that can appear in one formula: those of one
// input, core type and privilege scope. Sets with the same design and events form a kind, whose counts are summed. Each
// kind evaluates a metric with its own formula, and a row shows the mean, weighted by the metric's denominator.
#pragma once

#include "reporter/query/aggregate.h"
#include "schema/model/formula.h"
#include "schema/model/metrics.h"

// A metric needs this many samples, and a denominator of at least this many times the longest period of its events.
constexpr int CORE_MIN_SAMPLE_COUNT = 30;

// A formula whose operands are all events, and the value type of each. It has no steps if an event is missing.
struct bound_formula {
    struct formula formula;
    id_list value_types;
};

struct core_event {
    const char *name; // Normalized, as in the formulas.
    enum event_role role;
    uint32_t value_type; // NO_ID unless a formula needs it.
};

struct core_kind {
    const char *signature;
    enum core_design design;
    ARRAY(struct core_event) events;
    struct bound_formula values[CORE_METRIC_COUNT], denominators[CORE_METRIC_COUNT];
    uint32_t primary_event; // The event that ranks rows: cycles if present. Or NO_ID.
};

struct core_set {
    enum diff_side side;
    uint32_t input, kind;
    id_list events; // Event ids of the profile, parallel to the kind's `events`.
};

// A zero-initialized value is empty.
struct cores {
    ARRAY(struct core_kind) kinds;
    ARRAY(struct core_set) sets;
    bool is_hybrid;
    double *periods; // The mean sampling period of each value type.
    struct string_pool strings;
};

// Adds the value types of the formulas. The first one sums the primary events.
[[nodiscard]] struct error *cores_bind(struct cores *cores, const struct profile_set *profile_set,
                                       struct value_types *value_types);
// Must be called before cores_evaluate_metric.
void cores_compute_periods(struct cores *cores, const struct aggregate *rows);
bool cores_has_metric(const struct cores *cores, size_t metric);
// `sums` are those of one side. A fraction is in [0, 1]. Returns NaN if events are missing or samples are too few.
double cores_evaluate_metric(const struct cores *cores, size_t metric, const struct sample_sum *sums);
// CORE_METRIC_COUNT for a metric of the first level.
size_t core_metric_get_parent(size_t metric);
void cores_release(struct cores *cores);

static inline bool core_kind_has_metric(const struct core_kind *kind, size_t metric)
{
    return kind->values[metric].formula.steps.count;
}
