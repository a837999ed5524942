// Finds the time span in which a truncated recording has only part of its samples.
//
// The collector flushes the per-CPU buffers in rounds, so a file is a sequence of runs, each sorted by time:
//
//     CPU 0   |----------|----------|------x          Truncation removes the last runs of some CPUs. Where fewer
//     CPU 1   |----------|----------|                 runs overlap than before, the CPU load appears too low.
//                                    ^^^^^^^
// This is a heuristic: a CPU that became idle during the last round is indistinguishable from a truncated one.
#pragma once

#include "reporter/query/samples/chunks.h"

// `span` ends at the last sample of `input`, and is empty if no earlier sample appears to be lost.
[[nodiscard]] struct error *find_lost_span(const struct loaded_profile *loaded_profile, uint32_t input,
                                           struct time_span *span);
