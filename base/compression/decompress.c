#include "base/compression/decompress.h"

#include "base/strbuf.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

constexpr int OUTPUT_SIZE = 256 << 10;
constexpr int ZSTD_BLOCK_HEADER_SIZE = 3;
constexpr int XZ_MEMORY_LIMIT = 1 << 30;

struct decompressor {
    enum compression kind;
    enum decompress_status status;
    decompress_consumer *consume;
    void *context;
    uint64_t bytes_in, bytes_out;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DStream *zstd;
    size_t zstd_size_hint;
    uint8_t output[OUTPUT_SIZE];
};

struct step {
    size_t consumed_size, produced_size;
    enum decompress_status status;
};

enum compression detect_compression(const void *start, size_t size)
{
    if (size >= 3 && memcmp(start, "\x1f\x8b\x08", 3) == 0)
        return COMPRESSION_GZIP;
    if (size >= 6 && memcmp(start, "\xfd\x37zXZ\0", 6) == 0)
        return COMPRESSION_XZ;
    // pzstd starts with a skippable frame.
    if (size >= 4 && (memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0 || memcmp(start, "\x50\x2a\x4d\x18", 4) == 0))
        return COMPRESSION_ZSTD;
    return COMPRESSION_NONE;
}

struct decompressor *decompressor_create(enum compression kind, decompress_consumer *consume, void *context)
{
    struct decompressor *decompressor = NEW(struct decompressor);
    decompressor->kind = kind;
    decompressor->consume = consume;
    decompressor->context = context;
    if (kind == COMPRESSION_GZIP   ? inflateInit2(&decompressor->gzip, MAX_WBITS + 16) != Z_OK
        : kind == COMPRESSION_ZLIB ? inflateInit2(&decompressor->gzip, MAX_WBITS) != Z_OK
        : kind == COMPRESSION_XZ   ? lzma_stream_decoder(&decompressor->xz, XZ_MEMORY_LIMIT, 0) != LZMA_OK
                                   : !(decompressor->zstd = ZSTD_createDStream()))
        exit_out_of_memory();
    // By default, zstd refuses the windows that its own --long option writes.
    if (decompressor->zstd)
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
                               ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
    return decompressor;
}

static struct step decode_gzip_step(struct decompressor *decompressor, const uint8_t *bytes, size_t size)
{
    z_stream *stream = &decompressor->gzip;
    stream->next_in = bytes;
    stream->avail_in = (uInt)MIN(size, OUTPUT_SIZE);
    stream->next_out = decompressor->output;
    stream->avail_out = OUTPUT_SIZE;
    int code = inflate(stream, Z_NO_FLUSH);
    struct step step = {(size_t)(stream->next_in - bytes), OUTPUT_SIZE - stream->avail_out, DECOMPRESS_MORE};
    if (code != Z_OK && code != Z_BUF_ERROR)
        step.status = code == Z_STREAM_END && inflateReset(stream) == Z_OK ? DECOMPRESS_END : DECOMPRESS_DAMAGED;
    return step;
}

static struct step decode_xz_step(struct decompressor *decompressor, const uint8_t *bytes, size_t size)
{
    lzma_stream *stream = &decompressor->xz;
    stream->next_in = bytes;
    stream->avail_in = size;
    stream->next_out = decompressor->output;
    stream->avail_out = OUTPUT_SIZE;
    lzma_ret code = lzma_code(stream, LZMA_RUN);
    struct step step = {size - stream->avail_in, OUTPUT_SIZE - stream->avail_out, DECOMPRESS_MORE};
    if (code != LZMA_OK && code != LZMA_BUF_ERROR)
        step.status = code == LZMA_STREAM_END && lzma_stream_decoder(stream, XZ_MEMORY_LIMIT, 0) == LZMA_OK
                          ? DECOMPRESS_END
                          : DECOMPRESS_DAMAGED;
    return step;
}

// A failing call does not say how much it decoded, so each call gets one block at most. zstd asks for a block
// together with the header of the next.
static struct step decode_zstd_step(struct decompressor *decompressor, const uint8_t *bytes, size_t size)
{
    size_t input_size = decompressor->zstd_size_hint > ZSTD_BLOCK_HEADER_SIZE
                            ? decompressor->zstd_size_hint - ZSTD_BLOCK_HEADER_SIZE
                            : 1;
    ZSTD_inBuffer in = {bytes, MIN(size, input_size), 0};
    ZSTD_outBuffer out = {decompressor->output, OUTPUT_SIZE, 0};
    decompressor->zstd_size_hint = ZSTD_decompressStream(decompressor->zstd, &out, &in);
    if (ZSTD_isError(decompressor->zstd_size_hint))
        return (struct step){.status = DECOMPRESS_DAMAGED};
    return (struct step){in.pos, out.pos, decompressor->zstd_size_hint ? DECOMPRESS_MORE : DECOMPRESS_END};
}

// gzip and xz allow zeros after a stream, as tools that write whole blocks leave them.
static struct step decode_step(struct decompressor *decompressor, const uint8_t *bytes, size_t size)
{
    if (decompressor->kind == COMPRESSION_ZSTD)
        return decode_zstd_step(decompressor, bytes, size);
    if (decompressor->status == DECOMPRESS_END && !*bytes)
        return (struct step){.consumed_size = 1, .status = DECOMPRESS_END};
    return decompressor->kind == COMPRESSION_XZ ? decode_xz_step(decompressor, bytes, size)
                                                : decode_gzip_step(decompressor, bytes, size);
}

enum decompress_status decompressor_feed(struct decompressor *decompressor, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    for (bool is_full = false; decompressor->status <= DECOMPRESS_END && (size || is_full);) {
        struct step step = decode_step(decompressor, next, size);
        next += step.consumed_size;
        size -= step.consumed_size;
        decompressor->bytes_in += step.consumed_size;
        decompressor->bytes_out += step.produced_size;
        decompressor->status = step.status;
        is_full = step.produced_size == OUTPUT_SIZE && step.status == DECOMPRESS_MORE;
        if (decompressor->bytes_out > EXPANSION_ALLOWANCE + decompressor->bytes_in * EXPANSION_RATIO_LIMIT)
            decompressor->status = DECOMPRESS_TOO_LARGE;
        else if (step.produced_size &&
                 !decompressor->consume(decompressor->context, decompressor->output, step.produced_size))
            decompressor->status = DECOMPRESS_STOPPED;
    }
    return decompressor->status;
}

void decompressor_destroy(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    inflateEnd(&decompressor->gzip);
    lzma_end(&decompressor->xz);
    ZSTD_freeDStream(decompressor->zstd);
    free(decompressor);
}

bool bounded_strbuf_consume(void *bounded_strbuf, const uint8_t *bytes, size_t size)
{
    struct bounded_strbuf *output = bounded_strbuf;
    size_t remaining_size = output->limit - output->buffer->length;
    strbuf_append_bytes(output->buffer, bytes, MIN(size, remaining_size));
    return size <= remaining_size;
}

enum decompress_status decompress_buffer(const void *bytes, size_t size, struct bounded_strbuf output)
{
    SCOPED(decompressor)
    struct decompressor *decompressor =
        decompressor_create(detect_compression(bytes, size), bounded_strbuf_consume, &output);
    return decompressor_feed(decompressor, bytes, size);
}
