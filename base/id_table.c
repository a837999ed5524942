#include "base/id_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void insert_slot(struct id_table *table, uint64_t slot)
{
    size_t mask = table->slot_count - 1, position = (slot >> 32) & mask;
    while (table->slots[position])
        position = (position + 1) & mask;
    table->slots[position] = slot;
}

void id_table_update_index(struct id_table *table, size_t row_size, size_t key_size)
{
    if ((size_t)table->count * 3 >= table->slot_count * 2) {
        uint64_t *old_slots = table->slots;
        size_t old_count = table->slot_count;
        table->slot_count = MAX(old_count, 16);
        while ((size_t)table->count * 3 >= table->slot_count * 2)
            table->slot_count *= 2;
        table->slots = NEW_ARRAY(uint64_t, table->slot_count);
        for (size_t i = 0; i < old_count; i++)
            if (old_slots[i])
                insert_slot(table, old_slots[i]);
        free(old_slots);
    }
    for (; table->indexed_count < table->count; table->indexed_count++)
        insert_slot(table, id_table_hash_key((char *)table->rows + table->indexed_count * row_size, key_size) |
                               (table->indexed_count + 1));
}

void id_table_release(struct id_table *table)
{
    free(table->rows);
    free(table->slots);
    *table = (struct id_table){};
}

uint32_t *id_map_create(size_t count)
{
    return memset(memory_resize(nullptr, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

struct hash128 hash128_compute(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct hash128){hash.low64, hash.high64};
}
