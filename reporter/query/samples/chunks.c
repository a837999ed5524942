#include "reporter/query/samples/chunks.h"

// A merged profile can have more parts than the limit on file descriptors, so only one part is open at a time.
[[nodiscard]] static struct error *get_part_result(struct chunk_reader *reader, size_t part, struct result **out)
{
    if (!reader->loaded_profile->result && (!reader->open_result || reader->open_part != part)) {
        result_destroy(TAKE(reader->open_result));
        TRY(loaded_profile_open_part(&reader->loaded_profile->parts.items[part], &reader->open_result));
        reader->open_part = part;
    }
    *out = reader->loaded_profile->result ? reader->loaded_profile->result : reader->open_result;
    return nullptr;
}

static uint8_t *list_states(const struct profile *profile)
{
    uint8_t *states = NEW_ARRAY(uint8_t, profile->totals.count);
    for (uint32_t id = 0; id < profile->totals.count; id++)
        states[id] = (uint8_t)event_get_state(
            &profile->events.rows[profile->contexts.rows[profile->totals.rows[id].context].event]);
    return states;
}

// Reads every chunk, so the reader's span must not be set yet.
[[nodiscard]] static struct error *find_summed_wait_intervals(struct chunk_reader *reader)
{
    SCOPED(memory) uint8_t *states = list_states(&reader->loaded_profile->profile);
    SCOPED(array) stored_samples samples = {};
    SCOPED(array) state_samples timed_samples = {};
    for (uint32_t index = 0; index < reader->chunks.count; index++) {
        TRY(chunk_reader_read(reader, &reader->chunks.items[index], &samples));
        ARRAY_EACH(sample, &samples)
            if (states[sample->total] == STATE_BLOCKED || states[sample->total] == STATE_UNKNOWN)
                ARRAY_PUSH(&timed_samples, (struct state_sample){sample->time_ns, sample->period, sample->total, index,
                                                                 sample->attribute_key});
    }
    reader->summed_wait_intervals = summed_waits_find_intervals(&reader->loaded_profile->profile, &timed_samples);
    ARRAY_EACH(interval, &reader->summed_wait_intervals) {
        struct listed_chunk *chunk = &reader->chunks.items[interval->chunk_index];
        if (!chunk->interval_count++)
            chunk->first_interval = (size_t)(interval - reader->summed_wait_intervals.items);
        chunk->chunk_ref.first_ns = MIN(chunk->chunk_ref.first_ns, interval->time_ns);
    }
    return nullptr;
}

[[nodiscard]] static struct error *restrict_to_span(struct chunk_reader *reader, struct time_span span)
{
    size_t retained_count = 0;
    if (profile_has_summed_waits(&reader->loaded_profile->profile))
        TRY(find_summed_wait_intervals(reader));
    reader->span = span;
    if (loaded_profile_count_inputs_with_states(reader->loaded_profile, ALL_STATES))
        reader->state_by_total = list_states(&reader->loaded_profile->profile);
    ARRAY_EACH(chunk, &reader->chunks)
        if (chunk->chunk_ref.last_ns >= span.from_ns && chunk->chunk_ref.first_ns < span.to_ns)
            reader->chunks.items[retained_count++] = *chunk;
    reader->chunks.count = retained_count;
    return nullptr;
}

struct error *chunk_reader_open(struct chunk_reader *reader, const struct loaded_profile *loaded_profile,
                                struct time_span span)
{
    *reader = (struct chunk_reader){.loaded_profile = loaded_profile, .span = ALL_TIME};
    for (size_t index = 0; index < loaded_profile->parts.count; index++) {
        const struct loaded_profile_part *part = &loaded_profile->parts.items[index];
        struct result *result = nullptr;
        TRY(get_part_result(reader, index, &result));
        ARRAY_PUSH(&reader->directories, (struct chunk_directory){});
        struct chunk_directory *directory = &ARRAY_LAST(&reader->directories);
        TRY(loaded_profile_list_chunks(loaded_profile, part, result, directory));
        ARRAY_EACH(chunk_ref, &directory->chunks)
            ARRAY_PUSH(&reader->chunks, (struct listed_chunk){*chunk_ref, index});
    }
    return time_span_is_all(span) ? nullptr : restrict_to_span(reader, span);
}

static bool has_selected_total(const id_list *totals, const bool *is_selected)
{
    ARRAY_EACH(total, totals)
        if (is_selected[*total])
            return true;
    return false;
}

void chunk_reader_filter_chunks(struct chunk_reader *reader, const bool *is_selected)
{
    struct dictionary_usage {
        uint32_t part, dictionary;
        bool is_needed;
    };
    SCOPED(id_table) ID_TABLE(struct dictionary_usage, is_needed) usages = {};
    size_t retained_count = 0;
    ARRAY_EACH(chunk, &reader->chunks) {
        uint32_t previous_count = usages.count;
        struct dictionary_usage *usage =
            ID_ROW(&usages, &(struct dictionary_usage){(uint32_t)chunk->part, chunk->chunk_ref.dictionary});
        if (usages.count > previous_count)
            usage->is_needed = has_selected_total(
                &reader->directories.items[usage->part].dictionaries.items[usage->dictionary].totals, is_selected);
        if (usage->is_needed)
            reader->chunks.items[retained_count++] = *chunk;
    }
    reader->chunks.count = retained_count;
}

// Returns false if the sample is entirely outside the span.
static bool clip_to_span(const struct chunk_reader *reader, struct stored_sample *sample)
{
    enum state_event state = reader->state_by_total ? reader->state_by_total[sample->total] : STATE_COUNT;
    if (state == STATE_COUNT)
        return sample->time_ns >= reader->span.from_ns && sample->time_ns < reader->span.to_ns;
    uint64_t end_ns = MIN(add_saturating(sample->time_ns, sample->period), reader->span.to_ns);
    sample->time_ns = MAX(sample->time_ns, reader->span.from_ns);
    sample->period = end_ns - sample->time_ns;
    return end_ns > sample->time_ns && state != STATE_BLOCKED_IN_SUM;
}

struct error *chunk_reader_read(struct chunk_reader *reader, const struct listed_chunk *chunk, stored_samples *samples)
{
    const struct sample_batch *batch = &reader->batch;
    struct result *result = nullptr;
    TRY(get_part_result(reader, chunk->part, &result));
    TRY(result_read_chunk(result, &reader->directories.items[chunk->part], &chunk->chunk_ref, &reader->batch));
    samples->count = 0;
    ARRAY_RESERVE(samples, batch->samples.count);
    for (uint32_t i = 0; i < batch->samples.count; i++) {
        const struct timed_sample *sample = &batch->samples.items[i];
        samples->items[samples->count] = (struct stored_sample){sample->time, sample->period, sample->key, i};
        samples->count += clip_to_span(reader, &samples->items[samples->count]);
    }
    for (size_t i = 0; i < chunk->interval_count; i++) {
        const struct state_sample *interval = &reader->summed_wait_intervals.items[chunk->first_interval + i];
        struct stored_sample sample = {interval->time_ns, interval->length_ns, interval->total, interval->position};
        if (clip_to_span(reader, &sample))
            ARRAY_PUSH(samples, sample);
    }
    return nullptr;
}

struct error *chunk_reader_read_values(struct chunk_reader *reader, const char *attribute, sample_values *values)
{
    ARRAY_RESERVE(values, reader->batch.samples.count);
    values->count = reader->batch.samples.count;
    return result_read_column(reader->loaded_profile->result ? reader->loaded_profile->result : reader->open_result,
                              &reader->batch, attribute, values->items);
}

void chunk_reader_release(struct chunk_reader *reader)
{
    ARRAY_EACH(directory, &reader->directories)
        chunk_directory_release(directory);
    array_cleanup(&reader->directories);
    array_cleanup(&reader->chunks);
    array_cleanup(&reader->summed_wait_intervals);
    free(TAKE(reader->state_by_total));
    result_destroy(TAKE(reader->open_result));
    sample_batch_release(&reader->batch);
}
