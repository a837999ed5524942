// Builds perf recordings. A zero-initialized builder writes a complete file of one cpu-clock event with a 1 ms period.
#pragma once

#include "formats/perf/records/abi.h"
#include "tests/support/harness.h"

constexpr uint64_t START_TIME = 5000000000;
constexpr int FIRST_ID = 100; // The sample id of the first event.
constexpr uint64_t KERNEL_ADDRESS = 0xffffffff81000000;
#define LIST(...) (const uint64_t[]){__VA_ARGS__, 0}

struct test_event {
    uint32_t type;
    uint64_t config, frequency, extra_fields, read_format, branch_flags, registers;
    const char *name;
    bool inherits, writes_backward, has_switch_records;
    bool is_enabled_late;    // Otherwise the exec of the workload enables it.
    uint64_t omitted_fields; // Only for a test that writes every record with perf_data_builder_add_raw_record.
};

struct test_branch {
    uint64_t source, target;
    bool is_mispredicted, is_predicted;
    uint16_t cycles;
};

#define BRANCH_STACK(...)                                      \
    .branch_stack = (const struct test_branch[]){__VA_ARGS__}, \
    .branch_count = sizeof((const struct test_branch[]){__VA_ARGS__}) / sizeof(struct test_branch)

struct test_sample {
    uint32_t pid, tid; // If 0, `pid` defaults to 1 and `tid` to `pid`.
    uint32_t event, cpu;
    uint64_t ip, period, time;
    const uint64_t *callers;  // These arrays are zero-terminated.
    const uint64_t *counters; // The running total of each event.
    const uint64_t *branches; // The address of each call instruction.
    const uint64_t *registers;
    bool is_32_bit;
    const void *stack;
    size_t stack_size;
    const struct test_branch *branch_stack; // The newest first.
    size_t branch_count;
    uint64_t data_address, weight, data_source; // Where the event has such fields.
};

struct test_mapping {
    uint32_t pid;
    uint64_t start, size, offset;
    const char *path, *build_id;
    bool has_inode; // Record the device and inode of the file at `path`.
};

struct perf_data_builder {
    bool is_pipe, is_swapped, is_killed;
    uint32_t compressed_type, attr_size, cpu_count;
    const char *host, *architecture, *command_line, *cpu_id;
    struct test_event events[32];
    size_t event_count;

    uint64_t time;
    struct strbuf data, file;
    ARRAY(size_t) record_ends, sample_ends; // Offsets in `data`.
    size_t data_start, data_end;            // Offsets in `file`.
};

#define PERF_DATA_BUILDER(name, ...) SCOPED_VALUE(perf_data_builder) struct perf_data_builder name = {__VA_ARGS__}
#define MAP(builder, ...) perf_data_builder_add_mmap(builder, (struct test_mapping){__VA_ARGS__})
#define SAMPLE(builder, ...) perf_data_builder_add_sample(builder, (struct test_sample){__VA_ARGS__})

void perf_data_builder_add_mmap(struct perf_data_builder *builder, struct test_mapping mapping);
void perf_data_builder_add_comm(struct perf_data_builder *builder, uint32_t pid, uint32_t tid, const char *name,
                                bool is_exec);
void perf_data_builder_add_fork(struct perf_data_builder *builder, uint32_t pid, uint32_t tid, uint32_t parent);
void perf_data_builder_add_sample(struct perf_data_builder *builder, struct test_sample sample);
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
// Two 32-bit fields in one word, for a little-endian recording.
#define PAIR(first, second) ((uint32_t)(first) | (uint64_t)(second) << 32)
// Appends a record of `type` whose body is `count` 64-bit words and the sample_id suffix.
void perf_data_builder_add_record(struct perf_data_builder *builder, uint32_t type, const uint64_t *words,
                                  size_t count);
// Appends a record without the sample_id suffix. The caller may modify `data` afterwards.
void perf_data_builder_add_raw_record(struct perf_data_builder *builder, uint32_t type, uint16_t misc,
                                      const uint64_t *words, size_t count);
// Writes the recording to `path`, and retains its bytes in `file`.
void perf_data_builder_save(struct perf_data_builder *builder, const char *path);
void perf_data_builder_release(struct perf_data_builder *builder);
