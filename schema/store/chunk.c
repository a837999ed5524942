#include "schema/store/chunk.h"

#include <zstd.h>

constexpr int FIXED_COLUMNS = 3;
constexpr int COMPRESSION_LEVEL = 1;
constexpr int MIN_MATCH_LENGTH = 7;
constexpr int MATCH_TABLE_BITS = 10;

static size_t get_uncompressed_size_limit(size_t number_count, size_t other_bytes)
{
    return (number_count + 3) * VARINT_SIZE_LIMIT + other_bytes;
}

static uint8_t *begin_uncompressed(struct chunk_codec *codec, size_t count, size_t size_limit)
{
    strbuf_resize(&codec->uncompressed, 0);
    return varint_write((uint8_t *)strbuf_reserve(&codec->uncompressed, size_limit), count);
}

static void compress_buffer(struct chunk_codec *codec, const uint8_t *end)
{
    size_t size = (size_t)(end - (uint8_t *)codec->uncompressed.bytes), bound = ZSTD_compressBound(size);
    if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx()))
        exit_out_of_memory();
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_checksumFlag, 1);
    // Times and keys hardly repeat, so a short search for long matches finds nearly all that there is.
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_minMatch, MIN_MATCH_LENGTH);
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_hashLog, MATCH_TABLE_BITS);
    strbuf_resize(&codec->compressed, 0);
    size = ZSTD_compress2(codec->compressor, strbuf_reserve(&codec->compressed, bound), bound,
                          codec->uncompressed.bytes, size);
    if (ZSTD_isError(size))
        exit_out_of_memory(); // The buffer has ZSTD_compressBound bytes, so only allocation can fail.
    strbuf_resize(&codec->compressed, size);
}

// Returns the row count and a cursor on the columns, which has overrun if the bytes are bad.
static size_t decompress_columns(struct chunk_codec *codec, const void *bytes, size_t size, size_t row_limit,
                                 size_t size_limit, struct cursor *uncompressed)
{
    unsigned long long uncompressed_size = size ? ZSTD_getFrameContentSize(bytes, size) : ZSTD_CONTENTSIZE_ERROR;
    strbuf_resize(&codec->uncompressed, 0);
    if (uncompressed_size > size_limit || ZSTD_decompress(strbuf_reserve(&codec->uncompressed, uncompressed_size),
                                                          uncompressed_size, bytes, size) != uncompressed_size)
        uncompressed_size = 0;
    *uncompressed = cursor_create(codec->uncompressed.bytes, uncompressed_size, false);
    uint64_t count = cursor_read_varint(uncompressed);
    uncompressed->overrun |= count > row_limit;
    return uncompressed->overrun ? 0 : count;
}

struct chunk chunk_encode(struct chunk_codec *codec, uint32_t dictionary, struct sample_batch *batch)
{
    struct chunk chunk = {.dictionary = dictionary,
                          .encoding = batch->columns.size ? ENCODING_WITH_COLUMNS : ENCODING_PLAIN,
                          .first_time = UINT64_MAX};
    uint8_t *out =
        begin_uncompressed(codec, batch->samples.count,
                           get_uncompressed_size_limit(batch->samples.count * FIXED_COLUMNS, batch->columns.size));
    const struct timed_sample *first_sample = batch->samples.items, *end = first_sample + batch->samples.count;
    uint64_t time = 0, period = 0;
    for (const struct timed_sample *sample = first_sample; sample < end; sample++) {
        out = varint_write_delta(out, sample->time, &time);
        chunk.first_time = MIN(chunk.first_time, time);
        chunk.last_time = MAX(chunk.last_time, time);
    }
    for (const struct timed_sample *sample = first_sample; sample < end; sample++)
        out = varint_write_u32(out, sample->key);
    for (const struct timed_sample *sample = first_sample; sample < end; sample++)
        out = varint_write_delta(out, sample->period, &period);
    compress_buffer(codec, batch->columns.size ? column_writer_finish(&batch->columns, out) : out);
    chunk.bytes = codec->compressed.bytes;
    chunk.size = codec->compressed.length;
    return chunk;
}

// The cursor goes in and out by value, which lets it stay in registers.
static struct cursor read_fixed_columns(struct cursor uncompressed, struct timed_sample *samples, size_t count)
{
    uint64_t time = 0, period = 0;
    for (size_t i = 0; i < count; i++)
        samples[i].time = varint_read_delta(&uncompressed, &time);
    for (size_t i = 0; i < count; i++)
        samples[i].key = (uint32_t)cursor_read_varint(&uncompressed);
    for (size_t i = 0; i < count; i++)
        samples[i].period = varint_read_delta(&uncompressed, &period);
    return uncompressed;
}

bool chunk_decode(struct chunk_codec *codec, const struct chunk *chunk, struct sample_batch *batch)
{
    struct cursor uncompressed;
    size_t size_limit = get_uncompressed_size_limit((size_t)CHUNK_CAPACITY * FIXED_COLUMNS, COLUMNS_SIZE_LIMIT);
    batch->decoded_columns.list.count = batch->decoded_columns.texts.count = 0;
    batch->samples.count =
        decompress_columns(codec, chunk->bytes, chunk->size, CHUNK_CAPACITY, size_limit, &uncompressed);
    ARRAY_RESERVE(&batch->samples, batch->samples.count);
    uncompressed = read_fixed_columns(uncompressed, batch->samples.items, batch->samples.count);
    if (chunk->encoding == ENCODING_WITH_COLUMNS)
        stored_columns_read(&batch->decoded_columns, &uncompressed);
    else if (chunk->encoding != ENCODING_PLAIN)
        return false;
    return !uncompressed.overrun && !cursor_get_remaining(&uncompressed);
}

void sample_batch_release(struct sample_batch *batch)
{
    array_cleanup(&batch->samples);
    column_writer_release(&batch->columns);
    stored_columns_release(&batch->decoded_columns);
}

void dictionary_encode(struct chunk_codec *codec, const id_list *totals)
{
    uint8_t *out = begin_uncompressed(codec, totals->count, get_uncompressed_size_limit(totals->count, 0));
    uint64_t previous_id = 0;
    ARRAY_EACH(total, totals)
        out = varint_write_delta(out, *total, &previous_id);
    compress_buffer(codec, out);
}

bool dictionary_decode(struct chunk_codec *codec, const void *bytes, size_t size, uint32_t total_count, id_list *totals)
{
    struct cursor uncompressed;
    totals->count =
        decompress_columns(codec, bytes, size, total_count, get_uncompressed_size_limit(total_count, 0), &uncompressed);
    ARRAY_RESERVE(totals, totals->count);
    uint64_t previous_id = 0;
    ARRAY_EACH(total, totals) {
        *total = (uint32_t)varint_read_delta(&uncompressed, &previous_id);
        uncompressed.overrun |= previous_id >= total_count;
    }
    return !uncompressed.overrun && !cursor_get_remaining(&uncompressed);
}

void chunk_codec_release(struct chunk_codec *codec)
{
    strbuf_release(&codec->uncompressed);
    strbuf_release(&codec->compressed);
    ZSTD_freeCCtx(TAKE(codec->compressor));
}
