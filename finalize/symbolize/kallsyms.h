// The kernel's own list of its symbols, and where address randomisation moved them to.
#pragma once

#include "finalize/object/module_files.h"
#include "finalize/object/symbolization.h"

// A source of kernel symbols: kallsyms or vmlinux.
struct kernel_symbols {
    uint64_t (*find)(const void *symbols, const char *name); // Returns an address, or 0.
    const void *symbols;
    uint64_t last_code, last_data; // The highest addresses of each kind of symbol, or 0.
};

// Computes the KASLR offset between the recorded kernel and `symbols`. On failure, sets the error and returns false.
bool kernel_find_slide(const struct module *kernel, enum verification verification,
                       const struct kernel_symbols *symbols, struct symbolization *symbolization, uint64_t *slide);

// Symbolizes lookups in kernels with one load address, or in kernel modules, all rows of `profile`.
// A list is VERIFIED_RECORDED if it is from the same boot. `content` is tokenized in place.
void kallsyms_symbolize(struct strbuf *content, const struct symbol_map *source, const struct profile *profile,
                        struct symbolization *symbolization);
