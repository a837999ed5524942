// An id table that several threads intern into at once. Finding a row takes no lock and writes nothing; adding one
// takes the table's lock. Three things make that safe:
//
//   - Rows lie in blocks that never move, and a key never changes.
//   - A row is written before the slot that leads to it.
//   - A replaced index stays mapped, but reads as empty. A thread that still probes it finds nothing, takes the
//     lock, and looks again in the new one.
//
// So a row that was added after another has the higher id. Keys are as in id_table.h.
#pragma once

#include "base/array.h"
#include "base/id_table.h"

#include <pthread.h>
#include <stdatomic.h>

constexpr int SHARED_BLOCK_BITS = 16;
constexpr int CACHE_LINE_SIZE = 64;

struct shared_index {
    _Atomic uint64_t *slots; // As in an id table.
    size_t mask;
    struct shared_index *previous_index;
};

struct shared_table {
    _Atomic(struct shared_index *) index;
    char **blocks;
    size_t row_size;
    // Padding prevents false sharing between the members above, which all threads read, and those below.
    char leading_padding[CACHE_LINE_SIZE];
    pthread_mutex_t lock;
    uint32_t count;
    char trailing_padding[CACHE_LINE_SIZE];
};

// The last two members only carry types.
#define SHARED_TABLE_KEYED(type, key_bytes) \
    union {                                 \
        struct shared_table table;          \
        type *row_type;                     \
        char (*key_size)[key_bytes];        \
    }
#define SHARED_TABLE(type, first_value) SHARED_TABLE_KEYED(type, offsetof(type, first_value))
#define SHARED_SET(type) SHARED_TABLE_KEYED(type, sizeof(type))

#define SHARED_ARGUMENTS(owner, ...) \
    &(owner)->table, 1 ? (__VA_ARGS__) : (owner)->row_type, sizeof *(owner)->row_type, sizeof *(owner)->key_size
#define SHARED_INIT(owner) shared_table_init(&(owner)->table, sizeof *(owner)->row_type)
// The id of the row with this key, or NO_ID.
#define SHARED_FIND(owner, ...) shared_table_find(SHARED_ARGUMENTS(owner, __VA_ARGS__))
// The same, but adds the row if there is none.
#define SHARED_INTERN(owner, ...) shared_table_intern(SHARED_ARGUMENTS(owner, __VA_ARGS__))
// The same for an array of rows, acquiring the lock once. It leaves their ids in `ids`.
#define SHARED_INTERN_ALL(owner, rows, count, ids) shared_table_intern_all(SHARED_ARGUMENTS(owner, rows), count, ids)
#define SHARED_PREFETCH(owner, ...) shared_table_prefetch(&(owner)->table, __VA_ARGS__, sizeof *(owner)->key_size)
#define SHARED_ROW(owner, id) \
    ((typeof((owner)->row_type))shared_table_get_row(&(owner)->table, id, sizeof *(owner)->row_type))

void shared_table_init(struct shared_table *table, size_t row_size);
// Adds those rows whose id is NO_ID.
void shared_table_add_missing(struct shared_table *table, const void *rows, size_t key_size, size_t count,
                              uint32_t *ids);
// These two are for when the threads are done. After the first, rows can be read but no longer found.
void shared_table_drop_index(struct shared_table *table);
void shared_table_release(struct shared_table *table);

HOT_INLINE void *shared_table_get_row(const struct shared_table *table, uint32_t id, size_t row_size)
{
    return table->blocks[id >> SHARED_BLOCK_BITS] + (id & ((1U << SHARED_BLOCK_BITS) - 1)) * row_size;
}

HOT_INLINE uint32_t shared_table_find(struct shared_table *table, const void *row, size_t row_size, size_t key_size)
{
    const struct shared_index *index = atomic_load_explicit(&table->index, memory_order_acquire);
    uint64_t tag = id_table_hash_key(row, key_size);
    for (size_t position = tag >> 32;; position++) {
        uint64_t slot = atomic_load_explicit(&index->slots[position & index->mask], memory_order_acquire);
        uint32_t id = (uint32_t)slot - 1;
        if (!slot)
            return NO_ID;
        if (slot >> 32 == tag >> 32 && memcmp(shared_table_get_row(table, id, row_size), row, key_size) == 0)
            return id;
    }
}

HOT_INLINE uint32_t shared_table_intern(struct shared_table *table, const void *row, size_t row_size, size_t key_size)
{
    uint32_t id = shared_table_find(table, row, row_size, key_size);
    if (id == NO_ID)
        shared_table_add_missing(table, row, key_size, 1, &id);
    return id;
}

HOT_INLINE void shared_table_intern_all(struct shared_table *table, const void *rows, size_t row_size, size_t key_size,
                                        size_t count, uint32_t *ids)
{
    bool has_missing_row = false;
    for (size_t i = 0; i < count; i++) {
        ids[i] = shared_table_find(table, (const char *)rows + i * row_size, row_size, key_size);
        has_missing_row |= ids[i] == NO_ID;
    }
    if (has_missing_row)
        shared_table_add_missing(table, rows, key_size, count, ids);
}

HOT_INLINE void shared_table_prefetch(struct shared_table *table, const void *row, size_t key_size)
{
    const struct shared_index *index = atomic_load_explicit(&table->index, memory_order_acquire);
    __builtin_prefetch((const void *)&index->slots[id_table_hash_key(row, key_size) >> 32 & index->mask]);
}
