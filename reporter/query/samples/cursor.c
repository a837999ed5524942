// K-way merge of chunks that overlap in time. The open chunks form a min-heap, ordered by their next sample:
//
//     chunk A  |------------|                 The next chunk is read once its first timestamp is not after the
//     chunk B       |------------|            heap's root. So only the chunks that span the current timestamp are
//     chunk C            ^         |-------|  in memory, and no earlier sample can still be on disk.
#include "reporter/query/samples/cursor.h"

#include "base/sort.h"

struct open_chunk {
    stored_samples samples;
    size_t next_index;
};

struct sample_cursor {
    struct subset_side *side;
    enum cursor_order order;
    bool is_filtered, has_attribute_keys;
    struct chunk_reader reader;
    size_t next_chunk;
    ARRAY(struct open_chunk) heap;
    struct error *error;
};

static int compare_contexts(const struct profile *profile, const struct stored_sample *left,
                            const struct stored_sample *right)
{
    const struct context *a = &profile->contexts.rows[profile->totals.rows[left->total].context];
    const struct context *b = &profile->contexts.rows[profile->totals.rows[right->total].context];
    int order = COMPARE(a->event, b->event);
    order = order ? order : COMPARE(profile->threads.rows[a->thread].tid, profile->threads.rows[b->thread].tid);
    return order ? order : COMPARE(a->cpu, b->cpu);
}

HOT_INLINE bool is_sample_earlier(const void *cursor, const void *left, const void *right)
{
    const struct stored_sample *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    int order = compare_contexts(&((const struct sample_cursor *)cursor)->side->loaded_profile->profile, a, b);
    return order ? order < 0 : a->period < b->period;
}

static const struct stored_sample *get_next_sample(const struct open_chunk *chunk)
{
    return &chunk->samples.items[chunk->next_index];
}

static bool is_chunk_earlier(struct sample_cursor *cursor, size_t a, size_t b)
{
    return is_sample_earlier(cursor, get_next_sample(&cursor->heap.items[a]), get_next_sample(&cursor->heap.items[b]));
}

static void swap_chunks(struct sample_cursor *cursor, size_t a, size_t b)
{
    struct open_chunk swapped_chunk = cursor->heap.items[a];
    cursor->heap.items[a] = cursor->heap.items[b];
    cursor->heap.items[b] = swapped_chunk;
}

static void sift_down_root(struct sample_cursor *cursor)
{
    for (size_t parent = 0, child = 1; child < cursor->heap.count; parent = child, child = 2 * child + 1) {
        if (child + 1 < cursor->heap.count && is_chunk_earlier(cursor, child + 1, child))
            child++;
        if (!is_chunk_earlier(cursor, child, parent))
            break;
        swap_chunks(cursor, child, parent);
    }
}

[[nodiscard]] static struct error *read_next_chunk(struct sample_cursor *cursor)
{
    SCOPED(array) stored_samples samples = {};
    TRY(subset_read_chunk(cursor->side, &cursor->reader, &cursor->reader.chunks.items[cursor->next_chunk++], &samples));
    if (!samples.count)
        return nullptr;
    if (cursor->order == CURSOR_BY_TIME)
        ARRAY_SORT_RUNS(&samples, is_sample_earlier, cursor);
    ARRAY_PUSH(&cursor->heap, (struct open_chunk){samples, 0});
    samples.items = nullptr;
    for (size_t index = cursor->heap.count - 1; index && is_chunk_earlier(cursor, index, (index - 1) / 2);
         index = (index - 1) / 2)
        swap_chunks(cursor, index, (index - 1) / 2);
    return nullptr;
}

static bool is_next_chunk_needed(const struct sample_cursor *cursor)
{
    if (cursor->next_chunk == cursor->reader.chunks.count)
        return false;
    if (!cursor->heap.count)
        return true;
    uint64_t first_ns = cursor->reader.chunks.items[cursor->next_chunk].chunk_ref.first_ns;
    return cursor->order == CURSOR_BY_TIME && first_ns <= get_next_sample(cursor->heap.items)->time_ns;
}

static bool pop_stored_sample(struct sample_cursor *cursor, struct stored_sample *sample)
{
    while (!cursor->error && is_next_chunk_needed(cursor))
        cursor->error = read_next_chunk(cursor);
    if (cursor->error || !cursor->heap.count)
        return false;
    struct open_chunk *root_chunk = cursor->heap.items;
    *sample = root_chunk->samples.items[root_chunk->next_index++];
    if (root_chunk->next_index == root_chunk->samples.count) {
        free(root_chunk->samples.items);
        *root_chunk = cursor->heap.items[--cursor->heap.count];
    }
    sift_down_root(cursor);
    return true;
}

// Returns false if the sample is not in the subset.
HOT_INLINE bool select_sample(const struct sample_cursor *cursor, struct stored_sample stored_sample,
                              struct selected_sample *sample)
{
    uint32_t sample_group = cursor->has_attribute_keys
                                ? ID_FIND(&cursor->side->sample_groups,
                                          &(struct sample_group){stored_sample.total, stored_sample.attribute_key, {}})
                                : stored_sample.total;
    *sample = (struct selected_sample){stored_sample.time_ns, stored_sample.period, sample_group};
    return sample_group != NO_ID &&
           (!cursor->is_filtered || cursor->side->sample_groups.rows[sample_group].sample_sum.sample_count);
}

bool sample_cursor_read_sample(struct sample_cursor *cursor, struct selected_sample *sample)
{
    struct stored_sample stored_sample;
    while (pop_stored_sample(cursor, &stored_sample))
        if (select_sample(cursor, stored_sample, sample))
            return true;
    return false;
}

size_t sample_cursor_read_batch(struct sample_cursor *cursor, struct selected_sample *samples, size_t capacity)
{
    if (!sample_cursor_read_sample(cursor, samples))
        return 0;
    size_t count = 1;
    if (cursor->order == CURSOR_BY_TIME || !cursor->heap.count)
        return count;
    // Under CURSOR_AS_STORED, one chunk is open at a time. Its last sample is left for the next call, which closes it.
    struct open_chunk *chunk = cursor->heap.items;
    size_t end = MIN(chunk->next_index + capacity, chunk->samples.count) - 1;
    for (size_t i = chunk->next_index; i < end; i++)
        count += select_sample(cursor, chunk->samples.items[i], &samples[count]);
    chunk->next_index = end;
    return count;
}

static int compare_start_times(const void *left, const void *right)
{
    const struct listed_chunk *a = left, *b = right;
    return COMPARE(a->chunk_ref.first_ns, b->chunk_ref.first_ns);
}

struct error *sample_cursor_open(const struct subset *subset, enum diff_side side, enum cursor_order order,
                                 struct sample_cursor **out)
{
    SCOPED(sample_cursor) struct sample_cursor *cursor = NEW(struct sample_cursor);
    cursor->side = &subset->sides[side];
    cursor->order = order;
    cursor->has_attribute_keys = subset->has_attribute_keys;
    cursor->is_filtered = subset->is_filtered;
    TRY(chunk_reader_open(&cursor->reader, cursor->side->loaded_profile, subset->span));
    chunk_reader_filter_chunks(&cursor->reader, cursor->side->is_selected);
    if (order == CURSOR_BY_TIME)
        ARRAY_SORT(&cursor->reader.chunks, compare_start_times);
    *out = TAKE(cursor);
    return nullptr;
}

struct error *sample_cursor_take_error(struct sample_cursor *cursor)
{
    return TAKE(cursor->error);
}

void sample_cursor_destroy(struct sample_cursor *cursor)
{
    if (!cursor)
        return;
    ARRAY_EACH(chunk, &cursor->heap)
        free(chunk->samples.items);
    free(cursor->heap.items);
    chunk_reader_release(&cursor->reader);
    error_destroy(cursor->error);
    free(cursor);
}
