#include "finalize/import/shared_tables.h"

#include "schema/model/attributes.h"

constexpr int MAX_BUFFERED_SAMPLES = 2 * CHUNK_CAPACITY;
constexpr int CACHE_ENTRIES_PER_RANGE = 512;
constexpr int LEAF_CACHE_LIMIT = 1 << 18;
constexpr int CALLCHAIN_CACHE_LIMIT = 1 << 18;

static void init_attributes(struct shared_tables *shared_tables)
{
    const struct recording *recording = shared_tables->recording;
    shared_tables->attributes = NEW_ARRAY(struct shared_attribute, recording->attributes.count);
    for (uint32_t key = 0, column_count = 0; key < recording->attributes.count; key++) {
        struct attribute attribute = attribute_from_name(recording->attributes.rows[key].name);
        shared_tables->attributes[key].column = attribute.is_per_sample ? column_count++ : NO_ID;
        shared_tables->attributes[key].kind = attribute.kind;
    }
}

void shared_tables_init(struct shared_tables *shared_tables, size_t thread_count)
{
    size_t cache_entry_count = (shared_tables->recording->range_count + 1) * CACHE_ENTRIES_PER_RANGE;
    shared_tables->dictionary = result_writer_reserve_dictionaries(shared_tables->writer, 1);
    shared_tables->chunk_size = MIN(MAX_BUFFERED_SAMPLES / thread_count, CHUNK_CAPACITY);
    shared_tables->leaf_cache = lookup_cache_create(MIN(cache_entry_count, LEAF_CACHE_LIMIT));
    shared_tables->callchain_cache = lookup_cache_create(MIN(cache_entry_count, CALLCHAIN_CACHE_LIMIT));
    shared_tables->first_state_event =
        shared_tables->recording->state_source ? shared_tables->recording->first_state_event : NO_ID;
    init_attributes(shared_tables);
    SHARED_INIT(&shared_tables->locations);
    SHARED_INIT(&shared_tables->stacks);
    SHARED_INIT(&shared_tables->labels);
    SHARED_INIT(&shared_tables->contexts);
    SHARED_INIT(&shared_tables->totals);
    sharded_counters_init(&shared_tables->counters);
}

static void visit_tables(struct shared_tables *shared_tables, void (*callback)(struct shared_table *table))
{
    struct shared_table *tables[] = {&shared_tables->locations.table, &shared_tables->stacks.table,
                                     &shared_tables->labels.table, &shared_tables->contexts.table,
                                     &shared_tables->totals.table};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        callback(tables[i]);
}

void shared_tables_release_indexes(struct shared_tables *shared_tables)
{
    lookup_cache_release(&shared_tables->leaf_cache);
    lookup_cache_release(&shared_tables->callchain_cache);
    visit_tables(shared_tables, shared_table_drop_index);
}

void shared_tables_release(struct shared_tables *shared_tables)
{
    shared_tables_release_indexes(shared_tables);
    visit_tables(shared_tables, shared_table_release);
    free(shared_tables->attributes);
    sharded_counters_release(&shared_tables->counters);
}
