// The samples that a reader decodes, and the sink that receives them.
#pragma once

#include "formats/payload.h"
#include "formats/sched_events.h"
#include "formats/sideband.h"

// Callchain entries from CALLCHAIN_CONTEXT_MIN up are context markers. A marker sets the address space of the entries
// after it, the first of which is not a return address. The values are Linux's PERF_CONTEXT_*, so perf callchains are
// not copied.
constexpr uint64_t CALLCHAIN_CONTEXT_MIN = (uint64_t)-4095;
constexpr uint64_t CALLCHAIN_CONTEXT_KERNEL = (uint64_t)-128;
constexpr uint64_t CALLCHAIN_CONTEXT_USER = (uint64_t)-512;

// Indexes in `registers` for the registers whose DWARF numbers exceed 31.
constexpr int RAW_POWER_LINK_REGISTER = 32;
constexpr int RAW_ARM64_VECTOR_GRANULES = 33;
constexpr int RAW_REGISTER_COUNT = 34;

struct raw_stack_word {
    uint64_t address, value;
    uint64_t is_code; // Otherwise `value` points into the stack. 64 bits wide, so that the struct has no padding.
};

// User registers and a copy of the stack, for unwinding.
struct raw_user_state {
    uint16_t machine; // The ELF e_machine, or 0 if unknown.
    uint64_t pc, sp;
    uint64_t registers[RAW_REGISTER_COUNT]; // By DWARF number.
    uint64_t valid_register_mask;           // Bit i is set if registers[i] is valid.
    const uint8_t *stack;
    size_t stack_size;
    bool is_stack_complete; // The copy extends to the base of the stack.
    bool is_sparse; // `stack_words` replaces `stack`: the words that can be addresses, in descending address order.
    bool is_windows;
    const struct raw_stack_word *stack_words;
    size_t stack_word_count;
    const struct raw_user_state *parent_state; // The state of the thread that spawned this thread's task, or nullptr.
};

// An attribute value of a sample. `key` is an id in the recording's `attributes`. For an ATTRIBUTE_STACK, `value` is an
// id in the recording's `stacks` or, with the form VALUE_ADDRESS, a data address.
struct raw_label {
    uint32_t key;
    uint64_t value;
};

struct raw_value {
    uint32_t event;
    uint64_t period;
};

// An LBR entry.
struct raw_branch {
    uint64_t source, target;
    uint64_t
        fallthrough_end; // The source of the next branch, if execution fell through to it from `target`. Otherwise 0.
    uint16_t cycles;     // Since the previous branch; 0 if not recorded.
    bool has_prediction, is_mispredicted;
};

struct raw_sample {
    uint64_t time, period, ip;
    uint32_t event;
    int32_t pid, tid, cpu; // -1 if not recorded.
    enum address_space space;
    const uint8_t *callchain; // Unaligned 64-bit entries in host byte order, innermost first.
    size_t callchain_length;
    const struct raw_user_state *user_state;
    uint64_t link_register;         // The AArch64 user-space LR, if recorded with a frame-pointer callchain; else 0.
    const struct raw_label *labels; // The order of attributes must be the same in every sample.
    const struct raw_value *values; // If `value_count` is not 0, these replace `event` and `period`.
    const struct raw_sched_event *sched_events;
    const struct raw_payload *payload; // Optional.
    uint32_t label_count, value_count, sched_event_count;
    // Read only if the recording has `stacks`: a stack id, or NO_ID to resolve `ip` and the callchain instead.
    uint32_t stack;
    uint32_t uncharged_frame_count; // With `charges_callers`: the distance from the leaf to the charged frame.
};

constexpr int SCHED_EVENTS_PER_SAMPLE_LIMIT = 2;

struct tracepoint_data {
    const payload_fields *fields;
    const uint8_t *payload; // In host byte order.
    uint32_t payload_size, sched_event_count;
    struct raw_sched_event sched_events[SCHED_EVENTS_PER_SAMPLE_LIMIT];
};

// The fast path's subset of raw_sample: its only optional parts are a callchain and tracepoint data.
struct compact_sample {
    uint64_t time, period, ip;
    uint32_t event;
    int32_t pid, tid, cpu;
    enum address_space space;
    uint32_t callchain_length;
    const uint8_t *callchain;
    const struct tracepoint_data *tracepoint; // Optional.
};

constexpr int SAMPLE_BATCH_LIMIT = 64;

// One per import thread. The pointers in a sample need to be valid only until the callback returns.
struct sample_sink {
    void (*add_sample)(struct sample_sink *sink, const struct raw_sample *sample);
    // Optional. Equivalent to add_sample for each element, but faster.
    void (*add_sample_batch)(struct sample_sink *sink, const struct compact_sample *samples, size_t count);
    // Optional. Consumes `branches`, the branch stack of `sample`, whose callchain is not yet set.
    void (*add_branches)(struct sample_sink *sink, const struct raw_sample *sample);
    ARRAY(struct raw_branch) branches;
    struct strbuf range_buffer, callchain_buffer; // Scratch buffers for the reader, as are `labels` and `values`.
    ARRAY(struct raw_label) labels;
    ARRAY(struct raw_value) values;
    struct sched_event_log sched_events; // The reader adds the scheduler events that belong to no sample.
    uint64_t unreadable_sample_count;
    uint64_t logical_time; // With ORDER_BY_POSITION, the logical timestamp of the samples in the current range.
};

void sample_sink_release(struct sample_sink *sink);
