// Individual samples, stored as compressed columns. A sample names its row of totals through a dictionary, so that a
// merge rewrites only the dictionaries and copies the chunks as they are.
#pragma once

#include "schema/store/columns.h"

constexpr int CHUNK_CAPACITY = 1 << 16;
constexpr int DICTIONARIES_PER_INPUT_LIMIT = 64;

// Results store these numbers. Each chunk has its own, so that one of any version can be copied.
enum chunk_encoding { ENCODING_PLAIN = 1, ENCODING_WITH_COLUMNS = 2 };

struct timed_sample {
    uint64_t time, period;
    uint32_t key; // A position in the chunk's dictionary.
};

// A chunk's samples in memory. A zeroed one is empty.
struct sample_batch {
    ARRAY(struct timed_sample) samples;
    struct column_writer columns;          // To be encoded.
    struct stored_columns decoded_columns; // They last until the codec's next use.
};

void sample_batch_release(struct sample_batch *batch);

struct chunk {
    uint32_t dictionary, encoding;
    uint64_t first_time, last_time; // No sample lies outside them.
    const void *bytes;
    size_t size;
};

// Holds buffers for reuse. A zeroed one is ready.
struct chunk_codec {
    struct strbuf uncompressed, compressed;
    void *compressor;
};

// Empties the batch's columns. The chunk's bytes last until the codec's next use.
struct chunk chunk_encode(struct chunk_codec *codec, uint32_t dictionary, struct sample_batch *batch);
// False if the bytes are no chunk.
bool chunk_decode(struct chunk_codec *codec, const struct chunk *chunk, struct sample_batch *batch);
// Leaves the bytes in codec->packed.
void dictionary_encode(struct chunk_codec *codec, const id_list *totals);
// False also if an id is not below `total_count`.
bool dictionary_decode(struct chunk_codec *codec, const void *bytes, size_t size, uint32_t total_count,
                       id_list *totals);
void chunk_codec_release(struct chunk_codec *codec);
