// A PE image in a worker process: its bytes by address, its .pdata entries and its incremental link thunks. The file is
// memory-mapped, since a SIGBUS terminates only the worker.
#pragma once

#include "base/array.h"
#include "base/os/pe_file.h"

constexpr int PE_CHAIN_LIMIT = 32;
constexpr int PE_THUNK_SIZE = 5;

// A .pdata entry (RUNTIME_FUNCTION): a function, or a fragment of one.
struct pe_function {
    uint64_t range_start; // The first address that it covers: `start`, or the end of a nested entry.
    uint64_t start, end;
    uint64_t entry_point; // The start of the primary entry, to which fragments are chained.
    uint32_t unwind_rva;
};

// The header of an UNWIND_INFO structure.
struct pe_unwind_info {
    uint8_t version, prologue_size;
    uint8_t frame_register; // 0 for none.
    uint32_t frame_offset;  // The offset of the frame register's value from the fixed frame's lowest address.
    struct cursor codes;
    bool is_chained;
    struct pe_function parent; // Its `entry_point` is not set.
};

struct pe_image {
    const struct pe_file *file;
    struct cursor bytes;
    ARRAY(struct pe_function) functions; // Sorted by address, without overlap. x86-64 only.
    bool has_corrupt_pdata;              // If set, an address without an entry may be in a non-leaf function.
    uint64_t thunks_start, thunks_end;   // The jump thunks through which an incremental link routes all calls.
};

// Returns false with errno set on failure. The image must be released in either case.
bool pe_image_open(struct pe_image *image, const struct pe_file *file);
void pe_image_release(struct pe_image *image);
// Returns the file bytes from `address` to the end of its section, or an overrun cursor if there are none.
struct cursor pe_image_get_bytes(const struct pe_image *image, uint64_t address);
struct cursor pe_image_get_rva_bytes(const struct pe_image *image, uint32_t rva);
const struct pe_function *pe_image_find_function(const struct pe_image *image, uint64_t address);
// Returns false if the UNWIND_INFO at `rva` is corrupt or has an unknown version.
bool pe_image_read_unwind_info(const struct pe_image *image, uint32_t rva, struct pe_unwind_info *info);
// Returns the target of the thunk that contains `address`, or `address` itself if it is not in a thunk.
uint64_t pe_image_follow_thunk(const struct pe_image *image, uint64_t address);
