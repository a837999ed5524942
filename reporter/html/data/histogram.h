// The page's histogram: samples summed by series, track, stack and time bin. Bins have a round width and start at
// multiples of it, so that every selectable range can be expressed as a -time-filter. Samples without a timestamp, such
// as summed waits, go into one extra bin after the last.
#pragma once

#include "reporter/html/data/prune.h"
#include "reporter/html/data/tracks.h"

struct time_bins {
    struct time_span span; // The first and last bins may extend beyond it.
    uint64_t width_ns, first, count;
};

// Returns at most MAX(`limit`, 2) bins.
struct time_bins time_bins_choose(const struct report_context *context, uint64_t limit);

struct binning_config {
    const struct page_model *model;
    const struct pruned_stacks *pruned_stacks;
    const struct page_tracks *tracks;
    struct time_bins bins;
    size_t cell_limit;
};

// Stores the histogram in `columns`, and the series and bins in `page`. If it exceeds `cell_limit`, stores nothing and
// sets `*is_within_limits` to false.
[[nodiscard]] struct error *store_histogram(const struct binning_config *config, json_t *page, json_t *columns,
                                            bool *is_within_limits);
