// Names for code that a just-in-time compiler made, from its perf map or its jitdump file.
#pragma once

#include "base/cursor.h"
#include "finalize/object/symbol_table.h"
#include "finalize/object/symbolization.h"

constexpr size_t JIT_FILE_LIMIT = (size_t)4 << 30;

struct code_load {
    uint64_t offset; // Of the code in the dump.
    uint64_t time, address, size;
    const char *name;
    struct cursor frames;       // Its unwinding records, as in .eh_frame. May be empty.
    struct cursor debug_record; // The body of its JIT_CODE_DEBUG_INFO record. May be empty.
};

typedef ARRAY(struct code_load) code_loads;

struct jit_dump_status {
    bool is_monotonic;
    bool is_truncated;
    size_t valid_size; // Where the last complete record ends.
};

// False if it is no jitdump. A truncated one gives its complete records. The loads point into `content`.
bool jit_read_dump(const struct strbuf *content, code_loads *loads, struct jit_dump_status *status);
// Names the lookups, which are run-time addresses, from either format, and reports damage to the file at
// `display_path`. Neither format is used with times here, so addresses that had several names stay unnamed. Modifies
// `content`.
void jit_symbolize_addresses(struct strbuf *content, const char *display_path, struct symbolization *symbolization);
// Adds source lines to the lookups, which are offsets in the jitdump `content` and have names, and reports truncation.
void jit_annotate_offsets(const struct strbuf *content, const char *display_path, struct symbolization *symbolization);
// Whether all the code that the start of a perf map names, of which there must be some, lies in [start, end).
bool jit_map_is_within_range(const char *path, uint64_t start, uint64_t end);
