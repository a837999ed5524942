// Branch stacks (LBR) that list taken branches, as opposed to call-stack mode.
#pragma once

#include "formats/perf/records/sample.h"

static inline bool perf_event_has_branch_stack(const struct perf_event *event)
{
    return (event->sample_type & SAMPLE_BRANCH_STACK) && !(event->branch_flags & BRANCH_CALL_STACK);
}

// Replaces the sink's branches with the sample's.
void perf_read_branch_stack(const struct perf_event *event, const struct perf_sample *sample, struct sample_sink *sink);
