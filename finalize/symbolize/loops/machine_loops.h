// The loops in one function's machine code, its cold parts included.
#pragma once

#include "base/string_pool.h"
#include "finalize/symbolize/loops/code_image.h"

// About one second of work, and enough for a function of a million instructions.
constexpr uint64_t LOOP_WORK_LIMIT = UINT64_C(1) << 26;

struct machine_loop {
    uint64_t start;         // Its lowest address, preferring the function's hot partition.
    uint64_t header;        // The address where each iteration starts.
    uint32_t parent, depth; // The parent loop has a lower index, or is NO_ID.
    // These exclude the instructions of nested loops.
    const char *vector_sets;
    int32_t packed_bits;
};

struct loop_instruction {
    uint64_t address;
    uint32_t size, loop; // The innermost.
};

struct machine_loops {
    ARRAY(struct machine_loop) loops;
    ARRAY(struct loop_instruction) instructions; // Those in any loop, by address.
};

// Returns false, with no loops, if the analysis exceeds `work_limit` steps. Strings are interned in `strings`.
bool detect_machine_loops(struct code_image *image, const struct symbol *function, uint64_t work_limit,
                          struct string_pool *strings, struct machine_loops *detected_loops);
// Returns the loop instruction that contains `address`, or nullptr if it is outside all loops.
const struct loop_instruction *machine_loops_find_instruction(const struct machine_loops *detected_loops,
                                                              uint64_t address);
void machine_loops_release(struct machine_loops *detected_loops);
