// A load or store, decoded from a sample's data source field.
#pragma once

#include "formats/perf/records/sample.h"
#include "schema/model/hardware_labels.h"

struct perf_access {
    enum access_kind kind;
    enum memory_level level;
    bool is_hitm, has_latency;
    uint64_t latency;
};

constexpr int SOURCE_IS_LOAD = 1 << 1;
constexpr int SOURCE_IS_STORE = 1 << 2;

// Many samples have an empty data source, for example with --call-graph dwarf.
static inline bool perf_sample_is_access(const struct perf_event *event, const struct perf_sample *sample)
{
    return (event->sample_type & SAMPLE_DATA_SRC) && (sample->data_source & (SOURCE_IS_LOAD | SOURCE_IS_STORE));
}

struct perf_access perf_access_decode(const struct perf_event *event, const struct perf_sample *sample);
