// The median and the 99th percentile of the wait durations in each row of a report.
#pragma once

#include "reporter/query/aggregate.h"

// For each row, sets the channels `first_value_type` (median) and `first_value_type + 1` (99th percentile, by nearest
// rank) to one sample with that value. A row without timed waits keeps zeros. It holds every selected wait in memory.
[[nodiscard]] struct error *compute_wait_percentiles(struct aggregate *rows, enum diff_side side,
                                                     uint32_t first_value_type);
