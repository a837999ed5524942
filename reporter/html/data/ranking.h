// A row order that depends only on row content, so that the page is byte-identical for equivalent results.
#pragma once

#include "base/array.h"

struct ranking_entry {
    uint64_t major, minor;
    uint32_t id;
};

// A zero-initialized value is empty.
struct ranking {
    ARRAY(struct ranking_entry) rows;
    uint32_t *position_by_id; // Set by ranking_sort. NO_ID for an id that was not added.
};

void ranking_add(struct ranking *ranking, uint32_t id, uint64_t major, uint64_t minor);
// Sorts ascending by (`major`, `minor`). All ids must be less than `id_count`.
void ranking_sort(struct ranking *ranking, size_t id_count);
void ranking_release(struct ranking *ranking);
