// State shared by the readers of dicer.db.
#pragma once

#include "base/os/database.h"
#include "formats/vtune/pauses.h"

enum dicer_time_class { DICER_UNCLASSIFIED, DICER_EFFECTIVE, DICER_SPIN, DICER_OVERHEAD };

// A row of dd_sample: the stack, CPU and event of a set of samples.
struct dicer_sample_context {
    int64_t row;
    uint32_t event, stack, charged_stack;
    uint32_t uncharged_frame_count;
    int32_t cpu;
    enum dicer_time_class time_class;
    bool has_null_address;
};

// A row of dd_wait: the waiting stack, the synchronization object and the signaling stack.
struct dicer_wait_context {
    struct dicer_sample_context context;
    uint32_t signal_stack; // Or NO_ID.
    int64_t object;        // A row of dd_sync_object, or -1.
};

struct dicer_wait {
    uint64_t time, duration_ns;
    uint32_t context_id, thread; // Either may be NO_ID.
};

struct dicer_thread {
    int64_t row;
    int32_t pid, tid;
};

struct dicer_sample {
    uint64_t time, period;
    uint32_t context_id, thread; // Either may be NO_ID.
    bool is_timer;               // A user-mode sample, whose period is CPU time.
};

struct dicer_event {
    bool is_sampled;          // If false, its rows are whole-run counts without a code location.
    uint64_t whole_run_count; // Of an event that is not sampled.
};

struct dicer_reader {
    const char *path;
    sqlite3 *database;
    struct recording *recording;
    ID_TABLE(struct dicer_sample_context, event) contexts;
    ID_TABLE(struct dicer_thread, pid) threads;
    ID_TABLE_KEYED(struct dicer_wait_context, sizeof(int64_t)) wait_contexts;
    ARRAY(struct dicer_sample) samples;
    ARRAY(struct dicer_wait) waits;
    uint32_t class_key, object_key, signal_key; // Of the attributes.
    ARRAY(struct dicer_event) events;           // Parallel to the recording's event array.
    vtune_pauses pauses;
    uint64_t paused_cpu_ns;
    bool allows_corruption;
    uint64_t corrupt_row_count;
    uint32_t unknown_event; // Index of the event for samples without a valid event.
    uint32_t clock_event;   // Index of the event for timer samples.
};

typedef void dicer_row_visitor(void *context, sqlite3_stmt *row);

// database.c
[[nodiscard]] struct error *dicer_run_query(struct dicer_reader *reader, const char *sql, dicer_row_visitor *visitor,
                                            void *context);
// For tables that only some versions or analyses have.
[[nodiscard]] struct error *dicer_run_optional_query(struct dicer_reader *reader, const char *sql,
                                                     dicer_row_visitor *visitor, void *context);
// `time` is in units of 0.1 ns.
void dicer_add_sample_row(struct dicer_reader *reader, int64_t time, int64_t period, int64_t context_row,
                          int64_t thread_row, bool is_timer);

static inline uint64_t dicer_convert_ticks_to_ns(int64_t ticks)
{
    constexpr int TICKS_PER_NS = 10;
    return (uint64_t)MAX(ticks, 0) / TICKS_PER_NS;
}

static inline struct dicer_thread dicer_get_thread(const struct dicer_reader *reader, uint32_t id)
{
    return id == NO_ID ? (struct dicer_thread){.pid = -1, .tid = -1} : reader->threads.rows[id];
}

// Returns -1 if `column` is NULL. The database uses both for an absent reference.
static inline int64_t dicer_get_foreign_key(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? -1 : sqlite3_column_int64(row, column);
}

// frames.c. Fills the recording's stacks and the reader's `contexts` and `wait_contexts`.
[[nodiscard]] struct error *dicer_read_contexts(struct dicer_reader *reader);
// side_files.c
[[nodiscard]] struct error *dicer_read_side_files(struct dicer_reader *reader, bool *has_rows);
// waits.c. Call dicer_read_waits after the last event is added. dicer_emit_waits passes the waits to `sink` as samples.
[[nodiscard]] struct error *dicer_read_waits(struct dicer_reader *reader);
void dicer_emit_waits(const struct dicer_reader *reader, struct sample_sink *sink);
