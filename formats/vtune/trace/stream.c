#include "formats/vtune/trace/stream.h"

#include "base/compression/decompress.h"

#include <inttypes.h>

constexpr int RECORD_SIZE_LIMIT = 16 << 20;
constexpr size_t COLLECTOR_BUFFER_SIZE = 1 << 20;

static uint64_t get_file_expansion_quota(const struct raw_file *raw_file)
{
    return raw_file->size * EXPANSION_RATIO_LIMIT;
}

void trace_file_set_expansion_limit(struct trace_file *file, const struct trace_expansion_budget *expansion_budget)
{
    if (file->raw_file)
        file->expansion_limit = get_file_expansion_quota(file->raw_file) + EXPANSION_ALLOWANCE -
                                MIN(expansion_budget->used_size, EXPANSION_ALLOWANCE);
}

static struct trace_source make_source(const struct trace_file *file)
{
    if (!file || !file->raw_file)
        return (struct trace_source){.is_at_eof = true};
    return (struct trace_source){
        .blocks = {.raw_file = file->raw_file, .remaining_expansion_size = file->expansion_limit},
        .expansion_limit = file->expansion_limit,
        .unread_bytes = trace_make_cursor(nullptr, 0)};
}

struct trace_stream trace_stream_open(const struct trace_file *file, const struct trace_file *aux)
{
    return (struct trace_stream){{make_source(file), make_source(aux)}};
}

static void skip_block_remainder(struct trace_source *source)
{
    if (!source->is_in_incomplete_block) {
        trace_blocks_record_gap(&source->blocks, source->block_offset);
        source->blocks.corruption.may_be_corrupt = true;
    }
    source->is_in_incomplete_block = true;
    cursor_skip(&source->unread_bytes, cursor_get_remaining(&source->unread_bytes));
}

// The collector writes a block when the next record does not fit its buffer, so a full block is never the last one.
static bool is_block_full(const struct trace_source *source)
{
    return source->blocks.is_compressed && source->block_size <= COLLECTOR_BUFFER_SIZE &&
           source->block_size + source->largest_record_size > COLLECTOR_BUFFER_SIZE;
}

// A record may continue in the next block, unless there is a gap between the blocks.
static void refill_buffer(struct trace_source *source)
{
    if (cursor_get_remaining(&source->unread_bytes) > RECORD_SIZE_LIMIT)
        skip_block_remainder(source);
    size_t retained_size = source->is_in_incomplete_block ? 0 : cursor_get_remaining(&source->unread_bytes);
    if (retained_size && source->unread_bytes.next != (const uint8_t *)source->buffer.bytes)
        memmove(source->buffer.bytes, source->unread_bytes.next, retained_size);
    strbuf_resize(&source->buffer, retained_size);
    source->follows_block_gap = source->is_in_incomplete_block;
    source->has_pending_gap |= source->is_in_incomplete_block;
    source->has_gap_since_sample |= source->is_in_incomplete_block;
    source->block_offset = source->blocks.offset;
    enum trace_block_status block_status = trace_blocks_read_next(&source->blocks, &source->buffer);
    source->unread_bytes = trace_make_cursor(source->buffer.bytes, source->buffer.length);
    source->is_in_incomplete_block = block_status == TRACE_BLOCK_INCOMPLETE;
    source->block_status = block_status;
    source->is_at_eof = block_status == TRACE_BLOCK_EOF;
    source->blocks.corruption.is_truncated |= source->is_at_eof && (retained_size || is_block_full(source));
    source->block_size = source->buffer.length - retained_size;
    source->violation_count = 0;
}

// Corrupt bytes can parse as a sample, but are seldom consistent with the previous sample.
static bool is_sample_consistent(const struct trace_record *previous, const struct trace_record *sample)
{
    constexpr uint64_t MAX_TICKS_BETWEEN_SAMPLES = UINT64_C(1) << 48;
    // Apart from the vsyscall page, user addresses have at most 57 bits.
    if (sample->ip >> 57 && sample->ip >> 32 != UINT32_MAX)
        return false;
    if (!previous->mask)
        return true;
    // Blocks may be out of order, and so may a thread's start marker, which has address 0.
    if (previous->block_offset != sample->block_offset || !previous->ip || !sample->ip)
        return sample->tid == previous->tid;
    return sample->tid == previous->tid && sample->ticks - previous->ticks < MAX_TICKS_BETWEEN_SAMPLES &&
           sample->cpu_time_100ns >= previous->cpu_time_100ns;
}

// One inconsistent sample in a block that otherwise looks intact is left to trace_thread_validate_samples.
static bool is_block_corrupt(struct trace_source *source)
{
    if (source->block_status == TRACE_BLOCK_VALID || is_sample_consistent(&source->last_sample, &source->next_record))
        return false;
    return source->block_status != TRACE_BLOCK_UNCHECKED || ++source->violation_count > 1;
}

static bool accept_record(struct trace_source *source)
{
    struct trace_record *record = &source->next_record;
    record->block_offset = source->block_offset;
    if (trace_record_is_sample(record)) {
        if (is_block_corrupt(source))
            return false;
        source->last_sample = *record;
        record->follows_lost_samples = source->has_gap_since_sample;
        source->has_gap_since_sample = false;
    }
    record->follows_gap = source->has_pending_gap;
    source->has_pending_gap = false;
    source->ticks = MAX(source->ticks, record->ticks);
    return true;
}

// The record's size is unknown, so parsing resumes at the next block.
static void skip_unknown_record(struct trace_source *source)
{
    struct trace_corruption *corruption = &source->blocks.corruption;
    corruption->unknown_mask = corruption->unknown_mask ? corruption->unknown_mask : source->next_record.mask;
    corruption->may_be_corrupt |= source->block_status == TRACE_BLOCK_UNCHECKED;
    source->is_in_incomplete_block = true;
    skip_block_remainder(source);
}

static void advance_source(struct trace_source *source)
{
    while (!source->has_next && !source->is_at_eof) {
        if (trace_skip_magic(&source->unread_bytes))
            continue;
        const uint8_t *record_start = source->unread_bytes.next;
        enum trace_parse_status parse_status = trace_record_parse(&source->unread_bytes, &source->next_record);
        bool is_trusted =
            (source->block_status == TRACE_BLOCK_VALID || source->block_status == TRACE_BLOCK_UNCHECKED) &&
            !source->follows_block_gap;
        if (parse_status == TRACE_INCOMPLETE) {
            refill_buffer(source);
        } else if (parse_status == TRACE_UNKNOWN_FIELD && is_trusted) {
            skip_unknown_record(source);
        } else if (parse_status == TRACE_PARSED && accept_record(source)) {
            source->has_next = true;
            if (trace_record_is_sample(&source->next_record) || trace_record_is_stack(&source->next_record))
                source->largest_record_size =
                    MAX(source->largest_record_size, (size_t)(source->unread_bytes.next - record_start));
        } else {
            skip_block_remainder(source);
        }
    }
}

const struct trace_record *trace_stream_read_record(struct trace_stream *stream)
{
    struct trace_source *first = &stream->sources[0], *aux = &stream->sources[1];
    advance_source(first);
    advance_source(aux);
    struct trace_source *earliest_source =
        !aux->has_next || (first->has_next && first->ticks <= aux->ticks) ? first : aux;
    if (!earliest_source->has_next)
        return nullptr;
    earliest_source->has_next = false;
    return &earliest_source->next_record;
}

bool trace_stream_may_be_corrupt(const struct trace_stream *stream)
{
    return stream->sources[0].blocks.corruption.may_be_corrupt || stream->sources[1].blocks.corruption.may_be_corrupt;
}

static void add_corruption_diagnostics(const struct trace_corruption *corruption, const struct raw_file *raw_file,
                                       struct diagnostics *diagnostics)
{
    if (corruption->gap_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, raw_file->path, corruption->gap_count,
                        "The file is damaged in %" PRIu64 " place%s, from byte %" PRIu64
                        " on. Each costs the rest of a block of records%s",
                        corruption->gap_count, get_plural_suffix(corruption->gap_count), corruption->first_gap_offset,
                        corruption->may_be_corrupt ? ", and the last ones that were read of it may be wrong" : "");
    if (corruption->duplicate_block_count)
        diagnostics_add(diagnostics, DIAGNOSTIC_REPEATED_RANGE, raw_file->path, corruption->duplicate_block_count,
                        "The file repeats %" PRIu64 " block%s of records; each counts once",
                        corruption->duplicate_block_count, get_plural_suffix(corruption->duplicate_block_count));
    if (corruption->is_truncated)
        diagnostics_add(diagnostics, DIAGNOSTIC_TRUNCATED, raw_file->path, 1,
                        "The file is cut short after %" PRIu64 " bytes; what can be unpacked of it was read",
                        raw_file->size);
    if (corruption->unknown_mask)
        diagnostics_add(diagnostics, DIAGNOSTIC_TRACE_UNKNOWN_FIELD, raw_file->path, 1,
                        "A record has an unknown field (its mask is 0x%08" PRIx32
                        "), so the rest of its block cannot be read",
                        corruption->unknown_mask);
    if (corruption->is_too_large)
        diagnostics_add(diagnostics, DIAGNOSTIC_DAMAGED_RANGE, raw_file->path, 1,
                        "The file expands more than any trace does, so the rest of it was not read");
}

// Charges the file to `expansion_budget`. Returns true if it was read without loss.
static bool finish_source(const struct trace_source *source, struct trace_expansion_budget *expansion_budget)
{
    const struct trace_corruption *corruption = &source->blocks.corruption;
    uint64_t expanded_size = source->expansion_limit - source->blocks.remaining_expansion_size;
    expansion_budget->used_size +=
        expanded_size - MIN(expanded_size, get_file_expansion_quota(source->blocks.raw_file));
    return !corruption->gap_count && !corruption->is_truncated && !corruption->unknown_mask &&
           !corruption->is_too_large;
}

bool trace_stream_finish(struct trace_stream *stream, struct trace_expansion_budget *expansion_budget,
                         struct recording *recording)
{
    bool is_complete = true;
    for (size_t i = 0; i < COUNT_OF(stream->sources); i++) {
        const struct trace_source *source = &stream->sources[i];
        if (!source->blocks.raw_file)
            continue;
        is_complete &= finish_source(source, expansion_budget);
        add_corruption_diagnostics(&source->blocks.corruption, source->blocks.raw_file, &recording->diagnostics);
        raw_file_add_diagnostics(source->blocks.raw_file, recording);
    }
    return is_complete;
}

void trace_stream_finish_metadata(struct trace_stream *stream, struct trace_expansion_budget *expansion_budget,
                                  struct recording *recording)
{
    const struct trace_source *source = &stream->sources[0];
    // These files have many record types that are not used here, so an unknown field is not reported.
    if (source->blocks.raw_file && !finish_source(source, expansion_budget) && !source->blocks.corruption.unknown_mask)
        diagnostics_add(&recording->diagnostics, DIAGNOSTIC_METADATA_LOST, source->blocks.raw_file->path, 1,
                        "The file is cut or damaged, so a thread's name or the clock's exact rate may be missing");
}

void trace_stream_release(struct trace_stream *stream)
{
    for (size_t i = 0; i < COUNT_OF(stream->sources); i++) {
        trace_blocks_release(&stream->sources[i].blocks);
        strbuf_release(&stream->sources[i].buffer);
    }
}
