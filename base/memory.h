// Allocation that cannot fail, and release at the end of a scope. Running out of memory ends the process with one
// line and status 1, which is safe because outputs are written atomically.
#pragma once

#include <stdckdint.h>
#include <stdcountof.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) countof(array)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define HOT_INLINE static inline __attribute__((always_inline))
// For the cold path of a hot loop. Inlining it would increase the loop's register pressure.
#define OUT_OF_LINE static __attribute__((noinline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

[[noreturn]] void exit_out_of_memory(void);
// Sets the function to call before the out-of-memory message is written. It must not allocate.
void memory_set_exhaustion_handler(void (*handler)(void));
__attribute__((returns_nonnull)) void *memory_allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);

#define NEW(type) ((type *)memory_allocate_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_allocate_zeroed(count, sizeof(type)))

// SCOPED(name) releases a pointer with name_destroy; SCOPED_VALUE(name) calls name_release on a struct in place.
#define SCOPED(name) __attribute__((cleanup(name##_cleanup)))
#define SCOPED_VALUE(name) __attribute__((cleanup(name##_release)))
#define DEFINE_SCOPED(name)                                \
    static inline void name##_cleanup(struct name **owner) \
    {                                                      \
        name##_destroy(*owner);                            \
    }

// Moves a pointer out of a scoped variable.
#define TAKE(owner) ((typeof(owner))memory_move_pointer(&(owner)))

static inline void *memory_move_pointer(void *owner)
{
    void *block;
    memcpy(&block, owner, sizeof block);
    memset(owner, 0, sizeof block);
    return block;
}

static inline void memory_cleanup(void *owner)
{
    free(memory_move_pointer(owner));
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return ckd_add(&sum, a, b) ? UINT64_MAX : sum;
}
