// Recordings of compiled programs that need no perf: they sample whichever addresses a test chooses.
#pragma once

#include "tests/support/perf_data_builder.h"

enum identity_kind { NO_IDENTITY, WITH_BUILD_ID, WITH_INODE };

struct program {
    const char *path;
    uint64_t bias;       // Load bias: run-time address minus ELF virtual address.
    uint64_t start, end; // The run-time address range of the executable segment.
};

// Adds an mmap record for the executable segment of the ELF file `name`.
struct program program_map(struct perf_data_builder *builder, const char *name, enum identity_kind identity);
// The run-time address of a symbol.
uint64_t program_get_symbol_address(struct program program, const char *name);
// Writes a recording with a sample at every `step`th byte of the program's code.
struct program record_all_code(const char *name, enum identity_kind identity, uint64_t step, const char *path);

// Writes a recording whose functions are named by a perf map, so that they can have any name. Each stack is
// "outer|inner COUNT". A stack's samples are spread evenly in time.
void record_stacks(const char *path, const char *host, const char *const *stacks);
#define RECORD_STACKS(path, ...) record_stacks(path, nullptr, (const char *[]){__VA_ARGS__, nullptr})

struct sample_read_result {
    bool is_readable;
    size_t count, loss_count;
    uint64_t *times; // In file order.
};

// Reads a recording within the test's own process, which is fast enough to repeat for every truncation offset.
struct sample_read_result read_samples(const char *path);
