// Pass 2 over a thread's files: emits each sample with the stack record that follows it.
#include "formats/vtune/trace/collection.h"

struct thread_reader {
    const struct trace_collection *collection;
    const struct trace_process *process;
    struct trace_thread *thread;
    struct sample_sink *sink;
    struct trace_stack stack;
    size_t next_sample_index;
    const struct trace_sample *pending_sample; // The sample whose stack record is expected next, or nullptr.
    uint64_t pending_ip, pending_block_offset, emitted_count;
};

// The thread that forks a region also executes it, and then its stack already includes the fork's frames.
static bool is_same_stack(const struct trace_stack *a, const struct trace_stack *b)
{
    return a->words.count && b->words.count && a->sp <= b->words.items[0].address && b->sp <= a->words.items[0].address;
}

static const struct trace_stack *find_fork_stack(struct thread_reader *reader, const struct trace_record *record)
{
    if (!record->fork)
        return nullptr;
    const struct trace_stack *fork =
        trace_forks_find(&reader->process->forks, record->fork, reader->pending_sample->ticks);
    reader->thread->missing_fork_count += !fork;
    return fork && !is_same_stack(fork, &reader->stack) ? fork : nullptr;
}

static void emit_sample(struct thread_reader *reader, const struct trace_stack *stack, const struct trace_stack *fork)
{
    const struct trace_host *host = &reader->collection->host;
    struct raw_user_state state = trace_stack_get_user_state(stack, host->is_windows), fork_state;
    if (fork) {
        fork_state = trace_stack_get_user_state(fork, host->is_windows);
        state.parent_state = &fork_state;
    }
    reader->sink->add_sample(reader->sink,
                             &(struct raw_sample){.time = trace_host_convert_to_ns(host, reader->pending_sample->ticks),
                                                  .period = reader->pending_sample->cpu_ns,
                                                  .ip = reader->pending_ip,
                                                  .pid = (int32_t)reader->thread->id.pid,
                                                  .tid = (int32_t)reader->thread->id.tid,
                                                  .cpu = -1,
                                                  .space = SPACE_USER,
                                                  .user_state = reader->process->has_stacks ? &state : nullptr});
    reader->emitted_count++;
    reader->pending_sample = nullptr;
}

// If other samples have stacks, one without a stack must be marked incomplete, not treated as a root frame.
static void emit_stackless_sample(struct thread_reader *reader)
{
    if (reader->pending_sample)
        emit_sample(reader,
                    &(struct trace_stack){.ip = reader->pending_ip, .is_32_bit = reader->process->modules.is_32_bit},
                    nullptr);
}

static void handle_stack_record(struct thread_reader *reader, const struct trace_record *record)
{
    // After a lost block, the first stack belongs to a sample of that block.
    if (reader->pending_sample && record->block_offset != reader->pending_block_offset &&
        record->ip != reader->pending_ip)
        emit_stackless_sample(reader);
    trace_stack_apply(&reader->stack, record);
    if (!reader->pending_sample)
        return;
    reader->thread->incomplete_stack_count += !reader->stack.is_complete;
    emit_sample(reader, &reader->stack, find_fork_stack(reader, record));
}

// Skips the samples from pass 1 whose records have since become unreadable.
static void handle_sample_record(struct thread_reader *reader, const struct trace_record *record)
{
    const struct trace_thread *thread = reader->thread;
    while (reader->next_sample_index < thread->samples.count) {
        const struct trace_sample *sample = &thread->samples.items[reader->next_sample_index++];
        if (sample->ticks == record->ticks) {
            reader->pending_sample = sample->cpu_ns == TRACE_NOT_COUNTED ? nullptr : sample;
            reader->pending_ip = record->ip;
            reader->pending_block_offset = record->block_offset;
            if (sample->follows_gap)
                trace_stack_invalidate(&reader->stack);
            return;
        }
    }
}

void trace_read_sample_range(void *context, size_t range_index, struct sample_sink *sink)
{
    struct trace_collection *collection = context;
    struct trace_thread *thread = &collection->threads.items[range_index];
    struct thread_reader reader = {.collection = collection,
                                   .process = &collection->processes.items[thread->process_index],
                                   .thread = thread,
                                   .sink = sink};
    SCOPED_VALUE(trace_stream) struct trace_stream stream = trace_stream_open(&thread->file, &thread->aux);
    for (const struct trace_record *record; (record = trace_stream_read_record(&stream));) {
        if (record->follows_gap || !trace_record_is_stack(record))
            emit_stackless_sample(&reader);
        if (record->follows_gap)
            trace_stack_invalidate(&reader.stack);
        if (trace_record_is_sample(record))
            handle_sample_record(&reader, record);
        else if (trace_record_is_stack(record))
            handle_stack_record(&reader, record);
    }
    emit_stackless_sample(&reader);
    sink->unreadable_sample_count += thread->counted_sample_count - reader.emitted_count;
    trace_stack_release(&reader.stack);
}
