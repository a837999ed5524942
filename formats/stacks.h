// Call stacks for formats that store frames instead of run-time addresses. A reader interns them while it opens the
// recording, and its samples refer to them by id. One stack can mix frames of all kinds.
#pragma once

#include "base/id_table.h"

enum raw_frame_kind : uint8_t {
    RAW_FRAME_SYMBOLIZED, // The collector resolved it. An empty `function` is an unknown function of `module`.
    RAW_FRAME_ADDRESS,    // A file offset in `module`, to be symbolized like a sampled address.
    RAW_FRAME_SKIPPED,    // Replaces the omitted outer frames of a stack.
};

struct raw_frame {
    const char *module;   // A path.
    const char *build_id; // For RAW_FRAME_ADDRESS: in hex, or empty.
    const char *function, *full_name, *file, *function_file;
    const char *vector_sets; // For a loop.
    uint64_t offset;         // For RAW_FRAME_SYMBOLIZED it is the address to display.
    uint64_t function_start;
    uint32_t line;
    // The frame id of the innermost enclosing loop plus 1, or 0. A loop is a frame that is in no stack.
    uint32_t enclosing_loop;
    enum raw_frame_kind kind;
    bool is_return;            // For RAW_FRAME_ADDRESS: `offset` is that of a return address.
    bool is_inlined;           // Into its caller.
    bool has_placeholder_name; // The collector knew the bounds of the function, but no symbol for it.
};

// Excludes the trailing padding from the hash key.
constexpr size_t RAW_FRAME_KEY_SIZE = offsetof(struct raw_frame, has_placeholder_name) + sizeof(bool);
static_assert(RAW_FRAME_KEY_SIZE == 7 * sizeof(char *) + 2 * sizeof(uint64_t) + 3 * sizeof(uint32_t));

// A node of a prefix tree. A caller's id is less than those of its callees.
struct raw_stack {
    uint32_t caller; // A stack id, or NO_ID at a root.
    uint32_t frame;
    uint32_t depth; // 1 at a root.
};
