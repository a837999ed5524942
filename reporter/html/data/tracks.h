// The timeline's tracks: one per thread, grouped by process, in descending order of sample count.
#pragma once

#include "base/cli/json.h"
#include "reporter/html/data/model.h"

// A zero-initialized value may be released.
struct page_tracks {
    uint32_t *position_by_id;    // By model track. Tracks beyond TRACK_LIMIT share the last index.
    size_t overflow_track_count; // The number of tracks beyond TRACK_LIMIT.
};

void page_tracks_store(const struct page_model *model, struct page_tracks *tracks, json_t *page);
void page_tracks_release(struct page_tracks *tracks);
