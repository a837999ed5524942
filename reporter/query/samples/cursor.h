// Iterates over the individual samples of one side of a subset.
#pragma once

#include "reporter/query/subset.h"

enum cursor_order {
    CURSOR_AS_STORED, // Faster.
    CURSOR_BY_TIME    // Ties are ordered by event, thread, CPU and period, so the order does not depend on -jobs.
};

struct selected_sample {
    uint64_t time_ns, period; // time_ns is relative to the start of the sample's input.
    uint32_t sample_group;
};

struct sample_cursor;

[[nodiscard]] struct error *sample_cursor_open(const struct subset *subset, enum diff_side side,
                                               enum cursor_order order, struct sample_cursor **out);
// Returns false at the end, and after an error.
bool sample_cursor_read_sample(struct sample_cursor *cursor, struct selected_sample *sample);
// Reads up to `capacity` samples, which is faster under CURSOR_AS_STORED. Returns their count, or 0 at the end.
size_t sample_cursor_read_batch(struct sample_cursor *cursor, struct selected_sample *samples, size_t capacity);
// Returns the error that ended the iteration, or nullptr. The caller owns it.
[[nodiscard]] struct error *sample_cursor_take_error(struct sample_cursor *cursor);
void sample_cursor_destroy(struct sample_cursor *cursor);
DEFINE_SCOPED(sample_cursor)
