// Stable natural merge sort, for input that consists of sorted runs, such as one run for each buffer flush.
// Merging adjacent runs takes far fewer steps than a general sort.
#pragma once

#include "base/array.h"

typedef bool sort_predicate(const void *context, const void *a, const void *b); // Whether `a` must come before `b`.

// The array's items may move.
#define ARRAY_SORT_RUNS(array, is_before, context) \
    ((array)->items =                              \
         sort_runs((array)->items, (array)->count, &(array)->capacity, sizeof *(array)->items, is_before, context))

HOT_INLINE const char *find_run_end(const char *item, const char *end, size_t size, sort_predicate *is_before,
                                    const void *context)
{
    if (item < end)
        item += size;
    while (item < end && !is_before(context, item, item - size))
        item += size;
    return item;
}

// Inline, so that the size is a constant and the predicate is inlined.
HOT_INLINE void *sort_runs(void *items, size_t count, size_t *capacity, size_t size, sort_predicate *is_before,
                           const void *context)
{
    char *source = items, *scratch = nullptr;
    size_t byte_count = count * size;
    while (count && find_run_end(source, source + byte_count, size, is_before, context) < source + byte_count) {
        char *merged = scratch ? scratch : memory_resize(nullptr, count, size), *out = merged;
        for (const char *left = source, *end; left < source + byte_count; left = end) {
            const char *middle = find_run_end(left, source + byte_count, size, is_before, context), *right = middle;
            end = find_run_end(middle, source + byte_count, size, is_before, context);
            for (; left < middle && right < end; out += size) {
                const char **smaller_item = is_before(context, right, left) ? &right : &left;
                memcpy(out, *smaller_item, size);
                *smaller_item += size;
            }
            out = mempcpy(mempcpy(out, left, (size_t)(middle - left)), right, (size_t)(end - right));
        }
        scratch = source;
        source = merged;
        *capacity = count;
    }
    free(scratch);
    return source;
}

// Orders items by their first member, a uint64_t.
static inline bool is_first_member_less(const void *, const void *a, const void *b)
{
    return *(const uint64_t *)a < *(const uint64_t *)b;
}
