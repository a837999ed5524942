// The stack locations of the caller's registers at one address of an x86-64 function, computed from the unwind codes of
// its .pdata entry. Register numbers are those of the instruction encoding.
#pragma once

#include "finalize/object/pe/pe_image.h"

constexpr int X86_REGISTER_COUNT = 16;
constexpr int X86_RSP = 4;
constexpr int X86_WORD_SIZE = 8;

// The current value of register `base`, plus `offset`.
struct stack_location {
    uint64_t base, offset;
};

// Has no padding, so layouts can be compared with memcmp.
struct frame_layout {
    struct stack_location return_address;
    struct stack_location saved_registers[X86_REGISTER_COUNT];
    uint32_t saved_mask;   // A bit for each register.
    uint32_t is_interrupt; // The CPU pushed the return address, and the old stack pointer three words above it.
};

// The pushes and the stack allocation of a prologue, which an epilogue reverses.
struct prologue {
    uint8_t pushed_registers[X86_REGISTER_COUNT]; // In the order in which they are popped.
    size_t push_count;
    uint64_t allocation_size;
};

// Returns the layout of a function that has not changed the stack pointer.
static inline struct frame_layout make_leaf_frame_layout(void)
{
    return (struct frame_layout){.return_address = {X86_RSP, 0}};
}

// Computes `layout` at `code_offset` bytes into a function, outside its epilogues. `executed_prologue` receives the
// part of the prologue that has executed by then. Returns false if the unwind information is corrupt.
bool frame_layout_read(const struct pe_image *image, uint32_t unwind_rva, uint64_t code_offset,
                       struct frame_layout *layout, struct prologue *executed_prologue);
