// The state of one import thread. It maps each sample to the id of a total, and writes the samples in chunks.
//
//     task at that time --> context -----------------------------+
//     callers' addresses --> [callchain_cache] --> stack --------+--> [leaf_cache] --> total --> chunk
//     leaf address ----------------------------------------------+
//
// The bracketed steps are lookup caches. Addresses are resolved and rows interned only on a miss.
#pragma once

#include "finalize/import/branches.h"
#include "finalize/import/cycle_time.h"
#include "finalize/import/unwind_cache.h"
#include "finalize/unwind/unwinder.h"

// A sample whose total is yet to be looked up.
struct queued_leaf {
    struct lookup_cache_key key;
    uint32_t *total;
};

// A scheduler event whose sample has no total id yet.
struct pending_sched_event {
    struct raw_sched_event event;
    size_t sample_index;
};

struct interned_frame {
    struct shared_location location;
    uint32_t stack;
};

struct cached_context {
    uint32_t event, labels;
    int32_t cpu;
    uint32_t id;
};

struct cached_task {
    struct task_state state;
    int32_t pid, tid;
    struct cached_context contexts[4];
};

constexpr int TASK_CACHE_SIZE = 256;
constexpr int QUEUE_CAPACITY = 64;

struct import_thread {
    struct sample_sink sink;
    struct shared_tables *shared_tables;
    size_t index;
    struct unwinder unwinder;
    struct unwind_cache unwind_cache;

    struct cached_task tasks[TASK_CACHE_SIZE];
    struct queued_leaf queue[QUEUE_CAPACITY];
    size_t queue_length;
    ARRAY(struct shared_location) frames;
    ARRAY(struct interned_frame) last_stack; // From the outermost frame on.
    struct sample_batch pending_batch;
    uint64_t max_end_time; // Of the pending samples that are state intervals.
    ARRAY(struct pending_sched_event) pending_sched_events;
    struct strbuf list_text; // For a field that is an array.
    struct chunk_codec codec;
    period_histograms histograms;
    struct branch_writer branch_writer;
};

// The caller must have set `shared_tables`, `index`, `unwinder` and, if there are branches, `branch_writer.store`.
void import_thread_init(struct import_thread *thread);
// Writes the pending samples as a chunk.
void import_thread_flush(struct import_thread *thread);
// Frees all but the unwinder.
void import_thread_finish(struct import_thread *thread);

// The following functions are for derived samples, whose stack ids are known. The returned task state is valid until
// the next call on `thread`.
const struct task_state *import_thread_get_task_state(struct import_thread *thread, const struct raw_sample *sample);
// Returns a single-frame stack for the variable that may be at `address`, or NO_ID if no module can contain it.
uint32_t import_thread_intern_data_stack(struct import_thread *thread, const struct task_state *task, uint64_t address);
uint32_t import_thread_intern_total(struct import_thread *thread, const struct raw_sample *sample, uint32_t labels,
                                    uint32_t stack);
void import_thread_add_state_interval(struct import_thread *thread, uint64_t time, uint64_t duration_ns,
                                      uint32_t total);
