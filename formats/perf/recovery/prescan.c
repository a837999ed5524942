#include "formats/perf/recovery/prescan.h"

#include "base/os/parallel.h"

// A block fits in a core's private cache.
constexpr int BLOCK_SIZE = 512 << 10;
constexpr int PRESCAN_THREAD_LIMIT = 8;
constexpr int MIN_PRESCAN_SIZE = 4 * BLOCK_SIZE;
constexpr int RECORD_ALIGNMENT = 4;

struct prescan_batch {
    struct prescan *prescan;
    const struct sample_bounds *bounds;
    uint64_t start;
    atomic_size_t next_block;
};

struct prescan_thread {
    struct prescan_batch *batch;
    struct strbuf bytes;
    uint64_t overlap_size; // How far the records of its previous block extended into the next block.
};

// Returns the first offset at which a valid sample or switch is followed by another, or `limit`.
static size_t find_first_record(struct perf_layout *layout, struct cursor bytes, size_t limit)
{
    for (size_t offset = 0; offset < limit; offset += RECORD_ALIGNMENT) {
        struct cursor remaining_bytes = cursor_seek(bytes, offset);
        struct perf_record record;
        size_t size = perf_record_peek(remaining_bytes, &record);
        bool may_be_valid = record.type == RECORD_SAMPLE || perf_record_is_switch(record.type);
        if (may_be_valid && get_valid_record_time(layout, remaining_bytes) &&
            get_valid_record_time(layout, cursor_seek(remaining_bytes, size)))
            return offset;
    }
    return limit;
}

static void scan_block(struct prescan_thread *thread, uint64_t start, struct prescan_block *block)
{
    const struct prescan *prescan = thread->batch->prescan;
    uint64_t end = MIN(start + BLOCK_SIZE, prescan->end);
    raw_file_load_range(prescan->raw_file, start, MIN(end + thread->overlap_size, prescan->end) - start,
                        &thread->bytes);
    struct cursor bytes = cursor_create(thread->bytes.bytes, thread->bytes.length, prescan->layout->is_byte_swapped);
    for (uint64_t offset = start + find_first_record(prescan->layout, bytes, end - start); offset < end;) {
        struct cursor remaining_bytes = cursor_seek(bytes, offset - start);
        struct sample_bounds bounds = {.max_periods = thread->batch->bounds->max_periods};
        struct perf_record record;
        size_t size = perf_record_peek(remaining_bytes, &record);
        sample_bounds_add_time(&bounds, get_valid_record_time(prescan->layout, remaining_bytes));
        struct valid_range range = scan_valid_range(prescan->layout, &bounds, remaining_bytes, offset,
                                                    MIN(offset + VALID_RANGE_SIZE, end), &block->fingerprints);
        if (range.end > offset && range.first_record_time) {
            ARRAY_PUSH(&block->ranges, range);
            thread->overlap_size = MAX(thread->overlap_size, 4 * size);
        }
        if (size < RECORD_HEADER_SIZE)
            return;
        offset = range.end > offset ? range.end : offset + size;
    }
}

static void *run_prescan_thread(void *item)
{
    struct prescan_thread *thread = item;
    struct prescan_batch *batch = thread->batch;
    for (size_t index; (index = atomic_fetch_add(&batch->next_block, 1)) < PRESCAN_BLOCK_COUNT;) {
        struct prescan_block *block = &batch->prescan->blocks[index];
        uint64_t start = batch->start + index * BLOCK_SIZE;
        block->ranges.count = block->fingerprints.count = 0;
        if (start < batch->prescan->end)
            scan_block(thread, start, block);
    }
    return nullptr;
}

static void run_prescan_batch(struct prescan *prescan, const struct sample_bounds *bounds, uint64_t offset)
{
    struct prescan_batch batch = {prescan, bounds, offset};
    size_t count = MIN(prescan->job_count, PRESCAN_THREAD_LIMIT);
    if (!prescan->threads)
        prescan->threads = NEW_ARRAY(struct prescan_thread, PRESCAN_THREAD_LIMIT);
    for (size_t i = 0; i < count; i++)
        prescan->threads[i].batch = &batch;
    parallel_run(run_prescan_thread, prescan->threads, count, sizeof *prescan->threads);
    prescan->prescan_end = offset + (uint64_t)PRESCAN_BLOCK_COUNT * BLOCK_SIZE;
    prescan->layout_event_count = prescan->layout->events.count;
    prescan->layout_id_count = prescan->layout->ids.count;
    prescan->next_block = prescan->next_range = 0;
}

const struct valid_range *prescan_find_range(struct prescan *prescan, const struct sample_bounds *bounds,
                                             uint64_t offset, const sample_fingerprints **fingerprints)
{
    if (offset >= prescan->prescan_end) {
        // Until a sample has set the maximum period, every sample would end a range.
        bool is_too_early = !bounds->last_time || (!bounds->sample_count && offset < MIN_PRESCAN_SIZE);
        if (prescan->job_count < 2 || is_too_early || prescan->end - offset < MIN_PRESCAN_SIZE)
            return nullptr;
        run_prescan_batch(prescan, bounds, offset);
    }
    if (prescan->layout_event_count != prescan->layout->events.count ||
        prescan->layout_id_count != prescan->layout->ids.count)
        return nullptr;
    for (; prescan->next_block < PRESCAN_BLOCK_COUNT; prescan->next_block++, prescan->next_range = 0) {
        const struct prescan_block *block = &prescan->blocks[prescan->next_block];
        for (; prescan->next_range < block->ranges.count; prescan->next_range++) {
            const struct valid_range *range = &block->ranges.items[prescan->next_range];
            if (range->start < offset)
                continue;
            // If the first timestamp is within the bounds, so are the others.
            bool is_in_bounds = sample_bounds_contains_time(bounds, range->first_record_time, TIME_TOLERANCE_NS);
            *fingerprints = &block->fingerprints;
            return range->start == offset && is_in_bounds ? range : nullptr;
        }
    }
    return nullptr;
}

uint64_t prescan_get_next_start(const struct prescan *prescan, uint64_t offset)
{
    const struct prescan_block *block = &prescan->blocks[MIN(prescan->next_block, PRESCAN_BLOCK_COUNT - 1)];
    bool has_next_range = prescan->next_block < PRESCAN_BLOCK_COUNT && prescan->next_range < block->ranges.count;
    uint64_t start = has_next_range ? block->ranges.items[prescan->next_range].start : 0;
    return start > offset ? start : UINT64_MAX;
}

void prescan_release(struct prescan *prescan)
{
    for (size_t i = 0; i < PRESCAN_BLOCK_COUNT; i++) {
        free(prescan->blocks[i].ranges.items);
        free(prescan->blocks[i].fingerprints.items);
    }
    for (size_t i = 0; prescan->threads && i < PRESCAN_THREAD_LIMIT; i++)
        strbuf_release(&prescan->threads[i].bytes);
    free(prescan->threads);
}
