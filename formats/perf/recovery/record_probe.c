// Locates records without a layout, by their headers alone: a sequence of plausible headers, each at the offset that
// the previous size gives. That is too unreliable for counting samples, but sufficient for inferring a layout.
#include "base/compression/decompress.h"
#include "formats/perf/perf.h"
#include "formats/perf/reader.h"

constexpr int MIN_SEQUENCE_LENGTH = 5;
constexpr int WINDOW_SIZE = 4 << 20;
constexpr int PROBE_SAMPLE_LIMIT = 1000;
constexpr int PROBE_SIDEBAND_LIMIT = 200;

static size_t get_plausible_record_size(struct cursor bytes, struct perf_record *record)
{
    size_t size = perf_record_peek_corrected(bytes, record);
    if (size < RECORD_HEADER_SIZE || !record->type || (record->misc & MISC_UNUSED_MASK))
        return 0;
    if (record->type == RECORD_SAMPLE)
        return size >= 24 && size % 8 == 0 && (record->misc & MISC_MODE_MASK) ? size : 0;
    if (record->type < RECORD_KERNEL_END)
        return size >= 16 && size % 8 == 0 ? size : 0;
    return record->type >= RECORD_ATTR && record->type < RECORD_PERF_END ? size : 0;
}

// Tables of small integers in other files form such sequences too, so one record must have a common type.
static bool is_record_sequence_start(struct cursor bytes, bool is_file_start)
{
    bool has_common_record = false;
    struct perf_record record;
    for (int length = 0; length < MIN_SEQUENCE_LENGTH; length++) {
        size_t size = get_plausible_record_size(bytes, &record);
        if (!size)
            return has_common_record && is_file_start && cursor_get_remaining(&bytes) < RECORD_HEADER_SIZE;
        struct cursor payload = perf_record_get_compressed_payload(&record);
        if (detect_compression(payload.next, cursor_get_remaining(&payload)) == COMPRESSION_ZSTD)
            return true;
        if (!cursor_skip(&bytes, size))
            return has_common_record && is_file_start;
        has_common_record |= record.type == RECORD_SAMPLE || record.type == RECORD_MMAP2 ||
                             record.type == RECORD_COMM || (record.type == RECORD_MMAP && size > 48) ||
                             record.type == RECORD_FINISHED_ROUND;
    }
    return has_common_record;
}

bool perf_has_headerless_records(const struct strbuf *file_prefix)
{
    bool is_file_start = true;
    for (struct cursor bytes = cursor_create(file_prefix->bytes, file_prefix->length, false);
         cursor_get_remaining(&bytes);) {
        uint32_t type = cursor_read_u32_at(bytes, 0);
        if (type && type < RECORD_PERF_END && is_record_sequence_start(bytes, is_file_start))
            return true;
        is_file_start &= !cursor_read_u8(&bytes);
    }
    return false;
}

static void add_probed_record(struct perf_record_probe *probe, struct perf_record record)
{
    bool is_sample = record.type == RECORD_SAMPLE;
    bool has_sample_id = record.type == RECORD_FORK || record.type == RECORD_EXIT || record.type == RECORD_COMM ||
                         record.type == RECORD_MMAP2 || record.type == RECORD_MMAP;
    if (is_sample ? probe->samples.count >= PROBE_SAMPLE_LIMIT
                  : !has_sample_id || probe->sideband_records.count >= PROBE_SIDEBAND_LIMIT)
        return;
    size_t size = cursor_get_remaining(&record.body);
    record.body = cursor_create(arena_copy(&probe->arena, record.body.next, size), size, record.body.is_swapped);
    if (is_sample)
        ARRAY_PUSH(&probe->samples, record);
    else
        ARRAY_PUSH(&probe->sideband_records, record);
}

static void probe_bytes(struct perf_record_probe *probe, struct cursor bytes, bool is_file_start,
                        struct decompressor *stream)
{
    while (cursor_get_remaining(&bytes) >= RECORD_HEADER_SIZE) {
        if (cursor_read_u32_at(bytes, 0) - 1 >= RECORD_PERF_END || !is_record_sequence_start(bytes, is_file_start)) {
            is_file_start &= !cursor_read_u8(&bytes);
            continue;
        }
        struct perf_record record;
        for (size_t size; (size = get_plausible_record_size(bytes, &record));) {
            struct cursor payload = perf_record_get_compressed_payload(&record);
            if (stream)
                decompressor_feed(stream, payload.next, cursor_get_remaining(&payload));
            if (cursor_skip(&bytes, size))
                add_probed_record(probe, record);
        }
    }
}

static void probe_file(struct perf_record_probe *probe, struct raw_file *raw_file, bool is_byte_swapped)
{
    SCOPED_STRBUF(window);
    SCOPED_STRBUF(decompressed_data);
    struct bounded_strbuf output = {&decompressed_data, WINDOW_SIZE};
    SCOPED(decompressor)
    struct decompressor *stream = decompressor_create(COMPRESSION_ZSTD, bounded_strbuf_consume, &output);
    uint64_t offset = 0;
    do {
        raw_file_load_range(raw_file, offset, WINDOW_SIZE, &window);
        probe_bytes(probe, cursor_create(window.bytes, window.length, is_byte_swapped), !offset, stream);
        offset += WINDOW_SIZE;
    } while (offset < raw_file->size && probe->samples.count < PROBE_SAMPLE_LIMIT && !decompressed_data.length);
    probe_bytes(probe, cursor_create(decompressed_data.bytes, decompressed_data.length, is_byte_swapped), true,
                nullptr);
}

void perf_record_probe_collect(struct perf_reader *reader, struct perf_record_probe *probe)
{
    for (int byte_order_attempt = 0; byte_order_attempt < 2 && !probe->samples.count && !probe->sideband_records.count;
         byte_order_attempt++) {
        ARRAY_EACH(raw_file, &reader->raw_files)
            probe_file(probe, *raw_file, reader->layout.is_byte_swapped);
        if (!probe->samples.count && !probe->sideband_records.count)
            reader->layout.is_byte_swapped = !reader->layout.is_byte_swapped;
    }
}

void perf_record_probe_release(struct perf_record_probe *probe)
{
    free(probe->samples.items);
    free(probe->sideband_records.items);
    arena_release(&probe->arena);
}
