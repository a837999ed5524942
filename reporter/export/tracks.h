// Partitions the measured samples into tracks, such as threads, for columnar formats that write one track at a time.
// The samples are read once. Those that exceed a fixed memory budget are spilled to a temporary file.
//
//     root - thread 1 - main - work      A track is a node of the last level above the stacks,
//          \ thread 2 - run  - work      and each of its samples names a node under it.
#pragma once

#include "reporter/export/spool.h"
#include "reporter/reports/report_context.h"

struct tracks {
    struct aggregate tree;
    id_list nodes; // One per track, by descending weight. The index is the spool queue.
    struct spool *spool;
};

// `grouping` must contain a key that is constant along a stack. The caller must release `tracks` even on failure.
[[nodiscard]] struct error *tracks_collect(const struct report_context *context, struct grouping_list grouping,
                                           struct tracks *tracks);
void tracks_release(struct tracks *tracks);

static inline bool tracks_is_frame(const struct tracks *tracks, uint32_t node)
{
    return node != AGGREGATE_ROOT && !tracks->tree.nodes.rows[node].level;
}
