#include "reporter/query/samples/sample_scaler.h"

#include <math.h>

struct thread_times {
    double sampled_ns, running_ns, unknown_ns;
};

static void add_thread_time(const struct profile *profile, const bool *is_cpu_time, uint32_t total, uint64_t count,
                            struct thread_times *times)
{
    const struct context *context = &profile->contexts.rows[profile->totals.rows[total].context];
    const struct event *event = &profile->events.rows[context->event];
    double ns = (double)count * event->ns_per_count;
    times[context->thread].sampled_ns += is_cpu_time[context->event] ? ns : 0;
    times[context->thread].running_ns += event->role == ROLE_RUNNING ? ns : 0;
    times[context->thread].unknown_ns += event->role == ROLE_UNKNOWN_STATE ? ns : 0;
}

// A time filter turns summed waits into unknown time, so the stored totals do not describe such a span.
[[nodiscard]] static struct error *sum_thread_times(const struct loaded_profile *loaded_profile, struct time_span span,
                                                    const bool *is_cpu_time, struct thread_times *times)
{
    const struct profile *profile = &loaded_profile->profile;
    if (time_span_is_all(span) || !profile_has_summed_waits(profile)) {
        for (uint32_t id = 0; id < profile->totals.count; id++)
            add_thread_time(profile, is_cpu_time, id, profile->totals.rows[id].count, times);
        return nullptr;
    }
    SCOPED_VALUE(chunk_reader) struct chunk_reader reader = {};
    SCOPED(array) stored_samples samples = {};
    TRY(chunk_reader_open(&reader, loaded_profile, span));
    ARRAY_EACH(chunk, &reader.chunks) {
        TRY(chunk_reader_read(&reader, chunk, &samples));
        ARRAY_EACH(sample, &samples)
            add_thread_time(profile, is_cpu_time, sample->total, sample->period, times);
    }
    return nullptr;
}

static double compute_remaining_fraction(double total_ns, double used_ns)
{
    return total_ns > used_ns ? (total_ns - fmax(used_ns, 0)) / total_ns : 0;
}

// Because of sampling error, a thread's samples can represent more time than it ran.
static double compute_sample_scale(const struct thread_times *times)
{
    double available_ns = times->running_ns + times->unknown_ns;
    return available_ns > 0 && available_ns < times->sampled_ns ? available_ns / times->sampled_ns : 1;
}

static double *compute_total_scales(const struct profile *profile, const bool *is_cpu_time,
                                    const struct thread_times *times)
{
    double *scales = NEW_ARRAY(double, profile->totals.count);
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct thread_times *thread_times =
            &times[profile->contexts.rows[profile->totals.rows[id].context].thread];
        enum event_role role = profile_get_total_role(profile, &profile->totals.rows[id]);
        scales[id] = 1;
        if (role == ROLE_RUNNING)
            scales[id] = compute_remaining_fraction(thread_times->running_ns, thread_times->sampled_ns);
        else if (role == ROLE_UNKNOWN_STATE)
            scales[id] = compute_remaining_fraction(thread_times->unknown_ns,
                                                    thread_times->sampled_ns - thread_times->running_ns);
        else if (!role_is_state(role) && is_cpu_time[profile->contexts.rows[profile->totals.rows[id].context].event])
            scales[id] = compute_sample_scale(thread_times);
    }
    return scales;
}

[[nodiscard]] static struct error *collect_running_intervals(struct sample_scaler *scaler)
{
    const struct profile *profile = &scaler->loaded_profile->profile;
    SCOPED_VALUE(chunk_reader) struct chunk_reader reader = {};
    SCOPED(array) stored_samples samples = {};
    scaler->running_intervals = NEW_ARRAY(struct concurrency, profile->inputs.count);
    TRY(chunk_reader_open(&reader, scaler->loaded_profile, ALL_TIME));
    ARRAY_EACH(chunk, &reader.chunks) {
        TRY(chunk_reader_read(&reader, chunk, &samples));
        ARRAY_EACH(sample, &samples) {
            const struct total *total = &profile->totals.rows[sample->total];
            if (profile_get_total_role(profile, total) == ROLE_RUNNING)
                concurrency_add_interval(&scaler->running_intervals[profile_get_total_input(profile, total)],
                                         sample->time_ns, sample->period);
        }
    }
    for (uint32_t input = 0; input < profile->inputs.count; input++)
        concurrency_sort_intervals(&scaler->running_intervals[input]);
    return nullptr;
}

struct error *sample_scaler_init(struct sample_scaler *scaler, const struct loaded_profile *loaded_profile,
                                 enum measure measure, struct time_span span, const bool *is_cpu_time)
{
    *scaler = (struct sample_scaler){.loaded_profile = loaded_profile};
    if (measure == MEASURE_WALL) {
        SCOPED(memory)
        struct thread_times *times = NEW_ARRAY(struct thread_times, loaded_profile->profile.threads.count);
        TRY(sum_thread_times(loaded_profile, span, is_cpu_time, times));
        scaler->scale_by_total = compute_total_scales(&loaded_profile->profile, is_cpu_time, times);
    }
    return measure == MEASURE_ELAPSED ? collect_running_intervals(scaler) : nullptr;
}

static double get_sample_scale(const struct sample_scaler *scaler, const struct stored_sample *sample)
{
    if (scaler->scale_by_total)
        return scaler->scale_by_total[sample->total];
    const struct profile *profile = &scaler->loaded_profile->profile;
    uint32_t input = profile_get_total_input(profile, &profile->totals.rows[sample->total]);
    size_t thread_count = concurrency_get_level(&scaler->running_intervals[input], sample->time_ns);
    return 1 / (double)MAX(thread_count, 1);
}

void sample_scaler_scale_samples(const struct sample_scaler *scaler, stored_samples *samples)
{
    if (!sample_scaler_is_active(scaler))
        return;
    size_t retained_count = 0;
    ARRAY_EACH(sample, samples) {
        double scale = get_sample_scale(scaler, sample);
        if (scale < 1)
            sample->period = (uint64_t)((double)sample->period * scale + 0.5);
        if (scale > 0)
            samples->items[retained_count++] = *sample;
    }
    samples->count = retained_count;
}

uint64_t sample_scaler_get_unscaled_length(const struct sample_scaler *scaler, uint32_t total, uint64_t weight)
{
    double scale = scaler->scale_by_total ? scaler->scale_by_total[total] : 1;
    return scale < 1 ? (uint64_t)fmin((double)weight / scale, 0x1p63) : weight;
}

void sample_scaler_release(struct sample_scaler *scaler)
{
    for (uint32_t input = 0; scaler->running_intervals && input < scaler->loaded_profile->profile.inputs.count; input++)
        concurrency_release(&scaler->running_intervals[input]);
    free(TAKE(scaler->running_intervals));
    free(TAKE(scaler->scale_by_total));
}
