#include "formats/vtune/trace/blocks.h"

#include "base/compression/decompress.h"
#include "formats/vtune/trace/record.h"

constexpr int MAGIC_SIZE = 8;
constexpr int BLOCK_MASK = TRACE_IS_RECORD | TRACE_HAS_LONG_PAYLOAD;
constexpr int LENGTH_OFFSET = 4;
constexpr int TYPE_OFFSET = 8;
constexpr int HEADER_SIZE = 10;
// The collector's blocks hold at most 1 MiB.
constexpr int COMPRESSED_SIZE_LIMIT = 4 << 20;
constexpr int DECOMPRESSED_SIZE_LIMIT = 16 << 20;
constexpr int MIN_WINDOW_SIZE = 256 << 10;
constexpr int ZERO_RUN_SIZE = 16;
// Each gap may require decompressing a block, so without a limit some inputs would take quadratic time.
constexpr int GAP_LIMIT = 4096;

bool trace_skip_magic(struct cursor *bytes)
{
    return cursor_get_remaining(bytes) >= MAGIC_SIZE &&
           memcmp(bytes->next, "\0\0\0\x08\xfa\xde\xde\xad", MAGIC_SIZE) == 0 && cursor_skip(bytes, MAGIC_SIZE);
}

// Returns `size` bytes at `offset`, clipped to the file size. Valid until the next call.
static struct cursor load_window(struct trace_blocks *blocks, uint64_t offset, uint64_t size)
{
    size = MIN(size, blocks->raw_file->size - offset);
    if (offset < blocks->window_offset || offset + size > blocks->window_offset + blocks->window.length) {
        raw_file_load_range(blocks->raw_file, offset, MAX(2 * size, MIN_WINDOW_SIZE), &blocks->window);
        blocks->window_offset = offset;
    }
    return trace_make_cursor(strbuf_get_string(&blocks->window) + (offset - blocks->window_offset), size);
}

static enum compression get_block_compression(struct cursor header)
{
    if (cursor_read_u32_at(header, 0) != BLOCK_MASK)
        return COMPRESSION_NONE;
    uint16_t type = cursor_read_u16_at(header, TYPE_OFFSET);
    if (type == TRACE_ZLIB_BLOCK)
        return COMPRESSION_ZLIB;
    return type == TRACE_ZSTD_BLOCK ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

static bool is_resync_point(const struct trace_blocks *blocks, struct cursor bytes)
{
    struct trace_record record;
    if (get_block_compression(bytes))
        return true;
    if (blocks->is_compressed || trace_record_parse(&bytes, &record) != TRACE_PARSED ||
        !trace_record_is_sample(&record) || !(record.mask & TRACE_HAS_CPU_TIME))
        return false;
    enum trace_parse_status next_status = trace_record_parse(&bytes, &record);
    return next_status == TRACE_PARSED || next_status == TRACE_INCOMPLETE;
}

// Returns the first offset at or after `offset` at which parsing can resume, or the file size.
static uint64_t find_resync_point(struct trace_blocks *blocks, uint64_t offset)
{
    constexpr int LOOKAHEAD_SIZE = 64;
    for (; offset < blocks->raw_file->size; offset++)
        if (is_resync_point(blocks, load_window(blocks, offset, LOOKAHEAD_SIZE)))
            return offset;
    return blocks->raw_file->size;
}

void trace_blocks_record_gap(struct trace_blocks *blocks, uint64_t offset)
{
    if (!blocks->corruption.gap_count++)
        blocks->corruption.first_gap_offset = offset;
    if (blocks->corruption.gap_count >= GAP_LIMIT)
        blocks->offset = blocks->raw_file->size;
}

static size_t find_zero_run_offset(struct cursor bytes)
{
    static const uint8_t zero_run[ZERO_RUN_SIZE];
    const uint8_t *match = memmem(bytes.next, cursor_get_remaining(&bytes), zero_run, sizeof zero_run);
    return match ? (size_t)(match - bytes.next) : cursor_get_remaining(&bytes);
}

static enum decompress_status decompress_block(struct trace_blocks *blocks, enum compression kind,
                                               struct cursor compressed_data, struct strbuf *records)
{
    size_t initial_length = records->length;
    struct bounded_strbuf output = {records,
                                    initial_length + MIN(blocks->remaining_expansion_size, DECOMPRESSED_SIZE_LIMIT)};
    SCOPED(decompressor) struct decompressor *decompressor = decompressor_create(kind, bounded_strbuf_consume, &output);
    enum decompress_status status =
        decompressor_feed(decompressor, compressed_data.next, cursor_get_remaining(&compressed_data));
    blocks->remaining_expansion_size -= records->length - initial_length;
    return status;
}

// A decompressor produces wrong output from a zero-filled range before it fails, so it gets only the preceding bytes.
static void recover_block_prefix(struct trace_blocks *blocks, enum compression kind, uint64_t declared_end,
                                 struct strbuf *records)
{
    uint64_t start = blocks->offset, data_offset = start + HEADER_SIZE;
    blocks->offset = find_resync_point(blocks, data_offset);
    struct cursor compressed_data =
        load_window(blocks, data_offset, MIN(blocks->offset - data_offset, COMPRESSED_SIZE_LIMIT));
    size_t intact_size = find_zero_run_offset(compressed_data);
    enum decompress_status status =
        decompress_block(blocks, kind, cursor_read_slice(&compressed_data, intact_size), records);
    // Unless it stopped at a zero run or at end of file, the decompressor may have read bytes of another block.
    blocks->corruption.may_be_corrupt |= status == DECOMPRESS_DAMAGED || (!cursor_get_remaining(&compressed_data) &&
                                                                          blocks->offset < blocks->raw_file->size);
    if (status == DECOMPRESS_MORE && declared_end > blocks->raw_file->size &&
        data_offset + intact_size == blocks->raw_file->size)
        blocks->corruption.is_truncated = true;
    else
        trace_blocks_record_gap(blocks, status == DECOMPRESS_MORE ? data_offset + intact_size : start);
}

// Records have timestamps, so the collector never writes two equal blocks.
static bool is_duplicate_block(struct trace_blocks *blocks, struct cursor compressed_data)
{
    struct hash128 hash = hash128_compute(compressed_data.next, cursor_get_remaining(&compressed_data));
    uint32_t block_count = blocks->block_hashes.count;
    return ID_INTERN(&blocks->block_hashes, &hash) < block_count;
}

static enum trace_block_status read_block(struct trace_blocks *blocks, struct cursor header, struct strbuf *records)
{
    enum compression kind = get_block_compression(header);
    uint64_t data_offset = blocks->offset + HEADER_SIZE;
    uint64_t end = MAX(blocks->offset + LENGTH_OFFSET + cursor_read_u32_at(header, LENGTH_OFFSET), data_offset);
    size_t initial_length = records->length;
    blocks->is_compressed = true;
    struct cursor compressed_data = load_window(blocks, data_offset, MIN(end - data_offset, COMPRESSED_SIZE_LIMIT));
    enum decompress_status status = decompress_block(blocks, kind, compressed_data, records);
    if (status == DECOMPRESS_END && end <= blocks->raw_file->size && end - data_offset <= COMPRESSED_SIZE_LIMIT) {
        blocks->offset = end;
        if (is_duplicate_block(blocks, compressed_data)) {
            blocks->corruption.duplicate_block_count++;
            strbuf_resize(records, initial_length);
            return TRACE_BLOCK_VALID;
        }
        if (kind == COMPRESSION_ZLIB)
            return TRACE_BLOCK_VALID;
        // Very regular records also compress to zero runs, so only record validation can confirm corruption.
        return find_zero_run_offset(compressed_data) < cursor_get_remaining(&compressed_data) ? TRACE_BLOCK_SUSPECT
                                                                                              : TRACE_BLOCK_UNCHECKED;
    }
    if (status == DECOMPRESS_STOPPED || status == DECOMPRESS_TOO_LARGE) {
        blocks->corruption.is_too_large = true;
        blocks->offset = blocks->raw_file->size;
        return TRACE_BLOCK_INCOMPLETE;
    }
    strbuf_resize(records, initial_length);
    recover_block_prefix(blocks, kind, end, records);
    return TRACE_BLOCK_INCOMPLETE;
}

// A block with a corrupt or unknown type parses as a record, and must not be skipped as one.
static enum trace_parse_status parse_uncompressed_record(struct cursor *bytes, struct trace_record *record)
{
    struct cursor remaining_bytes = *bytes;
    enum trace_parse_status parse_status = trace_record_parse(&remaining_bytes, record);
    int32_t type = record->payload_type;
    bool is_description = type == TRACE_RATES || type == TRACE_COLLECTOR || type == TRACE_HOST ||
                          type == TRACE_CPU_IDS || type == TRACE_CLOCK_READINGS;
    if (parse_status == TRACE_PARSED && record->mask == BLOCK_MASK && !is_description)
        return TRACE_INVALID_RECORD;
    *bytes = remaining_bytes;
    return parse_status;
}

static enum trace_block_status read_uncompressed_records(struct trace_blocks *blocks, struct strbuf *records)
{
    uint64_t start = blocks->offset;
    struct cursor window = load_window(blocks, start, COMPRESSED_SIZE_LIMIT), remaining_bytes = window;
    struct trace_record record = {};
    enum trace_parse_status parse_status = TRACE_PARSED;
    while (parse_status == TRACE_PARSED && !get_block_compression(remaining_bytes))
        parse_status = parse_uncompressed_record(&remaining_bytes, &record);
    size_t size = cursor_get_remaining(&window) - cursor_get_remaining(&remaining_bytes);
    strbuf_append_bytes(records, window.next, size);
    blocks->offset += size;
    if (size)
        return blocks->corruption.gap_count ? TRACE_BLOCK_SUSPECT : TRACE_BLOCK_VALID;
    // In a compressed file, an unknown field is far more likely to be corruption than a format extension.
    if (parse_status == TRACE_UNKNOWN_FIELD && !blocks->is_compressed && start && !blocks->corruption.gap_count) {
        blocks->corruption.unknown_mask = record.mask;
        blocks->offset = blocks->raw_file->size;
        return TRACE_BLOCK_INCOMPLETE;
    }
    blocks->offset = find_resync_point(blocks, start + 1);
    if (parse_status == TRACE_INCOMPLETE && blocks->offset == blocks->raw_file->size)
        blocks->corruption.is_truncated = true;
    else
        trace_blocks_record_gap(blocks, start);
    return TRACE_BLOCK_INCOMPLETE;
}

enum trace_block_status trace_blocks_read_next(struct trace_blocks *blocks, struct strbuf *records)
{
    blocks->corruption.is_truncated |= !blocks->raw_file->size;
    while (blocks->offset < blocks->raw_file->size) {
        struct cursor header = load_window(blocks, blocks->offset, HEADER_SIZE);
        if (!trace_skip_magic(&header))
            return get_block_compression(header) ? read_block(blocks, header, records)
                                                 : read_uncompressed_records(blocks, records);
        blocks->offset += MAGIC_SIZE;
    }
    return TRACE_BLOCK_EOF;
}

void trace_blocks_release(struct trace_blocks *blocks)
{
    strbuf_release(&blocks->window);
    id_table_cleanup(&blocks->block_hashes);
}
