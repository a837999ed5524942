// The time ranges in which a collection was paused. The collector writes a sample at address 0 at each pause and
// resumption, which carries the CPU time of the pause. That time is reported, and left out of the profile.
#pragma once

#include "formats/recording.h"

struct vtune_pause {
    uint64_t start_ns, end_ns;
};

typedef ARRAY(struct vtune_pause) vtune_pauses;

// Sorts the pauses and merges those that overlap. The other functions require it.
void vtune_pauses_merge(vtune_pauses *pauses);
// True if a pause overlaps the time range, or is within one sampling interval of it.
bool vtune_pauses_has_overlap(const vtune_pauses *pauses, uint64_t start_ns, uint64_t end_ns);
void vtune_pauses_add_diagnostics(const vtune_pauses *pauses, uint64_t paused_cpu_ns, struct recording *recording);
