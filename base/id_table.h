// Rows in a dense array, found by key through an open-addressed index. An id is a row's position and never changes;
// pointers to rows last until the next insertion. The key is the leading bytes of a row, so it must have no padding,
// and a size that is a multiple of four.
// A zeroed table is empty. Appended rows are indexed only when a later lookup needs them.
#pragma once

#include "base/array.h"

constexpr uint32_t NO_ID = UINT32_MAX;

struct id_table {
    void *rows;
    uint32_t count, indexed_count;
    size_t capacity;
    uint64_t *slots; // The hash's upper half, then the id plus one.
    size_t slot_count;
};

// The last member only carries the key's size in its type.
#define ID_TABLE_KEYED(type, key_bytes) \
    union {                             \
        struct id_table table;          \
        struct {                        \
            type *rows;                 \
            uint32_t count;             \
        };                              \
        char (*key_size)[key_bytes];    \
    }
// The key is every member before `query_first_value`.
#define ID_TABLE(type, first_value) ID_TABLE_KEYED(type, offsetof(type, first_value))
// The key is the whole row.
#define ID_SET(type) ID_TABLE_KEYED(type, sizeof(type))

#define ID_ARGUMENTS(owner, ...) &(owner)->table, 1 ? (__VA_ARGS__) : (owner)->rows, sizeof *(owner)->rows
// Gives the id of the row with this key, adding the row if there is none. A new row has the highest id.
#define ID_INTERN(owner, ...) id_table_intern(ID_ARGUMENTS(owner, __VA_ARGS__), sizeof *(owner)->key_size)
// Gives the id of the row with this key, or NO_ID. Safe from several threads if no row was appended.
#define ID_FIND(owner, ...) id_table_find(ID_ARGUMENTS(owner, __VA_ARGS__), sizeof *(owner)->key_size)
#define ID_APPEND(owner, ...) id_table_append(ID_ARGUMENTS(owner, __VA_ARGS__))
// Reserves capacity for `more` additional rows.
#define ID_RESERVE(owner, more)                                                                              \
    ((owner)->rows = array_reserve((owner)->rows, &(owner)->table.capacity, (size_t)(owner)->count + (more), \
                                   sizeof *(owner)->rows))
// As ID_INTERN, but gives a pointer to the row.
#define ID_ROW(owner, ...) \
    ((typeof((owner)->rows))id_table_intern_row(ID_ARGUMENTS(owner, __VA_ARGS__), sizeof *(owner)->key_size))

// Prefetches the key's hash slot for a later lookup.
#define ID_PREFETCH(owner, ...) \
    id_table_prefetch(&(owner)->table, 1 ? (__VA_ARGS__) : (owner)->rows, sizeof *(owner)->key_size)

void id_table_update_index(struct id_table *table, size_t row_size, size_t key_size);

// It is inline, so that a row that was just built is not copied through memory.
HOT_INLINE uint32_t id_table_append(struct id_table *table, const void *row, size_t row_size)
{
    if (table->count == INT32_MAX)
        exit_out_of_memory();
    table->rows = array_reserve(table->rows, &table->capacity, (size_t)table->count + 1, row_size);
    memcpy((char *)table->rows + table->count * row_size, row, row_size);
    return table->count++;
}

// Lookups are inline, so that the key's size is a constant and a key that was just built stays in registers.
HOT_INLINE uint64_t id_table_hash_key(const void *key, size_t key_size)
{
    uint64_t hash = 0;
#pragma GCC unroll 8
    for (size_t offset = 0; offset < key_size; offset += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)key + offset, sizeof word);
        hash = (hash + word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash * UINT64_C(0xbf58476d1ce4e5b9) & ~(uint64_t)UINT32_MAX;
}

// The slot that holds the key, or the empty one where it belongs.
HOT_INLINE uint64_t *id_table_find_slot(const struct id_table *table, const void *row, size_t row_size, size_t key_size,
                                        uint64_t tag)
{
    size_t mask = table->slot_count - 1;
    for (size_t position = (tag >> 32) & mask;; position = (position + 1) & mask) {
        uint64_t *slot = &table->slots[position];
        if (!*slot || ((*slot ^ tag) >> 32 == 0 &&
                       memcmp((char *)table->rows + ((uint32_t)*slot - 1) * row_size, row, key_size) == 0))
            return slot;
    }
}

HOT_INLINE void id_table_prefetch(const struct id_table *table, const void *row, size_t key_size)
{
    if (table->slots)
        __builtin_prefetch(&table->slots[id_table_hash_key(row, key_size) >> 32 & (table->slot_count - 1)]);
}

HOT_INLINE uint32_t id_table_intern(struct id_table *table, const void *row, size_t row_size, size_t key_size)
{
    if (table->indexed_count < table->count || (size_t)table->count * 3 >= table->slot_count * 2)
        id_table_update_index(table, row_size, key_size);
    uint64_t tag = id_table_hash_key(row, key_size), *slot = id_table_find_slot(table, row, row_size, key_size, tag);
    if (!*slot) {
        *slot = tag | (id_table_append(table, row, row_size) + 1);
        table->indexed_count++;
    }
    return (uint32_t)*slot - 1;
}

HOT_INLINE uint32_t id_table_find(struct id_table *table, const void *row, size_t row_size, size_t key_size)
{
    if (!table->count)
        return NO_ID;
    if (table->indexed_count < table->count)
        id_table_update_index(table, row_size, key_size);
    return (uint32_t)*id_table_find_slot(table, row, row_size, key_size, id_table_hash_key(row, key_size)) - 1;
}

HOT_INLINE void *id_table_intern_row(struct id_table *table, const void *row, size_t row_size, size_t key_size)
{
    uint32_t id = id_table_intern(table, row, row_size, key_size);
    return (char *)table->rows + id * row_size;
}

void id_table_release(struct id_table *table);

// For SCOPED(id_table).
static inline void id_table_cleanup(void *owner)
{
    id_table_release(owner);
}

// An array of `count` ids, all NO_ID.
uint32_t *id_map_create(size_t count);

// For an optional reference: NO_ID stays.
static inline uint32_t id_map_get(const uint32_t *map, uint32_t id)
{
    return id == NO_ID ? NO_ID : map[id];
}

// XXH3-128 hash, which represents data of any length in a key. The probability of a collision is negligible.
struct hash128 {
    uint64_t low, high;
};

struct hash128 hash128_compute(const void *bytes, size_t size);
