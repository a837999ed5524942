#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr int BASE_PAGE_SIZE = 4096;
constexpr int HUGE_PAGE_BYTES = 2 << 20;

static void (*out_of_memory_handler)(void);

void memory_set_exhaustion_handler(void (*handler)(void))
{
    out_of_memory_handler = handler;
}

void exit_out_of_memory(void)
{
    if (out_of_memory_handler)
        out_of_memory_handler();
    fprintf(stderr, "%s: error: out of memory\n", program_invocation_short_name);
    _exit(1);
}

// Faulting in a large table page by page takes longer than filling it.
static void *check_allocation(void *block, size_t size)
{
    if (!block)
        exit_out_of_memory();
    if (size >= HUGE_PAGE_BYTES)
        madvise((char *)block - (uintptr_t)block % BASE_PAGE_SIZE, size + (uintptr_t)block % BASE_PAGE_SIZE,
                MADV_HUGEPAGE);
    return block;
}

// Hash tables are read at random, which costs a walk of the page tables unless they lie wholly in huge pages.
void *memory_allocate_zeroed(size_t count, size_t size)
{
    size_t total_size;
    if (ckd_mul(&total_size, count, size) || !total_size || total_size % HUGE_PAGE_BYTES)
        return check_allocation(calloc(MAX(count, 1), size), total_size);
    return memset(check_allocation(aligned_alloc(HUGE_PAGE_BYTES, total_size), total_size), 0, total_size);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return check_allocation(reallocarray(block, MAX(count, 1), size), count * size);
}
