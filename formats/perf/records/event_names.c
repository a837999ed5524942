// Names and roles of events.
#include "formats/perf/records/layout.h"

#include <inttypes.h>

static const char *const hardware_names[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
static const char *const software_names[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                             "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                             "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
static const char *const cache_names[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
static const char *const cache_operations[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

static void append_config_name(struct strbuf *name, const struct perf_event *event)
{
    uint32_t code = (uint32_t)event->config;
    uint8_t cache = (uint8_t)code, operation = (uint8_t)(code >> 8);
    if (event->is_inferred)
        strbuf_append(name, "unknown-event");
    else if (event->type == TYPE_HARDWARE && code < COUNT_OF(hardware_names))
        strbuf_append(name, hardware_names[code]);
    else if (event->type == TYPE_SOFTWARE && event->config < COUNT_OF(software_names))
        strbuf_append(name, software_names[code]);
    else if (event->type == TYPE_CACHE && cache < COUNT_OF(cache_names) && operation < 3 && code >> 16 < 2)
        strbuf_appendf(name, "%s-%s", cache_names[cache], cache_operations[operation][code >> 16]);
    else if (event->type == TYPE_TRACEPOINT)
        strbuf_appendf(name, "tracepoint-%" PRIu64, event->config);
    else if (event->type == TYPE_RAW)
        strbuf_appendf(name, "r%" PRIx64, event->config);
    else
        strbuf_appendf(name, "type%" PRIu32 "-0x%" PRIx64, event->type, event->config);
}

static const char *rebuild_name(const struct perf_event *event, const char *base, struct string_pool *strings)
{
    bool excludes_user = perf_event_has_flag(event, ATTR_EXCLUDE_USER),
         excludes_kernel = perf_event_has_flag(event, ATTR_EXCLUDE_KERNEL);
    const char *modifier = excludes_user == excludes_kernel ? "" : excludes_user ? "k" : "u";
    uint64_t core_type = event->type == TYPE_HARDWARE || event->type == TYPE_CACHE ? event->config >> 32 : 0;
    if (core_type)
        return string_pool_format(strings, "cpu_type%" PRIu64 "/%s/%s", core_type, base, modifier);
    return string_pool_format(strings, "%s%s%s", base, *modifier ? ":" : "", modifier);
}

// "cpu_core/cycles/P" and "cpu_atom/cycles/P" both give "cycles:P".
static const char *get_event_family(const char *name, struct string_pool *strings)
{
    static const char *const processor_prefixes[] = {"cpu_", "cpu/", "armv", "apple_"};
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    for (size_t i = 0; first != last && i < COUNT_OF(processor_prefixes); i++)
        if (string_starts_with(name, processor_prefixes[i]))
            return string_pool_format(strings, "%.*s%s%s", (int)(last - first - 1), first + 1,
                                      last[1] && last[1] != ':' ? ":" : "", last + 1);
    return name;
}

struct raw_event perf_event_describe(const struct perf_event *event, struct string_pool *strings)
{
    SCOPED_STRBUF(base);
    append_config_name(&base, event);
    const char *name =
        event->name && *event->name ? string_pool_add(strings, event->name) : rebuild_name(event, base.bytes, strings);
    struct raw_event described_event = {
        .name = name, .family = get_event_family(name, strings), .role = infer_event_role(base.bytes)};
    if (!described_event.role)
        described_event.role = infer_event_role(described_event.family);
    if (perf_event_has_flag(event, ATTR_FREQUENCY))
        described_event.samples_per_second = event->period;
    return described_event;
}
