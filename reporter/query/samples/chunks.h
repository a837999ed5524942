// Reads the individual samples of a profile, one chunk at a time.
#pragma once

#include "reporter/query/samples/summed_waits.h"

struct stored_sample {
    uint64_t time_ns, period;
    uint32_t total;
    uint32_t attribute_key; // The sample's index in the chunk, until attribute keys are assigned.
};

typedef ARRAY(struct stored_sample) stored_samples;

typedef ARRAY(struct value) sample_values;

struct time_span {
    uint64_t from_ns, to_ns; // Half-open: to_ns is excluded.
};

#define ALL_TIME ((struct time_span){0, UINT64_MAX})

static inline bool time_span_is_all(struct time_span span)
{
    return !span.from_ns && span.to_ns == UINT64_MAX;
}

struct listed_chunk {
    struct chunk_ref chunk_ref;
    size_t part;
    size_t first_interval, interval_count; // In the reader's summed_wait_intervals.
};

struct chunk_reader {
    const struct loaded_profile *loaded_profile;
    struct time_span span;
    uint8_t *state_by_total;           // nullptr unless the profile has states and the span is restricted.
    ARRAY(struct listed_chunk) chunks; // The chunks that overlap the span.
    ARRAY(struct chunk_directory) directories;
    state_samples summed_wait_intervals; // Empty unless the span excludes summed waits.
    struct result *open_result;
    size_t open_part;
    struct sample_batch batch;
};

// The profile's totals must be loaded. The reader must be released even if this fails.
[[nodiscard]] struct error *chunk_reader_open(struct chunk_reader *reader, const struct loaded_profile *loaded_profile,
                                              struct time_span span);
// Drops the chunks whose dictionaries have no selected total, such as those of branches.
void chunk_reader_filter_chunks(struct chunk_reader *reader, const bool *is_selected);
// Replaces `samples` with the chunk's samples in the span. A state interval is clipped to the span.
[[nodiscard]] struct error *chunk_reader_read(struct chunk_reader *reader, const struct listed_chunk *chunk,
                                              stored_samples *samples);
// Reads the values of `attribute` for the most recently read chunk, indexed by each sample's position in it.
[[nodiscard]] struct error *chunk_reader_read_values(struct chunk_reader *reader, const char *attribute,
                                                     sample_values *values);
void chunk_reader_release(struct chunk_reader *reader);
