// Internal interfaces of the trace reader. Pass 1 reads every file for names, modules and timestamps. A sample range is
// one thread, whose files pass 2 reads again for the stacks.
#pragma once

#include "formats/vtune/pauses.h"
#include "formats/vtune/trace/file_names.h"
#include "formats/vtune/trace/forks.h"
#include "formats/vtune/trace/modules.h"
#include "formats/vtune/trace/stream.h"

struct trace_time_range {
    uint64_t start, end;
};

typedef ARRAY(struct trace_time_range) trace_time_ranges;

// One process image: an exec starts a new one.
struct trace_process {
    struct trace_name id; // Of any one of its files.
    struct trace_file file, aux;
    const char *name;
    struct trace_time_range lifetime; // From its start and end records. A bound is 0 if it is unknown.
    struct trace_time_range ticks;    // Of its records and of its threads'.
    trace_time_ranges pauses;
    struct trace_modules modules;
    struct trace_forks forks;
    size_t first_thread, thread_count; // Its range in the collection's threads.
    bool is_complete, has_ended, has_stacks;
};

// Sentinel for `cpu_ns`: the sample is excluded from the profile.
constexpr uint64_t TRACE_NOT_COUNTED = UINT64_MAX;

struct trace_sample {
    uint64_t ticks;
    union {
        uint64_t counter; // The thread's cumulative CPU usage, in units of 100 ns or in cycles.
        uint64_t cpu_ns;  // Replaces `counter` in trace_compute_cpu_times.
    };
    bool has_address;
    bool starts_block; // It is the first sample of its block.
    bool follows_gap;  // The previous sample is lost, or is not the previous one in the file.
    bool is_discarded; // It is a duplicate, or its timestamp is corrupt.
};

struct trace_thread {
    struct trace_name id;
    size_t process_index;
    struct trace_file file, aux, switches;
    const char *user_name, *system_name;
    uint32_t creator_tid;             // 0 if it is unknown.
    uint64_t created_thread_count;    // Threads that it created, and that must have files.
    struct trace_time_range lifetime; // From its start and end records. A bound is 0 if it is unknown.
    struct trace_time_range ticks;    // Of its valid records.
    uint64_t interval_ns;
    bool may_be_corrupt;                          // Its records may contain wrong values.
    ARRAY(struct trace_sample) samples;           // In file order.
    ARRAY(struct trace_sample *) ordered_samples; // Those that are not discarded, by time.
    uint64_t counted_sample_count;
    uint64_t incomplete_stack_count, missing_fork_count; // Written only by the import thread that reads this thread.
};

struct trace_collection {
    struct recording *recording;
    struct trace_host host;
    struct trace_expansion_budget expansion_budget;
    ARRAY(struct raw_file *) raw_files;
    ARRAY(struct trace_process) processes;
    ARRAY(struct trace_thread) threads;
    vtune_pauses pauses;
    uint64_t interval_ns; // Of any thread, or 0.
    uint64_t paused_cpu_ns, estimated_sample_count;
    bool has_aux_files;   // For threads.
    bool expects_samples; // False if the analysis type does not sample.
    bool counts_cycles;   // The unit of the samples' counters.
    struct arena arena;
};

static inline void trace_time_range_extend(struct trace_time_range *time_range, uint64_t ticks)
{
    if (ticks && (!time_range->start || ticks < time_range->start))
        time_range->start = ticks;
    time_range->end = MAX(time_range->end, ticks);
}

static inline void trace_lifetime_add_record(struct trace_time_range *lifetime, const struct trace_record *record)
{
    if (record->event == TRACE_EVENT_START && !lifetime->start)
        lifetime->start = record->ticks;
    else if (record->event == TRACE_EVENT_END)
        lifetime->end = MAX(lifetime->end, record->ticks);
}

// The difference, or 0 if `new_value` is the smaller.
static inline uint64_t trace_get_increase(uint64_t old_value, uint64_t new_value)
{
    return new_value > old_value ? new_value - old_value : 0;
}

static inline uint64_t trace_get_elapsed_ns(const struct trace_collection *collection, uint64_t from_ticks,
                                            uint64_t to_ticks)
{
    return to_ticks > from_ticks ? trace_host_convert_to_ns(&collection->host, to_ticks - from_ticks) : 0;
}

static inline const char *trace_thread_get_sample_path(const struct trace_thread *thread)
{
    return thread->aux.raw_file ? thread->aux.raw_file->path : thread->id.path;
}

// process.c
void trace_process_read(struct trace_collection *collection, struct trace_process *process);
// thread.c: pass 1. trace_read_annotated_name returns the thread name in an annotation file, or nullptr.
void trace_thread_scan(struct trace_collection *collection, struct trace_thread *thread);
const char *trace_read_annotated_name(struct trace_collection *collection, struct trace_file *file, uint32_t *tid);
// validation.c. trace_thread_validate_samples fills `ordered_samples`. Call trace_process_validate_times after it has
// run for every thread; it adds the process's pauses to the collection.
void trace_thread_validate_samples(struct trace_collection *collection, struct trace_thread *thread);
void trace_process_validate_times(struct trace_collection *collection, struct trace_process *process);
// cpu_time.c. Sets `cpu_ns` in every sample.
void trace_compute_cpu_times(struct trace_collection *collection);
// samples.c: pass 2.
void trace_read_sample_range(void *collection, size_t range_index, struct sample_sink *sink);
// diagnostics.c. trace_add_diagnostics runs after pass 1, and trace_add_stack_diagnostics after pass 2.
void trace_report_missing_file(struct trace_collection *collection, const struct trace_name *owner,
                               enum trace_role role, const char *consequence);
void trace_add_diagnostics(struct trace_collection *collection);
void trace_add_stack_diagnostics(void *collection);
