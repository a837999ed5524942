// Reads a process file: the process name, modules, pauses and parallel regions.
#include "formats/vtune/trace/collection.h"

struct process_reader {
    struct trace_collection *collection;
    struct trace_process *process;
    struct trace_stack stack;
    struct trace_fork fork; // If `expects_stack` is set, the next record is this fork's stack.
    bool expects_stack;
    bool has_seen_pause, is_paused;
    uint64_t pause_start_ticks;
};

// The argument is a tag byte and a pointer-sized word.
static uint64_t parse_fork_id(struct cursor arguments)
{
    cursor_read_u8(&arguments);
    return cursor_get_remaining(&arguments) >= sizeof(uint64_t) ? cursor_read_u64(&arguments)
                                                                : cursor_read_u32(&arguments);
}

static void handle_stack_record(struct process_reader *reader, const struct trace_record *record)
{
    trace_stack_apply(&reader->stack, record);
    if (reader->expects_stack && !record->follows_gap)
        trace_forks_add(&reader->process->forks, reader->fork.id, reader->fork.ticks, &reader->stack);
}

static void handle_pause(struct process_reader *reader, uint64_t ticks)
{
    if (!reader->is_paused)
        reader->pause_start_ticks = ticks;
    reader->is_paused = reader->has_seen_pause = true;
}

// A collection that starts paused begins with a resume record.
static void handle_resume(struct process_reader *reader, uint64_t ticks)
{
    if (!reader->has_seen_pause)
        handle_pause(reader, reader->process->ticks.start);
    if (reader->is_paused && ticks > reader->pause_start_ticks)
        ARRAY_PUSH(&reader->process->pauses, (struct trace_time_range){reader->pause_start_ticks, ticks});
    reader->is_paused = false;
}

static void handle_record(struct process_reader *reader, const struct trace_record *record)
{
    struct trace_process *process = reader->process;
    struct string_pool *strings = &reader->collection->recording->strings;
    trace_time_range_extend(&process->ticks, record->ticks);
    trace_host_add_record(&reader->collection->host, record, strings);
    if (record->follows_gap)
        trace_stack_invalidate(&reader->stack);
    if (trace_record_is_stack(record))
        handle_stack_record(reader, record);
    else if (record->payload_type == TRACE_MODULES_32 || record->payload_type == TRACE_MODULES_64)
        trace_modules_add(&process->modules, record, strings);
    else if (record->payload_type == TRACE_PROCESS_NAME && !process->name)
        process->name = string_pool_add_bytes(strings, record->payload.next, cursor_get_remaining(&record->payload));
    else if (record->call == TRACE_CALL_PAUSE)
        handle_pause(reader, record->ticks);
    else if (record->call == TRACE_CALL_RESUME)
        handle_resume(reader, record->ticks);
    trace_lifetime_add_record(&process->lifetime, record);
    process->has_ended |= record->event == TRACE_EVENT_END;
    reader->expects_stack = record->call == TRACE_CALL_FORK;
    if (reader->expects_stack)
        reader->fork = (struct trace_fork){.id = parse_fork_id(record->arguments), .ticks = record->ticks};
}

void trace_process_read(struct trace_collection *collection, struct trace_process *process)
{
    struct process_reader reader = {.collection = collection, .process = process};
    trace_file_set_expansion_limit(&process->file, &collection->expansion_budget);
    trace_file_set_expansion_limit(&process->aux, &collection->expansion_budget);
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(&process->file, &process->aux);
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));)
        handle_record(&reader, record);
    if (reader.is_paused)
        handle_resume(&reader, process->ticks.end);
    process->is_complete = trace_stream_finish(&stream, &collection->expansion_budget, collection->recording);
    // The threads' timestamps are used instead.
    if (trace_stream_may_be_corrupt(&stream))
        process->lifetime = process->ticks = (struct trace_time_range){};
    if (process->is_complete && process->modules.is_incomplete)
        diagnostics_add(&collection->recording->diagnostics, DIAGNOSTIC_DAMAGED_RANGE, process->id.path, 1,
                        "A list of modules is broken, so some samples may have no module");
    process->modules.is_incomplete |= !process->is_complete || !process->has_ended;
    trace_forks_sort(&process->forks);
    trace_stack_release(&reader.stack);
}
