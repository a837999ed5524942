#include "formats/vtune/trace/host.h"

#include "base/os/file.h"

constexpr int SYSTEM_OFFSET = 4;
constexpr int SYSTEM_WINDOWS = 2;
constexpr int HOST_STRINGS_OFFSET = 14;
constexpr int RATES_OFFSET = 4;
constexpr int CLOCK_COUNT_OFFSET = 12;
constexpr int CLOCK_TSC = 1;
constexpr int CLOCK_SYSTEM = 2;
constexpr int MIN_FREQUENCY_HZ = 1000;
constexpr uint64_t MAX_FREQUENCY_HZ = 16000000000; // Times NANOSECONDS_PER_SECOND, it still fits in 64 bits.
constexpr uint64_t WINDOWS_EPOCH_TO_UNIX_100NS = 116444736000000000;

static bool is_valid_frequency(uint64_t hz)
{
    return hz >= MIN_FREQUENCY_HZ && hz <= MAX_FREQUENCY_HZ;
}

static const char *read_string(struct cursor *bytes, struct string_pool *strings)
{
    uint16_t size = cursor_read_u16(bytes);
    struct cursor text = cursor_read_slice(bytes, size);
    return cursor_get_remaining(&text) ? string_pool_add_bytes(strings, text.next, cursor_get_remaining(&text))
                                       : nullptr;
}

static void parse_description(struct trace_host *host, struct cursor payload, struct string_pool *strings)
{
    struct cursor string_fields = cursor_seek(payload, HOST_STRINGS_OFFSET);
    host->has_description = true;
    host->is_windows = cursor_read_u16_at(payload, SYSTEM_OFFSET) == SYSTEM_WINDOWS;
    host->name = read_string(&string_fields, strings);
    host->cpu_name = read_string(&string_fields, strings);
}

static void parse_frequencies(struct trace_host *host, struct cursor payload)
{
    struct cursor rates = cursor_seek(payload, RATES_OFFSET);
    host->nominal_cpu_hz = cursor_read_u64(&rates);
    uint64_t hz = cursor_read_u64(&rates);
    host->ticks_per_second = is_valid_frequency(hz) ? hz : 0;
}

static void parse_clock_reading(struct trace_host *host, struct cursor payload)
{
    struct trace_clock_reading reading = {};
    struct cursor clocks = cursor_seek(payload, CLOCK_COUNT_OFFSET);
    for (uint16_t remaining_count = cursor_read_u16(&clocks); remaining_count && !clocks.overrun; remaining_count--) {
        uint8_t kind = cursor_read_u8(&clocks);
        uint64_t value = cursor_read_u64(&clocks);
        uint64_t hz = cursor_read_u64(&clocks);
        if (kind == CLOCK_TSC) {
            reading.tsc = value;
        } else if (kind == CLOCK_SYSTEM) {
            reading.system_ticks = value;
            reading.system_hz = hz;
        }
    }
    if (clocks.overrun || !reading.tsc || !is_valid_frequency(reading.system_hz))
        return;
    if (!host->first_reading.tsc)
        host->first_reading = reading;
    host->last_reading = reading;
}

void trace_host_add_record(struct trace_host *host, const struct trace_record *record, struct string_pool *strings)
{
    if (record->payload_type == TRACE_HOST && !host->has_description)
        parse_description(host, record->payload, strings);
    else if (record->payload_type == TRACE_RATES && !host->ticks_per_second)
        parse_frequencies(host, record->payload);
    else if (record->payload_type == TRACE_CLOCK_READINGS)
        parse_clock_reading(host, record->payload);
    if (record->clock_utc_100ns && !host->paired_utc_100ns) {
        host->paired_ticks = record->clock_ticks;
        host->paired_utc_100ns = record->clock_utc_100ns;
    }
}

// If timestamps are TSC values, the declared frequency is only nominal, so measure it against the system clock.
void trace_host_calibrate_clock(struct trace_host *host)
{
    const struct trace_clock_reading *first = &host->first_reading, *last = &host->last_reading;
    if (!host->ticks_per_second || host->ticks_per_second != host->nominal_cpu_hz || last->tsc <= first->tsc ||
        last->system_ticks <= first->system_ticks)
        return;
    double seconds = (double)(last->system_ticks - first->system_ticks) / (double)first->system_hz;
    double measured_hz = (double)(last->tsc - first->tsc) / seconds;
    if (measured_hz >= MIN_FREQUENCY_HZ && measured_hz <= (double)MAX_FREQUENCY_HZ)
        host->ticks_per_second = (uint64_t)measured_hz;
}

uint64_t trace_host_convert_to_ns(const struct trace_host *host, uint64_t ticks)
{
    const uint64_t max_seconds = INT64_MAX / NANOSECONDS_PER_SECOND - 1;
    uint64_t hz = host->ticks_per_second ? host->ticks_per_second : NANOSECONDS_PER_SECOND;
    uint64_t ns = MIN(ticks / hz, max_seconds) * NANOSECONDS_PER_SECOND + ticks % hz * NANOSECONDS_PER_SECOND / hz;
    return MAX(ns, 1);
}

int64_t trace_host_get_unix_ns(const struct trace_host *host, uint64_t ns)
{
    uint64_t unix_time_100ns = host->paired_utc_100ns - (host->is_windows ? WINDOWS_EPOCH_TO_UNIX_100NS : 0);
    if (!host->paired_utc_100ns || !host->ticks_per_second || unix_time_100ns > INT64_MAX / 100)
        return 0;
    uint64_t unix_ns = unix_time_100ns * 100 + ns - trace_host_convert_to_ns(host, host->paired_ticks);
    return unix_ns > INT64_MAX ? 0 : (int64_t)unix_ns;
}
