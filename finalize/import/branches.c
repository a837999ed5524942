#include "finalize/import/branches.h"

// A longer run is treated as a gap in the branch stack. The limit also lets the length and the flags fit in 32 bits.
constexpr int RUN_LENGTH_LIMIT = 1 << 20;
constexpr int CACHE_ENTRIES_PER_RANGE = 4096;
constexpr int CACHE_ENTRY_LIMIT = 1 << 19;

struct branch_store *branch_store_create(struct shared_tables *shared_tables)
{
    struct branch_store *store = NEW(struct branch_store);
    store->shared_tables = shared_tables;
    store->dictionary = result_writer_reserve_dictionaries(shared_tables->writer, 1);
    store->cache = lookup_cache_create(
        MIN((shared_tables->recording->range_count + 1) * CACHE_ENTRIES_PER_RANGE, CACHE_ENTRY_LIMIT));
    SHARED_INIT(&store->scopes);
    SHARED_INIT(&store->rows);
    pthread_mutex_init(&store->counter_lock, nullptr);
    return store;
}

void branch_store_destroy(struct branch_store *store)
{
    if (!store)
        return;
    lookup_cache_release(&store->cache);
    shared_table_release(&store->scopes.table);
    shared_table_release(&store->rows.table);
    pthread_mutex_destroy(&store->counter_lock);
    free(store);
}

static uint32_t get_branch_flags(const struct raw_branch *branch)
{
    return (branch->has_prediction ? BRANCH_HAS_PREDICTION : 0) |
           (branch->is_mispredicted ? BRANCH_IS_MISPREDICTED : 0) | (branch->cycles ? BRANCH_IS_TIMED : 0);
}

// Returns the length in bytes, including the first byte of the last instruction, or 0 if it is unknown.
static uint64_t get_run_length(const struct raw_branch *branch)
{
    uint64_t distance = branch->fallthrough_end - branch->target;
    return branch->fallthrough_end && distance < RUN_LENGTH_LIMIT ? distance + 1 : 0;
}

// A branch stack mixes kernel and user addresses without context markers, so only the address range distinguishes them.
static bool can_be_kernel_address(const struct process_tracker *tracker, uint64_t address)
{
    uint64_t start = tracker->kernel_image.start;
    bool is_32_bit_kernel = start && start <= UINT32_MAX;
    return address >> 63 || (is_32_bit_kernel && address <= UINT32_MAX);
}

static struct module_offset resolve_branch_address(const struct process_tracker *tracker, struct branch_scope scope,
                                                   uint64_t address)
{
    struct task_state task = {.user_space = scope.user_space, .kernel_space = scope.kernel_space};
    struct module_offset module_offset =
        process_tracker_resolve_address(tracker, &task, scope.is_guest ? SPACE_GUEST : SPACE_USER, address);
    bool is_in_kernel = module_offset.module == MODULE_TABLE_UNMAPPED && can_be_kernel_address(tracker, address);
    return is_in_kernel ? process_tracker_resolve_address(tracker, &task, SPACE_KERNEL, address) : module_offset;
}

static uint32_t intern_address_stack(struct shared_tables *shared_tables, struct module_offset module_offset)
{
    return shared_tables_intern_leaf_stack(shared_tables,
                                           (struct shared_location){module_offset.offset, module_offset.module});
}

static uint32_t intern_row(struct branch_store *store, struct branch_scope scope, const struct raw_branch *branch)
{
    struct shared_tables *shared_tables = store->shared_tables;
    struct module_offset target = resolve_branch_address(shared_tables->tracker, scope, branch->target);
    struct branch_row row = {
        scope.context,
        intern_address_stack(shared_tables, resolve_branch_address(shared_tables->tracker, scope, branch->source)),
        intern_address_stack(shared_tables, target), NO_ID, get_branch_flags(branch)};
    if (get_run_length(branch)) {
        struct module_offset end = resolve_branch_address(shared_tables->tracker, scope, branch->fallthrough_end);
        if (end.module == target.module && end.offset - target.offset == branch->fallthrough_end - branch->target)
            row.run_end = intern_address_stack(shared_tables, end);
    }
    return SHARED_INTERN(&store->rows, &row);
}

static void flush_branches(struct branch_writer *writer)
{
    struct branch_store *store = writer->store;
    if (!writer->pending_batch.samples.count)
        return;
    pthread_mutex_lock(&store->counter_lock);
    ARRAY_EACH(sample, &writer->pending_batch.samples) {
        struct branch_row *row = SHARED_ROW(&store->rows, sample->key);
        row->taken_count++;
        row->cycle_count += sample->period;
    }
    pthread_mutex_unlock(&store->counter_lock);
    struct chunk chunk = chunk_encode(&writer->codec, store->dictionary, &writer->pending_batch);
    result_writer_add_chunk(store->shared_tables->writer, &chunk);
    writer->pending_batch.samples.count = 0;
}

void branch_writer_add(struct branch_writer *writer, struct branch_scope scope, uint64_t time,
                       const struct raw_branch *branches, size_t count)
{
    struct branch_store *store = writer->store;
    uint64_t scope_id = SHARED_INTERN(&store->scopes, &scope);
    if (writer->pending_batch.samples.count + count > store->shared_tables->chunk_size)
        flush_branches(writer);
    ARRAY_RESERVE(&writer->keys, count);
    ARRAY_RESERVE(&writer->pending_batch.samples, writer->pending_batch.samples.count + count);
    // Prefetch in a separate loop, so that the CPU cache misses overlap.
    for (size_t i = 0; i < count; i++) {
        uint64_t packed_attributes =
            scope_id << 32 | get_run_length(&branches[i]) << BRANCH_FLAG_BITS | get_branch_flags(&branches[i]);
        lookup_cache_key_set(&writer->keys.items[i], branches[i].source, branches[i].target, packed_attributes, 0);
        __builtin_prefetch(lookup_cache_get_bucket(&store->cache, &writer->keys.items[i]));
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t row;
        if (!lookup_cache_get(&store->cache, &writer->keys.items[i], &row)) {
            row = intern_row(store, scope, &branches[i]);
            lookup_cache_put(&store->cache, &writer->keys.items[i], row);
        }
        writer->pending_batch.samples.items[writer->pending_batch.samples.count++] =
            (struct timed_sample){time, branches[i].cycles, row};
    }
}

void branch_writer_finish(struct branch_writer *writer)
{
    flush_branches(writer);
    sample_batch_release(&writer->pending_batch);
    chunk_codec_release(&writer->codec);
    array_cleanup(&writer->keys);
}
