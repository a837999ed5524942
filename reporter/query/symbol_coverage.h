// The fraction of a report's measure that has function names. Under CPU time it counts samples by their sampled
// address. Under any other measure it counts time, by the frame to which the time is attributed.
#pragma once

#include "reporter/query/subset.h"
#include "schema/model/symbol_coverage.h"

// Returns the group's sample count or, under a measure other than CPU time, its nanoseconds in that measure.
uint64_t subset_get_sample_group_weight(const struct subset *subset, enum diff_side side, uint32_t sample_group);
// Requires the code tables.
struct coverage subset_compute_coverage(const struct subset *subset, enum diff_side side);
