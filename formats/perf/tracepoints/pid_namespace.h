// Thread ids of a recording that was made inside a PID namespace, such as a container's. The kernel writes the ids of
// records and samples as the recorder sees them (local tids), but tracepoint payloads have those of the initial
// namespace (global tids). Each tracepoint sample has both ids of the running thread, which gives the mapping.
#pragma once

#include "base/array.h"

struct perf_reader;

struct tid_mapping {
    int32_t global_tid, local_tid; // local_tid is 0 for a thread outside the namespace.
    uint64_t first_time;           // The mapping is valid until the next one for the same global_tid.
};

// A zeroed one is the initial namespace, in which the two ids are equal.
struct pid_namespace {
    ARRAY(struct tid_mapping) mappings; // Sorted by global_tid, then by first_time.
};

// Call after the tracepoint formats were read. Reads all sample ranges only if the first samples show a nested
// namespace.
void pid_namespace_detect(struct pid_namespace *pid_namespace, struct perf_reader *reader);
// Returns 0 for a thread that is outside the namespace or that has no tracepoint sample.
int32_t pid_namespace_find_local_tid(const struct pid_namespace *pid_namespace, int32_t global_tid, uint64_t time);
