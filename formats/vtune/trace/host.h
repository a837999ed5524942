// The host description and clock of a collection. Every process file and the system collector's file contain them, so
// any one file is sufficient.
#pragma once

#include "formats/recording.h"
#include "formats/vtune/trace/record.h"

struct trace_clock_reading {
    uint64_t tsc, system_ticks, system_hz;
};

// Zero-initialize before the first record.
struct trace_host {
    bool has_description, is_windows;
    const char *name, *cpu_name;
    uint64_t nominal_cpu_hz, ticks_per_second;
    uint64_t paired_ticks, paired_utc_100ns;
    struct trace_clock_reading first_reading, last_reading;
};

// Sets the fields of `host` that `record` provides and that are still unset.
void trace_host_add_record(struct trace_host *host, const struct trace_record *record, struct string_pool *strings);
// Call after the last record, and before the two conversion functions.
void trace_host_calibrate_clock(struct trace_host *host);
// Never returns 0. If the clock frequency is unknown, a tick counts as 1 ns.
uint64_t trace_host_convert_to_ns(const struct trace_host *host, uint64_t ticks);
// Returns 0 if the wall-clock time is unknown.
int64_t trace_host_get_unix_ns(const struct trace_host *host, uint64_t ns);
