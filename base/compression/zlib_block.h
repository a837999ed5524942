// zlib's formats for a buffer that is entirely in memory, through libdeflate, which is faster than zlib.
#pragma once

#include "base/memory.h"

// Whether `compressed` is a zlib stream of exactly `size` bytes, which are then in `output`.
bool zlib_block_inflate(const void *compressed, size_t compressed_size, void *output, size_t size);
uint32_t zlib_block_compute_crc32(const void *bytes, size_t size);
