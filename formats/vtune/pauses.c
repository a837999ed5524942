#include "formats/vtune/pauses.h"

#include "base/os/file.h"

void vtune_pauses_merge(vtune_pauses *pauses)
{
    size_t merged_count = 0;
    ARRAY_SORT_BY_FIRST(pauses);
    ARRAY_EACH(pause, pauses) {
        if (merged_count && pause->start_ns <= pauses->items[merged_count - 1].end_ns)
            pauses->items[merged_count - 1].end_ns = MAX(pauses->items[merged_count - 1].end_ns, pause->end_ns);
        else if (pause->end_ns > pause->start_ns)
            pauses->items[merged_count++] = *pause;
    }
    pauses->count = merged_count;
}

bool vtune_pauses_has_overlap(const vtune_pauses *pauses, uint64_t start_ns, uint64_t end_ns)
{
    constexpr uint64_t TOLERANCE_NS = 10'000'000;
    size_t started_count = ARRAY_UPPER_BOUND(pauses, add_saturating(end_ns, TOLERANCE_NS));
    return started_count && add_saturating(pauses->items[started_count - 1].end_ns, TOLERANCE_NS) >= start_ns;
}

void vtune_pauses_add_diagnostics(const vtune_pauses *pauses, uint64_t paused_cpu_ns, struct recording *recording)
{
    uint64_t paused_ns = 0;
    ARRAY_EACH(pause, pauses)
        paused_ns += pause->end_ns - pause->start_ns;
    if (paused_ns)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_PAUSED_TIME, recording->name, paused_ns,
                        "The collection was paused for %.3f s", (double)paused_ns / NANOSECONDS_PER_SECOND);
    if (paused_cpu_ns)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_PAUSED_CPU_TIME, recording->name, paused_cpu_ns,
                        "%.3f s of CPU time was used while the collection was paused, and is left out",
                        (double)paused_cpu_ns / NANOSECONDS_PER_SECOND);
}
