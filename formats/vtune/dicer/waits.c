// Reads the waits and the thread lifetimes of dicer.db.
#include "formats/vtune/dicer/database.h"

constexpr int WAIT_LIMIT = 1 << 27;

static void add_sched_event(struct dicer_reader *reader, uint32_t thread, enum sched_event_kind kind, uint64_t time,
                            uint64_t value)
{
    struct dicer_thread task = dicer_get_thread(reader, thread);
    if (time)
        sched_event_log_add_event(&reader->recording->sched_events,
                                  &(struct raw_sched_event){time, value, task.pid, task.tid, -1, (uint8_t)kind}, NO_ID,
                                  NO_ID);
}

static uint32_t find_row_thread(struct dicer_reader *reader, sqlite3_stmt *row)
{
    return ID_FIND(&reader->threads, &(struct dicer_thread){.row = dicer_get_foreign_key(row, 0)});
}

static void read_wait(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    int64_t start = MAX(sqlite3_column_int64(row, 1), 0), end = sqlite3_column_int64(row, 2);
    struct dicer_wait_context key = {{.row = dicer_get_foreign_key(row, 3)}};
    struct dicer_wait wait = {dicer_convert_ticks_to_ns(start), dicer_convert_ticks_to_ns(MAX(end, start) - start),
                              ID_FIND(&reader->wait_contexts, &key), find_row_thread(reader, row)};
    reader->corrupt_row_count += end < start || (wait.context_id == NO_ID && key.context.row >= 0);
    if (reader->waits.count == WAIT_LIMIT)
        return;
    ARRAY_PUSH(&reader->waits, wait);
    add_sched_event(reader, wait.thread, SCHED_RECORDED_WAIT, wait.time, wait.duration_ns);
}

static void read_thread_lifetime(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    add_sched_event(reader, find_row_thread(reader, row), SCHED_THREAD_START,
                    dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 1)), 0);
    add_sched_event(reader, find_row_thread(reader, row), SCHED_THREAD_EXIT,
                    dicer_convert_ticks_to_ns(sqlite3_column_int64(row, 2)), 0);
}

static void read_sync_object(void *context, sqlite3_stmt *row)
{
    struct dicer_reader *reader = context;
    struct recording *recording = reader->recording;
    const char *name = string_pool_add(&recording->strings, database_get_text(row, 1));
    ID_INTERN(&recording->label_texts,
              &(struct raw_label_text){reader->object_key, (uint64_t)sqlite3_column_int64(row, 0),
                                       *name ? name : "[Unknown]"});
}

struct error *dicer_read_waits(struct dicer_reader *reader)
{
    TRY(dicer_run_optional_query(reader,
                                 "SELECT b.dd_thread, d.start_tsc, d.end_tsc, d.attr FROM wait_data d "
                                 "LEFT JOIN dd_band b ON b.rowid = d.__bucket_idx",
                                 read_wait, reader));
    if (!reader->waits.count)
        return nullptr;
    reader->object_key = recording_add_attribute(reader->recording, LABEL_SYNC_OBJECT);
    reader->signal_key = recording_add_attribute(reader->recording, LABEL_WAKER_STACK);
    recording_add_state_events(reader->recording, STATES_FROM_WAITS);
    TRY(dicer_run_optional_query(reader, "SELECT rowid, name FROM dd_sync_object", read_sync_object, reader));
    return dicer_run_optional_query(reader, "SELECT rowid, entry_tsc, close_tsc FROM dd_thread", read_thread_lifetime,
                                    reader);
}

void dicer_emit_waits(const struct dicer_reader *reader, struct sample_sink *sink)
{
    static const struct dicer_wait_context unknown_context = {{.stack = NO_ID}, NO_ID, -1};
    ARRAY_EACH(wait, &reader->waits) {
        const struct dicer_wait_context *wait_context =
            wait->context_id == NO_ID ? &unknown_context : &reader->wait_contexts.rows[wait->context_id];
        struct dicer_thread thread = dicer_get_thread(reader, wait->thread);
        struct raw_label labels[2];
        struct raw_sample sample = {.time = wait->time,
                                    .period = wait->duration_ns,
                                    .event = reader->recording->first_state_event + STATE_BLOCKED,
                                    .pid = thread.pid,
                                    .tid = thread.tid,
                                    .cpu = -1,
                                    .space = SPACE_UNKNOWN,
                                    .labels = labels,
                                    .stack = wait_context->context.stack,
                                    .uncharged_frame_count = wait_context->context.uncharged_frame_count};
        struct raw_label_text object = {reader->object_key, (uint64_t)wait_context->object};
        if (ID_FIND(&reader->recording->label_texts, &object) != NO_ID)
            labels[sample.label_count++] = (struct raw_label){reader->object_key, object.value};
        if (wait_context->signal_stack != NO_ID)
            labels[sample.label_count++] = (struct raw_label){reader->signal_key, wait_context->signal_stack};
        sink->add_sample(sink, &sample);
    }
}
