// A binary's machine code in any file format: its bytes by address, and the address ranges of its functions.
#pragma once

#include "base/arena.h"
#include "base/id_table.h"
#include "base/os/elf_file.h"
#include "finalize/object/symbol_table.h"
#include "finalize/symbolize/loops/instruction.h"

struct callee {
    uint64_t address, depth;
    bool is_noreturn;
};

struct code_image {
    instruction_decoder *decode;
    const struct elf_file *file;
    struct cursor bytes; // Of the whole file.
    uint64_t slide;      // A kernel's runtime address minus its link-time address (KASLR).
    // All are sorted. `bounds` are unnamed, and each GOT slot has the name of its target function.
    symbol_table symbols, bounds, got_slots;
    struct arena arena;
    ID_TABLE(struct callee, is_noreturn) callees;
};

// Returns the file bytes from `address` to the end of its segment, or an empty cursor.
struct cursor code_image_get_bytes(const struct code_image *image, uint64_t address);
// Returns the function or function partition that contains `address`, or nullptr.
const struct symbol *code_image_find_function(const struct code_image *image, uint64_t address);
// Decodes the next instruction of `function`, or its first if `instruction` is zeroed. An invalid byte yields a
// one-byte instruction without successors. Returns false at the end.
bool code_image_decode_next(const struct code_image *image, const struct symbol *function,
                            struct instruction *instruction);
// Whether the function at `address` is noreturn, according to its name or because its code has no exit.
bool code_image_is_noreturn(struct code_image *image, uint64_t address);
void code_image_release(struct code_image *image);

static inline bool symbol_has_address(const struct symbol *symbol, uint64_t address)
{
    return address - symbol->address < symbol->size;
}
