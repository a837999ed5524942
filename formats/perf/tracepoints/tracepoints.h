// The fields of the tracepoints and probes that were recorded, as the recording's own formats describe them.
#pragma once

#include "formats/payload.h"
#include "formats/perf/records/sample.h"

struct tracepoint {
    const char *name; // Such as "sched:sched_switch". nullptr for another event, or if the format is missing.
    payload_fields fields;
};

// formats.c. Returns one entry for each event of `layout`. `tracing_data` is the recorder's section, and may be empty.
struct tracepoint *tracepoints_read(const struct strbuf *tracing_data, const struct perf_layout *layout,
                                    struct recording *recording);
void tracepoints_destroy(struct tracepoint *tracepoints, size_t count);

// parse.c; runs in a worker process. Unless `format` is invalid, appends to `reply` the tracepoint's id, its name and
// the size of the field list. Each field has a name, enum names, offset, size, item size, array format, location and
// form. Numbers are 32 bits wide.
void tracepoint_parse(const char *system, struct cursor format, unsigned long_size, struct strbuf *reply);
