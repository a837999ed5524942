// A process's modules over time. The first list has its initial executable mappings. Each later list has a complete
// image, which may overlap an initial mapping under another name. Unloads are not recorded.
#pragma once

#include "formats/vtune/trace/host.h"

struct trace_module {
    uint64_t ticks;
    struct raw_mapping mapping;
};

struct trace_modules {
    ARRAY(struct trace_module) list;
    bool is_32_bit;
    bool is_incomplete; // Some modules may be missing from it.
};

void trace_modules_add(struct trace_modules *modules, const struct trace_record *record, struct string_pool *strings);
// True if `address` is in one of the libraries that the collector loads into the process.
bool trace_modules_is_collector_code(const struct trace_modules *modules, uint64_t address);
// Adds the mappings of a process that starts at `start_ns`.
void trace_modules_emit_mappings(const struct trace_modules *modules, const struct trace_host *host, int32_t pid,
                                 uint64_t start_ns, struct recording *recording);
