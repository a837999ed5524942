// The range of timestamps and periods seen so far, for detecting corrupt samples. One wrong period or timestamp can
// dominate a profile. But an intact file must lose nothing, so a record that is not adjacent to corruption is rejected
// only for values that no recorder can write.
#pragma once

#include "formats/perf/records/layout.h"

// The values of one record. An absent value is 0.
struct record_values {
    uint64_t time, period;
    uint64_t buffer_key; // Equal for samples that are known to come from one ring buffer, in which times are in order.
    uint32_t event;
};

struct sample_bounds {
    uint64_t sample_count, first_time, last_time, last_buffer_key;
    uint64_t recent_time;        // Of the record that came last in the file.
    ARRAY(uint64_t) max_periods; // By event.
};

constexpr uint64_t TIME_TOLERANCE_NS = 60 * UINT64_C(1000000000);

struct time_bounds {
    uint64_t min_time, max_time;
};

static inline struct time_bounds sample_bounds_get_time_bounds(const struct sample_bounds *bounds,
                                                               uint64_t tolerance_ns)
{
    return (struct time_bounds){bounds->first_time - MIN(tolerance_ns, bounds->first_time),
                                add_saturating(bounds->last_time, tolerance_ns)};
}

static inline bool sample_bounds_contains_time(const struct sample_bounds *bounds, uint64_t time, uint64_t tolerance_ns)
{
    struct time_bounds time_bounds = sample_bounds_get_time_bounds(bounds, tolerance_ns);
    return time >= time_bounds.min_time && time <= time_bounds.max_time;
}

HOT_INLINE bool sample_bounds_contains_period(const struct sample_bounds *bounds, uint32_t event, uint64_t period)
{
    return !period || (event < bounds->max_periods.count && period <= bounds->max_periods.items[event]);
}

// True for nearly every record, which then needs no further validation.
HOT_INLINE bool sample_bounds_contains_values(const struct sample_bounds *bounds, struct record_values values)
{
    return sample_bounds_contains_period(bounds, values.event, values.period) &&
           (!values.time || sample_bounds_contains_time(bounds, values.time, TIME_TOLERANCE_NS));
}

HOT_INLINE void sample_bounds_add_time(struct sample_bounds *bounds, uint64_t time)
{
    bounds->recent_time = time;
    bounds->last_time = MAX(bounds->last_time, time);
    if (time && (time < bounds->first_time || !bounds->first_time))
        bounds->first_time = time;
}

// For a sample for which sample_bounds_contains_values is true.
HOT_INLINE void sample_bounds_add_in_range_sample(struct sample_bounds *bounds, struct record_values values)
{
    bounds->sample_count++;
    bounds->last_buffer_key = values.buffer_key;
    sample_bounds_add_time(bounds, values.time);
}

void sample_bounds_add_sample(struct sample_bounds *bounds, struct record_values values);
// `lookahead_values` has the values of the next `lookahead_count` records that have a timestamp.
bool sample_bounds_accepts_record(const struct sample_bounds *bounds, const struct perf_layout *layout,
                                  struct record_values values, const struct record_values *lookahead_values,
                                  size_t lookahead_count);
// For a record that is followed by corruption, which may start inside it. Zero fill can only decrease its values.
bool sample_bounds_accepts_record_before_gap(const struct sample_bounds *bounds, const struct perf_layout *layout,
                                             struct record_values values, bool is_zero_filled);
void sample_bounds_release(struct sample_bounds *bounds);
