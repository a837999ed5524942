// Growable arrays. A zeroed one is empty; pushing may move the items.
#pragma once

#include "base/memory.h"

#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define ARRAY_RESERVE(array, required_capacity) \
    ((array)->items =                           \
         array_reserve((array)->items, &(array)->capacity, required_capacity, sizeof(typeof(*(array)->items))))
// The value must not refer to the array's own count.
#define ARRAY_PUSH(array, ...) \
    (ARRAY_RESERVE(array, (array)->count + 1), (array)->items[(array)->count] = (__VA_ARGS__), (void)(array)->count++)
#define ARRAY_LAST(array) ((array)->items[(array)->count - 1])
#define ARRAY_EACH(item, array) \
    for (typeof(*(array)->items) *item = (array)->items; item && item < (array)->items + (array)->count; item++)
#define ARRAY_SORT(array, compare) \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof(typeof(*(array)->items)), compare) : (void)0)
#define ARRAY_SORT_BY_FIRST(array) array_sort_by_first_member((array)->items, (array)->count, sizeof(*(array)->items))
// Binary search: the index of the first item whose first member, a uint64_t, exceeds `value`.
#define ARRAY_UPPER_BOUND(array, value) \
    array_find_upper_bound((array)->items, (array)->count, sizeof(*(array)->items), value)

static inline void *array_reserve(void *items, size_t *capacity, size_t required_capacity, size_t item_size)
{
    if (items && required_capacity <= *capacity)
        return items;
    *capacity = MAX(required_capacity, *capacity * 2 + 4);
    return memory_resize(items, *capacity, item_size);
}

static inline size_t array_find_upper_bound(const void *items, size_t count, size_t item_size, uint64_t value)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= value)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

// Stable sort by the first member of each item, a uint64_t.
void array_sort_by_first_member(void *items, size_t count, size_t item_size);

// Frees the items and leaves the array empty. Also for SCOPED(array).
static inline void array_cleanup(void *array)
{
    memory_cleanup(array);
    memset(array, 0, sizeof(ARRAY(void)));
}

typedef ARRAY(uint32_t) id_list;
typedef ARRAY(const char *) string_list;
