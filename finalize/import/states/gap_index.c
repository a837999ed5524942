#include "finalize/import/states/gap_index.h"

static void merge_gaps(gap_list *gaps)
{
    ARRAY_SORT_BY_FIRST(gaps);
    size_t count = 0;
    ARRAY_EACH(gap, gaps) {
        if (count && gap->start_time < gaps->items[count - 1].end_time)
            gaps->items[count - 1].end_time = MAX(gaps->items[count - 1].end_time, gap->end_time);
        else
            gaps->items[count++] = *gap;
    }
    gaps->count = count;
}

void gap_index_build(struct gap_index *index, const struct recording_coverage *coverage)
{
    ARRAY_EACH(gap, &coverage->gaps) {
        index->last_end_time = MAX(index->last_end_time, gap->end_time);
        ARRAY_PUSH(&index->any_cpu, *gap);
        if (gap->cpu < 0) {
            ARRAY_PUSH(&index->all_cpus, *gap);
        } else if (gap->cpu <= UINT16_MAX) {
            while (index->by_cpu.count <= (size_t)gap->cpu)
                ARRAY_PUSH(&index->by_cpu, (gap_list){});
            ARRAY_PUSH(&index->by_cpu.items[gap->cpu], *gap);
        }
    }
    merge_gaps(&index->any_cpu);
    merge_gaps(&index->all_cpus);
    ARRAY_EACH(gaps, &index->by_cpu)
        merge_gaps(gaps);
}

static void extend_by_gaps(struct gap_extent *extent, const gap_list *gaps, uint64_t start_time, uint64_t end_time)
{
    size_t first = ARRAY_UPPER_BOUND(gaps, start_time), end = ARRAY_UPPER_BOUND(gaps, end_time - 1);
    first -= first && gaps->items[first - 1].end_time > start_time;
    if (first >= end)
        return;
    extent->start_time = MIN(extent->start_time, MAX(gaps->items[first].start_time, start_time));
    extent->end_time = MAX(extent->end_time, MIN(gaps->items[end - 1].end_time, end_time));
    extent->exists = true;
}

struct gap_extent gap_index_find(const struct gap_index *index, int32_t cpu, uint64_t start_time, uint64_t end_time)
{
    struct gap_extent extent = {end_time, start_time};
    if (start_time >= MIN(end_time, index->last_end_time))
        return extent;
    extend_by_gaps(&extent, cpu < 0 ? &index->any_cpu : &index->all_cpus, start_time, end_time);
    if (cpu >= 0 && (size_t)cpu < index->by_cpu.count)
        extend_by_gaps(&extent, &index->by_cpu.items[cpu], start_time, end_time);
    return extent;
}

void gap_index_release(struct gap_index *index)
{
    ARRAY_EACH(gaps, &index->by_cpu)
        free(gaps->items);
    free(index->by_cpu.items);
    free(index->any_cpu.items);
    free(index->all_cpus.items);
}
