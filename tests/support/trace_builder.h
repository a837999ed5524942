// Builds the raw files of a user-mode collection. Process 7 is "app", and a tick is a nanosecond.
#pragma once

#include "tests/support/harness.h"

constexpr uint64_t TRACE_START = 5000000000;
#define MS(count) (UINT64_C(1000000) * (count))
#define AT_MS(count) (TRACE_START + MS(count))
#define PROCESS_FILE "v/data.0/1-7.0.trace"
#define THREAD_FILE "v/data.0/1-7.0-7.0.th"
#define AUX_FILE THREAD_FILE ".aux"

enum trace_compression { TRACE_COMPRESSION_ZSTD, TRACE_COMPRESSION_ZLIB, TRACE_COMPRESSION_NONE };

struct trace_builder {
    enum trace_compression compression;
    size_t block_size; // A block ends with the record that reaches this size. 0 is for one block.
    bool is_windows, is_32_bit;
    uint32_t tid; // Defaults to 7 if 0.
    struct strbuf records;
    ARRAY(size_t) record_starts;
};

struct test_module {
    uint64_t start, end, offset;
    const char *path;
};

struct test_word {
    uint64_t address, value;
    bool is_code;
};

struct test_stack {
    uint64_t ip, sp, frame_pointer, fork;
    bool is_delta;
    const struct test_word *words; // Innermost first, terminated by an entry with address 0.
};

#define TRACE_BUILDER(name, ...) SCOPED_VALUE(trace_builder) struct trace_builder name = {__VA_ARGS__}
#define MODULE(builder, ticks, ...) trace_builder_add_module(builder, ticks, (struct test_module){__VA_ARGS__})
#define STACK(builder, ...) trace_builder_add_stack(builder, (struct test_stack){__VA_ARGS__})
#define STACK_WORDS(...) ((const struct test_word[]){__VA_ARGS__, {}})

// The records that a process's file, and a thread's, begin with.
void trace_builder_begin_process(struct trace_builder *builder, const char *name, uint64_t ticks);
void trace_builder_begin_thread(struct trace_builder *builder, uint64_t ticks);
void trace_builder_add_end_record(struct trace_builder *builder, uint64_t ticks);
void trace_builder_add_module(struct trace_builder *builder, uint64_t ticks, struct test_module module);
void trace_builder_add_sample(struct trace_builder *builder, uint64_t ticks, uint64_t cpu_total_ns, uint64_t ip);
void trace_builder_add_stack(struct trace_builder *builder, struct test_stack stack);
// Adds an API call whose argument is `text` or, if that is nullptr, `number`.
void trace_builder_add_call(struct trace_builder *builder, uint64_t ticks, uint32_t id, const char *text,
                            uint64_t number);
// The current thread calls pthread_create, which returns `status`.
void trace_builder_create_thread(struct trace_builder *builder, uint64_t ticks, uint64_t start_routine,
                                 uint32_t status);
// The current thread enters its start routine.
void trace_builder_enter_thread(struct trace_builder *builder, uint64_t ticks, uint32_t creator_tid);
// Adds the context switches of a thread that runs from `start_ticks` to `end_ticks`.
void trace_builder_add_run_interval(struct trace_builder *builder, uint64_t start_ticks, uint64_t end_ticks);
// Starts a record, whose fields the test adds to `records`.
void trace_builder_begin_record(struct trace_builder *builder, uint32_t mask);
// Writes `records` to `path`, and clears them.
void trace_builder_save(struct trace_builder *builder, const char *path);
void trace_builder_release(struct trace_builder *builder);

// These write PROCESS_FILE, with one module, and THREAD_FILE.
void trace_builder_save_process(struct trace_builder *builder, struct test_module module);
void trace_builder_save_thread(struct trace_builder *builder);
// Writes a complete collection to the directory v: `count` samples of 10 ms each, with stacks, in /gone/app.
void build_traces(struct trace_builder *builder, size_t count);
