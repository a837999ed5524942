#include "base/compression/zlib_block.h"

#include <libdeflate.h>

bool zlib_block_inflate(const void *compressed, size_t compressed_size, void *output, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        exit_out_of_memory();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, compressed, compressed_size, output, size, nullptr);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}

uint32_t zlib_block_compute_crc32(const void *bytes, size_t size)
{
    return libdeflate_crc32(0, bytes, size);
}
