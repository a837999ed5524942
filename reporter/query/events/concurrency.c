#include "reporter/query/events/concurrency.h"

#include "base/sort.h"

void concurrency_add_interval(struct concurrency *concurrency, uint64_t start_ns, uint64_t length_ns)
{
    ARRAY_PUSH(&concurrency->starts, start_ns);
    ARRAY_PUSH(&concurrency->ends, add_saturating(start_ns, length_ns));
}

void concurrency_sort_intervals(struct concurrency *concurrency)
{
    ARRAY_SORT_RUNS(&concurrency->starts, is_first_member_less, nullptr);
    ARRAY_SORT_RUNS(&concurrency->ends, is_first_member_less, nullptr);
}

size_t concurrency_get_level(const struct concurrency *concurrency, uint64_t time_ns)
{
    return ARRAY_UPPER_BOUND(&concurrency->starts, time_ns) - ARRAY_UPPER_BOUND(&concurrency->ends, time_ns);
}

static void add_time(concurrency_histogram *histogram, size_t level, uint64_t from_ns, uint64_t to_ns)
{
    if (to_ns <= from_ns)
        return;
    while (histogram->count <= level)
        ARRAY_PUSH(histogram, 0);
    histogram->items[level] = add_saturating(histogram->items[level], to_ns - from_ns);
}

void concurrency_accumulate_histogram(const struct concurrency *concurrency, uint64_t from_ns, uint64_t to_ns,
                                      concurrency_histogram *histogram)
{
    const uint64_t *starts = concurrency->starts.items, *ends = concurrency->ends.items;
    size_t interval_count = concurrency->starts.count;
    for (size_t start_index = 0, end_index = 0; end_index < interval_count;) {
        bool is_start = start_index < interval_count && starts[start_index] <= ends[end_index];
        uint64_t time_ns = is_start ? starts[start_index] : ends[end_index];
        add_time(histogram, start_index - end_index, from_ns, time_ns);
        from_ns = time_ns;
        start_index += is_start;
        end_index += !is_start;
    }
    add_time(histogram, 0, from_ns, to_ns);
}

void concurrency_release(struct concurrency *concurrency)
{
    array_cleanup(&concurrency->starts);
    array_cleanup(&concurrency->ends);
}
