#include "formats/perf/recovery/sample_bounds.h"

#include "base/os/file.h"

constexpr int MIN_BASELINE_SAMPLE_COUNT = 16;
constexpr int PERIOD_GROWTH_LIMIT = 1000;
constexpr uint64_t MAX_TIME_JUMP_NS = UINT64_C(30) * 86400 * NANOSECONDS_PER_SECOND;
#define GAP_TIME_TOLERANCE_NS (NANOSECONDS_PER_SECOND / 2)
// Five minutes of cycles.
constexpr uint64_t COUNTER_PERIOD_LIMIT = UINT64_C(1) << 40;

void sample_bounds_add_sample(struct sample_bounds *bounds, struct record_values values)
{
    while (bounds->max_periods.count <= values.event)
        ARRAY_PUSH(&bounds->max_periods, 0);
    uint64_t *max_period = &bounds->max_periods.items[values.event];
    *max_period = MAX(*max_period, values.period);
    sample_bounds_add_in_range_sample(bounds, values);
}

static bool is_period_outlier(const struct sample_bounds *bounds, struct record_values values)
{
    uint64_t max_period = values.event < bounds->max_periods.count ? bounds->max_periods.items[values.event] : 0;
    return max_period && values.period / PERIOD_GROWTH_LIMIT > max_period;
}

// A tracepoint or a BPF program can give any weight to a sample, such as the length of a wait.
static bool is_period_plausible(const struct sample_bounds *bounds, const struct perf_event *event,
                                struct record_values values)
{
    bool is_clock = perf_event_is_clock(event);
    if (!is_clock && event->type != TYPE_HARDWARE && event->type != TYPE_CACHE && event->type != TYPE_RAW)
        return true;
    if (values.period > MAX(COUNTER_PERIOD_LIMIT, event->period))
        return false;
    bool has_fixed_period = !event->is_inferred && (is_clock || !perf_event_has_flag(event, ATTR_FREQUENCY));
    return !has_fixed_period || bounds->sample_count < MIN_BASELINE_SAMPLE_COUNT || !is_period_outlier(bounds, values);
}

static uint64_t get_absolute_difference(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static bool is_time_plausible(const struct sample_bounds *bounds, struct record_values values,
                              const struct record_values *lookahead_values, size_t lookahead_count)
{
    bool has_time_range = bounds->last_time;
    if (!values.time || (has_time_range && sample_bounds_contains_time(bounds, values.time, TIME_TOLERANCE_NS)))
        return true;
    bool has_same_buffer_neighbors = values.buffer_key && lookahead_count &&
                                     values.buffer_key == bounds->last_buffer_key &&
                                     values.buffer_key == lookahead_values->buffer_key;
    if (has_time_range && has_same_buffer_neighbors &&
        sample_bounds_contains_time(bounds, lookahead_values->time, TIME_TOLERANCE_NS) &&
        get_absolute_difference(values.time, lookahead_values->time) > TIME_TOLERANCE_NS)
        return false;
    for (size_t i = 0; i < lookahead_count; i++)
        if (get_absolute_difference(values.time, lookahead_values[i].time) <= MAX_TIME_JUMP_NS)
            return true;
    // If the only two records disagree, the first is accepted.
    return has_time_range ? sample_bounds_contains_time(bounds, values.time, MAX_TIME_JUMP_NS) : lookahead_count <= 1;
}

bool sample_bounds_accepts_record(const struct sample_bounds *bounds, const struct perf_layout *layout,
                                  struct record_values values, const struct record_values *lookahead_values,
                                  size_t lookahead_count)
{
    return (!values.period || is_period_plausible(bounds, &layout->events.items[values.event], values)) &&
           is_time_plausible(bounds, values, lookahead_values, lookahead_count);
}

bool sample_bounds_accepts_record_before_gap(const struct sample_bounds *bounds, const struct perf_layout *layout,
                                             struct record_values values, bool is_zero_filled)
{
    if (!sample_bounds_accepts_record(bounds, layout, values, nullptr, 0))
        return false;
    if (!is_zero_filled && is_period_outlier(bounds, values))
        return false;
    if (!values.time || !bounds->last_time || (is_zero_filled && values.time >= bounds->first_time))
        return true;
    uint64_t tolerance_ns = MAX(GAP_TIME_TOLERANCE_NS, bounds->last_time - bounds->first_time);
    return sample_bounds_contains_time(bounds, values.time, tolerance_ns);
}

void sample_bounds_release(struct sample_bounds *bounds)
{
    array_cleanup(&bounds->max_periods);
}
