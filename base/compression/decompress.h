// Streams of gzip, xz and zstd, decoded so that a stream which is truncated or corrupt still yields its valid prefix.
// libarchive's filters are not used for this: on truncation they drop the last 64 KiB that they decoded.
#pragma once

#include "base/memory.h"

// A zlib stream has no magic number, so it is only for callers that know they have one.
enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_XZ, COMPRESSION_ZSTD, COMPRESSION_ZLIB };

// The output may be EXPANSION_ALLOWANCE bytes plus EXPANSION_RATIO_LIMIT times the input size. Stack dumps, the most
// repetitive data in a recording, compress by a factor of a few hundred.
constexpr int EXPANSION_ALLOWANCE = 256 << 20;
constexpr int EXPANSION_RATIO_LIMIT = 2000;

enum decompress_status {
    DECOMPRESS_MORE,      // All input was used, and the stream goes on.
    DECOMPRESS_END,       // All input was used, and the stream may end here.
    DECOMPRESS_DAMAGED,   // These three are final.
    DECOMPRESS_TOO_LARGE, // Expands more than any real recording does.
    DECOMPRESS_STOPPED,   // The consumer returned false.
};

typedef bool decompress_consumer(void *context, const uint8_t *bytes, size_t size);

enum compression detect_compression(const void *start, size_t size);
struct decompressor *decompressor_create(enum compression kind, decompress_consumer *consume, void *context);
enum decompress_status decompressor_feed(struct decompressor *decompressor, const void *bytes, size_t size);
void decompressor_destroy(struct decompressor *decompressor);
DEFINE_SCOPED(decompressor)

// A consumer that appends to a strbuf until it holds `limit` bytes.
struct bounded_strbuf {
    struct strbuf *buffer;
    size_t limit;
};
bool bounded_strbuf_consume(void *bounded_strbuf, const uint8_t *bytes, size_t size);
// Decodes a whole buffer into `output`.
enum decompress_status decompress_buffer(const void *bytes, size_t size, struct bounded_strbuf output);
