// The format-independent output of a reader. Opening a recording yields everything except the samples, which are read
// range by range, in any order and from several threads. The recording owns its strings, and those in rows are never
// nullptr. Timestamps are nanoseconds on the recording's clock, and 0 means "from the start".
#pragma once

#include "base/error.h"
#include "base/string_pool.h"
#include "formats/coverage.h"
#include "formats/sample.h"
#include "formats/stacks.h"
#include "schema/model/diagnostics.h"
#include "schema/model/sample_value.h"
#include "schema/model/thread_states.h"

struct raw_event {
    const char *name;
    const char *family; // The name shared by a hybrid processor's variants of this event.
    enum event_role role;
    uint64_t samples_per_second; // 0 when sampled at a fixed period.
};

struct raw_symbol {
    uint64_t address, size;
    const char *name;
};

// Symbols that the recorder saved for one mapped file.
struct raw_symbol_file {
    const char *path;
    // File offset `text_offset` has address `text_address`. UINT64_MAX means the start of the executable mapping.
    uint64_t text_offset, text_address;
    ARRAY(struct raw_symbol) symbols;
};

// schema/model/attributes.c derives storage and display from `name`. Attributes that differ in another member may
// have the same name.
struct raw_attribute {
    const char *name;
    const char *enum_names;     // For a per-sample attribute: the symbolic names of its values.
    uint32_t form;              // For a per-sample attribute: an `enum value_form`.
    uint32_t is_event_specific; // It applies to the sampled event only, and not to the other members of its group.
};

// The string that a label's value encodes, such as the path of a cgroup id.
struct raw_label_text {
    uint64_t key, value;
    const char *text;
};

// How a sample is ordered relative to a sideband event.
enum sample_order {
    ORDER_BY_TIME,
    ORDER_BY_POSITION, // Samples have no timestamps, and those of sideband events are sequence numbers.
    ORDER_UNKNOWN,
};

// What the reader declares about its data. The importer tests these flags, and never the format.
struct recording_capabilities {
    bool has_monotonic_clock; // Timestamps are CLOCK_MONOTONIC, and so comparable with those of a jitdump.
    bool has_user_state;      // Samples can have registers and stack memory to unwind.
    bool has_branches;        // Samples can have a branch stack.
    bool has_loops;           // The collector searched for loops, and `frames` refer to those that it found.
    bool charges_callers;     // The collector charges a sample to the frame that `uncharged_frame_count` selects.
    bool has_futex_exits;     // The returns from futex calls are traced.
    bool hides_preemptions;   // A switch-out with REASON_BLOCKED can also be a preemption.
};

struct read_options;

struct recording {
    const char *name;
    // These may be nullptr.
    const char *format, *collector, *host, *os, *kernel_release, *architecture, *command_line, *cpu_name, *cpu_id;
    uint64_t cpu_frequency_hz, reference_frequency_hz, cpu_count, core_count, size;
    uint64_t first_time, last_time; // Of samples and tasks; 0 if unknown.
    uint64_t elapsed_ns;            // As stated by the collector, or 0.
    int64_t clock_offset_ns;        // Unix time minus the recording's time; 0 if unknown.
    int64_t start_unix_ns;          // As stated by the collector, or 0.
    int64_t file_created_ns, file_modified_ns;
    struct recording_capabilities capabilities;
    enum sample_order sample_order;
    struct hash128 fingerprint; // Equal for copies of one recording.

    ARRAY(struct raw_event) events;
    ID_SET(struct raw_attribute) attributes;
    ID_TABLE(struct raw_label_text, text) label_texts;
    ARRAY(struct sideband_event) sideband_events;
    ID_TABLE_KEYED(struct raw_frame, RAW_FRAME_KEY_SIZE) frames;
    ID_TABLE(struct raw_stack, depth) stacks;
    ARRAY(int32_t) package_by_cpu;

    // Thread states. The other four members are used only if `state_source` is not STATES_NONE.
    enum state_source state_source;
    enum wakeup_source wakeup_source;
    uint32_t first_state_event;          // The event of STATE_RUNNING; those of the other states follow it.
    struct sched_event_log sched_events; // The scheduler events found while opening the recording.
    struct recording_coverage coverage;

    // Symbols embedded in the recording.
    ARRAY(struct raw_symbol_file) symbol_files;
    struct strbuf kallsyms;

    struct strbuf headers; // A description of the files' structure, for bug reports.
    struct diagnostics diagnostics;
    struct string_pool strings;

    size_t range_count;
    bool requires_sequential_read; // One thread must read the ranges, first to last.
    void *reader;
    void (*read_sample_range)(void *reader, size_t range_index, struct sample_sink *sink);
    // Optional. Called after the last range, to add the diagnostics that reading produced.
    void (*finish_reader)(void *reader);
    // Set if another recording is concatenated to this one in its file. Opens that recording.
    struct error *(*open_next)(const void *reader, const struct read_options *options, struct recording **out);
    void (*destroy_reader)(void *reader);
};

enum event_role infer_event_role(const char *name);
struct recording *recording_create(const char *name);
// Extends [first_time, last_time] to include `time`, unless it is 0 or exceeds INT64_MAX.
void recording_extend_time_range(struct recording *recording, uint64_t time);
// Strings that are nullptr become empty.
void recording_add_sideband_event(struct recording *recording, struct sideband_event event);
// Returns the key for labels of this attribute.
uint32_t recording_add_attribute(struct recording *recording, const char *name);
// The same for an attribute that does not apply to the other members of the event's group.
uint32_t recording_add_event_attribute(struct recording *recording, const char *name, enum value_form form);
// The same for a tracepoint field.
uint32_t recording_add_field(struct recording *recording, const char *name, enum value_form form,
                             const char *enum_names);
// Adds one event for each thread state. Call it after all other events are added.
void recording_add_state_events(struct recording *recording, enum state_source source);
// Returns the frame id. Strings are copied, and nullptr becomes empty.
uint32_t recording_intern_frame(struct recording *recording, struct raw_frame frame);
// Returns the id of the stack in which `caller`, a stack id or NO_ID, calls `frame`. A caller that already has
// STACK_DEPTH_LIMIT frames is replaced by one RAW_FRAME_SKIPPED frame.
uint32_t recording_intern_stack(struct recording *recording, uint32_t caller, uint32_t frame);
// Removes all frames and stacks.
void recording_clear_stacks(struct recording *recording);
void recording_destroy(struct recording *recording);
DEFINE_SCOPED(recording)
