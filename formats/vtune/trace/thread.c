// Pass 1 over a thread's files: reads its names and sample timestamps.
#include "formats/vtune/trace/collection.h"

constexpr int INTERVAL_OFFSET = 18;
constexpr int STRING_TAG = 1;

// Returns nullptr if the first argument is not a string.
static const char *read_string_argument(struct cursor arguments, struct string_pool *strings)
{
    uint8_t tag = cursor_read_u8(&arguments);
    uint16_t size = cursor_read_u16(&arguments);
    const uint8_t *text = cursor_skip(&arguments, size);
    return tag == STRING_TAG && text && size && *text ? string_pool_add_bytes(strings, text, size) : nullptr;
}

static void read_thread_name(const char **name, const struct trace_record *record, struct string_pool *strings)
{
    const char *text = read_string_argument(record->arguments, strings);
    if (text)
        *name = text;
}

// The entry record's arguments are a constant, a version byte and the tid of the creating thread.
static uint32_t read_creator_tid(struct cursor arguments)
{
    constexpr uint32_t ENTRY_SIGNATURE = 0x80000072;
    constexpr int CREATOR_OFFSET = 5;
    return cursor_read_u32_at(arguments, 0) == ENTRY_SIGNATURE ? cursor_read_u32_at(arguments, CREATOR_OFFSET) : 0;
}

// True if the pthread_create call in `record` started a thread that the collector must have written files for.
static bool is_traced_thread_creation(const struct trace_collection *collection, const struct trace_process *process,
                                      const struct trace_record *record)
{
    // Two tag bytes, the pthread_t, the return value and the start routine. Only the 64-bit layout is known.
    constexpr size_t ARGUMENTS_SIZE = 22;
    constexpr int STATUS_OFFSET = 10;
    constexpr int ROUTINE_OFFSET = 14;
    // A thread that is created just before the process exits may never run.
    constexpr uint64_t MAX_START_DELAY_NS = 100'000'000;
    if (collection->host.is_windows || cursor_get_remaining(&record->arguments) != ARGUMENTS_SIZE ||
        cursor_read_u32_at(record->arguments, STATUS_OFFSET) ||
        trace_get_elapsed_ns(collection, record->ticks, process->lifetime.end) < MAX_START_DELAY_NS)
        return false;
    return !trace_modules_is_collector_code(&process->modules, cursor_read_u64_at(record->arguments, ROUTINE_OFFSET));
}

// Before VTune 2015 there was no .aux file, and the samples were in the .th file.
static void add_thread_file_diagnostics(struct trace_collection *collection, const struct trace_thread *thread,
                                        bool is_complete, bool has_aux_records)
{
    struct diagnostics *diagnostics = &collection->recording->diagnostics;
    // On Linux every thread is sampled when it starts, regardless of its lifetime.
    bool must_have_samples = collection->expects_samples && thread->interval_ns && !collection->host.is_windows;
    if (!thread->file.raw_file)
        trace_report_missing_file(collection, &thread->id, TRACE_FILE_THREAD,
                                  "The thread has no name of its own, and some of its stacks may be short");
    else if (is_complete && !thread->ticks.start)
        diagnostics_add(diagnostics, DIAGNOSTIC_TRUNCATED, thread->file.raw_file->path, 1, "The file holds no record");
    if (thread->samples.count || !is_complete)
        return;
    if (!thread->aux.raw_file && (must_have_samples || collection->has_aux_files))
        trace_report_missing_file(collection, &thread->id, TRACE_FILE_THREAD_AUX, "The thread's samples are lost");
    else if (thread->aux.raw_file && must_have_samples && !has_aux_records)
        diagnostics_add(diagnostics, DIAGNOSTIC_TRUNCATED, thread->aux.raw_file->path, 1,
                        "The file ends before the thread's first sample");
}

void trace_thread_scan(struct trace_collection *collection, struct trace_thread *thread)
{
    struct trace_process *process = &collection->processes.items[thread->process_index];
    struct string_pool *strings = &collection->recording->strings;
    trace_file_set_expansion_limit(&thread->file, &collection->expansion_budget);
    trace_file_set_expansion_limit(&thread->aux, &collection->expansion_budget);
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(&thread->file, &thread->aux);
    uint64_t sample_block_offset = UINT64_MAX;
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));) {
        trace_time_range_extend(&thread->ticks, record->ticks);
        trace_lifetime_add_record(&thread->lifetime, record);
        if (trace_record_is_sample(record)) {
            ARRAY_PUSH(&thread->samples,
                       (struct trace_sample){.ticks = record->ticks,
                                             .counter = record->cpu_time_100ns,
                                             .has_address = record->ip != 0,
                                             .starts_block = record->block_offset != sample_block_offset,
                                             .follows_gap = record->follows_lost_samples});
            sample_block_offset = record->block_offset;
        } else if (trace_record_is_stack(record)) {
            process->has_stacks = true;
        } else if (record->event == TRACE_EVENT_THREAD_ENTRY) {
            thread->creator_tid = read_creator_tid(record->arguments);
        } else if (record->call == TRACE_CALL_PTHREAD_CREATE) {
            thread->created_thread_count += is_traced_thread_creation(collection, process, record);
        } else if (record->payload_type == TRACE_INTERVAL) {
            thread->interval_ns = cursor_read_u32_at(record->payload, INTERVAL_OFFSET) * UINT64_C(1000);
        } else if (record->call == TRACE_CALL_NAME_THREAD) {
            read_thread_name(&thread->user_name, record, strings);
        } else if (record->call == TRACE_CALL_SYSTEM_THREAD_NAME) {
            read_thread_name(&thread->system_name, record, strings);
        }
    }
    thread->may_be_corrupt = trace_stream_may_be_corrupt(&stream);
    if (thread->interval_ns)
        collection->interval_ns = thread->interval_ns;
    bool is_complete = trace_stream_finish(&stream, &collection->expansion_budget, collection->recording);
    add_thread_file_diagnostics(collection, thread, is_complete, stream.sources[1].ticks != 0);
}

const char *trace_read_annotated_name(struct trace_collection *collection, struct trace_file *file, uint32_t *tid)
{
    const char *name = nullptr;
    trace_file_set_expansion_limit(file, &collection->expansion_budget);
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(file, nullptr);
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));) {
        if (record->event == TRACE_EVENT_START)
            *tid = record->tid;
        else if (record->call == TRACE_CALL_NAME_THREAD)
            read_thread_name(&name, record, &collection->recording->strings);
    }
    trace_stream_finish_metadata(&stream, &collection->expansion_budget, collection->recording);
    return name;
}
