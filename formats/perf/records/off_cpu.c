// The samples of `perf record --off-cpu`, whose period is time spent blocked. perf sums most waits by thread and stack,
// and writes the sums last, with synthetic timestamps. From 6.16 on, a long wait is a separate sample, and both kinds
// have their task, duration and stack in the raw field.
#include "formats/perf/records/sample.h"

constexpr uint64_t FIRST_SYNTHETIC_TIME = ~UINT64_C(0) << 32;

static bool decode_raw_wait(struct perf_sample *sample, bool is_sum)
{
    struct cursor raw_data = sample->raw_data;
    uint64_t task = cursor_read_u64(&raw_data), duration_ns = cursor_read_u64(&raw_data),
             depth = cursor_read_u64(&raw_data);
    struct cursor callchain = cursor_read_slice(&raw_data, MIN(depth, RECORD_SIZE_LIMIT) * 8);
    if (raw_data.overrun || cursor_read_u64_at(callchain, 0) != CALLCHAIN_CONTEXT_USER)
        return false;
    // perf and its BPF program pack the two ids in opposite orders.
    int32_t low_id = (int32_t)task, high_id = (int32_t)(task >> 32);
    sample->pid = is_sum ? low_id : high_id;
    sample->tid = is_sum ? high_id : low_id;
    sample->period = duration_ns;
    sample->callchain = callchain;
    sample->ip = cursor_read_u64_at(callchain, 8);
    return true;
}

void perf_sample_decode_off_cpu(const struct perf_event *event, struct perf_sample *sample)
{
    // A killed recording has no event names; the sample's content is then the only evidence.
    if (event->name && !string_starts_with(event->name, "offcpu-time"))
        return;
    bool is_sum = sample->time >= FIRST_SYNTHETIC_TIME;
    sample->is_wait = ((event->sample_type & SAMPLE_RAW) && decode_raw_wait(sample, is_sum)) || is_sum;
    if (is_sum) {
        sample->time = 0;
        sample->cpu = -1;
    }
}
