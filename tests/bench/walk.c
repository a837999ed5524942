// The benchmark's lower bound: counts the samples of a perf.data file, and does nothing with them.
#include "base/cursor.h"
#include "base/os/file.h"

#include <inttypes.h>
#include <stdio.h>

constexpr int BLOCK_SIZE = 1 << 20;
constexpr int DATA_SECTION_OFFSET = 40;
constexpr int SAMPLE_RECORD = 9;

int main(int argc, char **argv)
{
    struct stat status;
    SCOPED(descriptor) int fd = argc == 2 ? file_open_regular(argv[1], &status) : -1;
    SCOPED(memory) char *block = memory_allocate_zeroed(BLOCK_SIZE, 1);
    struct cursor bytes = cursor_create(block, file_read_at(fd, block, BLOCK_SIZE, 0), false);
    uint64_t offset = cursor_read_u64_at(bytes, DATA_SECTION_OFFSET), sample_count = 0;
    uint64_t end = offset + cursor_read_u64_at(bytes, DATA_SECTION_OFFSET + 8);
    for (uint64_t previous_offset = 0; offset < end && offset != previous_offset;) {
        bytes = cursor_create(block, file_read_at(fd, block, MIN(BLOCK_SIZE, end - offset), previous_offset = offset),
                              false);
        for (uint16_t size; (size = cursor_read_u16_at(bytes, 6)) && size <= cursor_get_remaining(&bytes);
             offset += size)
            sample_count += cursor_read_u32_at(cursor_read_slice(&bytes, size), 0) == SAMPLE_RECORD;
    }
    printf("%" PRIu64 "\n", sample_count);
    return fd < 0;
}
