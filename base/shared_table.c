#include "base/shared_table.h"

#include <sys/mman.h>

constexpr int INITIAL_SLOT_COUNT = 512;
constexpr int BLOCK_ROWS = 1 << SHARED_BLOCK_BITS;
constexpr int BLOCK_LIMIT = 1 << (31 - SHARED_BLOCK_BITS);

static size_t get_slots_size(const struct shared_index *index)
{
    return (index->mask + 1) * sizeof *index->slots;
}

static struct shared_index *index_create(size_t slot_count)
{
    struct shared_index *index = NEW(struct shared_index);
    index->mask = slot_count - 1;
    void *slots = mmap(nullptr, get_slots_size(index), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        exit_out_of_memory();
    madvise(slots, get_slots_size(index), MADV_HUGEPAGE);
    // A read would map the shared page of zeros first, and older kernels replace that with small pages.
    index->slots = memset(slots, 0, get_slots_size(index));
    return index;
}

static void index_insert_slot(struct shared_index *index, uint64_t slot)
{
    size_t position = slot >> 32;
    while (atomic_load_explicit(&index->slots[position & index->mask], memory_order_relaxed))
        position++;
    atomic_store_explicit(&index->slots[position & index->mask], slot, memory_order_release);
}

static struct shared_index *grow_index(struct shared_table *table, struct shared_index *old_index)
{
    struct shared_index *index = index_create(2 * (old_index->mask + 1));
    index->previous_index = old_index;
    for (size_t i = 0; i <= old_index->mask; i++) {
        uint64_t slot = atomic_load_explicit(&old_index->slots[i], memory_order_relaxed);
        if (slot)
            index_insert_slot(index, slot);
    }
    atomic_store_explicit(&table->index, index, memory_order_release);
    madvise((void *)old_index->slots, get_slots_size(old_index), MADV_DONTNEED);
    return index;
}

void shared_table_init(struct shared_table *table, size_t row_size)
{
    // The critical section is short, so an adaptive mutex spins before it sleeps.
    *table = (struct shared_table){.blocks = memory_resize(nullptr, BLOCK_LIMIT, sizeof(char *)),
                                   .row_size = row_size,
                                   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
    atomic_init(&table->index, index_create(INITIAL_SLOT_COUNT));
}

static uint32_t append_row(struct shared_table *table, const void *row, size_t key_size)
{
    uint32_t id = table->count++;
    struct shared_index *index = atomic_load_explicit(&table->index, memory_order_relaxed);
    if (id / BLOCK_ROWS == BLOCK_LIMIT)
        exit_out_of_memory();
    if (id % BLOCK_ROWS == 0)
        table->blocks[id / BLOCK_ROWS] = memory_resize(nullptr, BLOCK_ROWS, table->row_size);
    if ((size_t)id * 3 >= index->mask * 2)
        index = grow_index(table, index);
    memcpy(shared_table_get_row(table, id, table->row_size), row, table->row_size);
    index_insert_slot(index, id_table_hash_key(row, key_size) | (id + 1));
    return id;
}

void shared_table_add_missing(struct shared_table *table, const void *rows, size_t key_size, size_t count,
                              uint32_t *ids)
{
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < count; i++) {
        const char *row = (const char *)rows + i * table->row_size;
        if (ids[i] == NO_ID && (ids[i] = shared_table_find(table, row, table->row_size, key_size)) == NO_ID)
            ids[i] = append_row(table, row, key_size);
    }
    pthread_mutex_unlock(&table->lock);
}

void shared_table_drop_index(struct shared_table *table)
{
    for (struct shared_index *index = atomic_exchange(&table->index, nullptr), *previous_index; index;
         index = previous_index) {
        previous_index = index->previous_index;
        munmap((void *)index->slots, get_slots_size(index));
        free(index);
    }
}

void shared_table_release(struct shared_table *table)
{
    shared_table_drop_index(table);
    for (size_t first_id = 0; first_id < table->count; first_id += BLOCK_ROWS)
        free(table->blocks[first_id / BLOCK_ROWS]);
    memory_cleanup(&table->blocks);
    table->count = 0;
}
