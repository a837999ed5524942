// Reads the unwind rules of one file. Its CFI sections are tried in order, and rules for PLT stubs without CFI are
// derived from their instructions. For the CFI server only.
#pragma once

#include "finalize/object/jit.h"
#include "finalize/unwind/rule.h"
#include "finalize/unwind/stub_rules.h"

#include <elfutils/libdw.h>

enum { CFI_EH_FRAME, CFI_BEFORE_BOLT, CFI_DEBUG_FRAME, CFI_COUNT };

struct pe_rules;

struct cfi_reader {
    const char *path;
    Elf *elf;
    uint16_t machine;
    Dwarf_CFI *cfi_tables[CFI_COUNT];
    bool has_opened_fallback_cfi;
    struct stub_sections stubs;
    uint64_t entry_start, entry_end; // The process entry code, if its CFI does not mark it as the outermost frame.
    struct pe_rules *pe_rules;       // Set for a PE image, which uses none of the fields above.
    struct strbuf jitdump;
    code_loads loads; // The code load records of a jitdump, sorted by offset.
};

// The caller sets `path` and `machine`, which a jitdump may omit. Returns false if the file cannot be read. A reader is
// never closed.
bool cfi_reader_open(struct cfi_reader *reader, enum cfi_source_kind kind);
// Appends the encoded rules for [start, end), until `rules` has `limit` bytes. The range is in file offsets for a
// jitdump, and in addresses otherwise.
void cfi_reader_encode_rules(struct cfi_reader *reader, const char *debug_path, uint64_t start, uint64_t end,
                             size_t limit, struct strbuf *rules);
