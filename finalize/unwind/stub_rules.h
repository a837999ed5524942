// Unwind rules for PLT stubs. lld and mold emit no CFI for them, and on AArch64 no linker does.
#pragma once

#include "base/strbuf.h"
#include "finalize/object/elf/elf_symbols.h"

struct stub_sections {
    uint16_t machine;
    struct stub_section {
        uint64_t address;
        struct cursor code;
    } sections[STUB_SECTION_COUNT];
};

struct stub_sections find_stub_sections(Elf *elf, uint16_t machine);
// Encodes the rule for `address` and returns its end address. Returns 0 if `address` is not in a PLT section.
uint64_t encode_stub_rule(const struct stub_sections *stubs, uint64_t address, struct strbuf *rules);
