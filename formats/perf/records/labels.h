// Per-sample attributes (labels) of perf samples.
#pragma once

#include "formats/perf/records/sample.h"

// The keys of the attributes that the events record.
struct perf_label_keys {
    uint32_t cgroup, address, variable, access, level, snoop, latency;
};

// Registers the attributes that the events record. Returns the mask of sample fields that they need.
uint64_t perf_register_label_keys(const struct perf_layout *layout, struct recording *recording,
                                  struct perf_label_keys *keys);
// Adds the sample's labels to the sink's.
void perf_labels_add(const struct perf_event *event, const struct perf_sample *sample,
                     const struct perf_label_keys *keys, struct sample_sink *sink);
// Applies a record, without its sample_id, that may define the text of a label value.
void perf_labels_apply_record(struct recording *recording, const struct perf_record *record);
