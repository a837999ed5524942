#include "finalize/import/import_thread.h"

#include "base/cursor.h"
#include "finalize/import/data_address.h"

// A sample without a timestamp uses the task's last state.
constexpr uint64_t MAX_TIMESTAMP = UINT64_MAX - 1;

static void load_task(struct import_thread *thread, struct cached_task *task, int32_t pid, int32_t tid, uint64_t time)
{
    task->state = process_tracker_get_task_state(thread->shared_tables->tracker, pid, tid, time);
    task->pid = pid;
    task->tid = tid;
    for (size_t i = 0; i < COUNT_OF(task->contexts); i++)
        task->contexts[i].event = NO_ID;
}

HOT_INLINE struct cached_task *get_task(struct import_thread *thread, int32_t pid, int32_t tid, uint64_t time)
{
    struct cached_task *task = &thread->tasks[(uint32_t)tid % TASK_CACHE_SIZE];
    if (!time)
        time = thread->sink.logical_time ? thread->sink.logical_time : MAX_TIMESTAMP;
    if (task->tid != tid || task->pid != pid || time < task->state.start_time || time >= task->state.end_time)
        load_task(thread, task, pid, tid, time);
    return task;
}

HOT_INLINE struct cached_task *get_sample_task(struct import_thread *thread, const struct raw_sample *sample)
{
    return get_task(thread, sample->pid, sample->tid, sample->time);
}

// Interns the labels that belong in a context. Some apply only to the sampled event, not to its group members.
static uint32_t intern_labels(struct import_thread *thread, const struct task_state *task,
                              const struct raw_sample *sample, bool is_sampled_event)
{
    uint32_t label_set = NO_ID;
    for (uint32_t i = 0; i < MIN(sample->label_count, LABELS_PER_SAMPLE_LIMIT); i++) {
        const struct shared_attribute *attribute = &thread->shared_tables->attributes[sample->labels[i].key];
        if (attribute->column != NO_ID)
            continue;
        struct raw_label label = sample->labels[i];
        const struct raw_attribute *raw_attribute = &thread->shared_tables->recording->attributes.rows[label.key];
        if (raw_attribute->is_event_specific && !is_sampled_event)
            continue;
        if (attribute->kind == ATTRIBUTE_STACK) {
            label.value = raw_attribute->form == VALUE_ADDRESS
                              ? import_thread_intern_data_stack(thread, task, label.value)
                              : thread->shared_tables->recorded_stacks[label.value];
            if (label.value == NO_ID)
                continue;
        }
        label_set = SHARED_INTERN(&thread->shared_tables->labels,
                                  &(struct shared_label){label.value, nullptr, label_set, label.key});
    }
    return label_set;
}

HOT_INLINE uint32_t get_context_id(struct import_thread *thread, struct cached_task *task, uint32_t event, int32_t cpu,
                                   uint32_t labels)
{
    struct cached_context *slot = &task->contexts[(event + (uint32_t)cpu + labels) % COUNT_OF(task->contexts)];
    if (slot->event != event || slot->cpu != cpu || slot->labels != labels) {
        const struct task_state *state = &task->state;
        struct shared_context context = {state->command, event,     state->process, state->thread,
                                         labels,         task->pid, task->tid,      cpu};
        *slot = (struct cached_context){event, labels, cpu, SHARED_INTERN(&thread->shared_tables->contexts, &context)};
    }
    return slot->id;
}

static struct shared_location resolve_location(const struct import_thread *thread, const struct task_state *task,
                                               enum address_space space, uint64_t address, bool is_return)
{
    // A call can be the last instruction of a mapping.
    struct module_offset module_offset =
        process_tracker_resolve_address(thread->shared_tables->tracker, task, space, address - is_return);
    // Invalid frame pointers yield arbitrarily many unmapped addresses, which are merged into one location.
    bool is_unmapped_return = is_return && module_offset.module == MODULE_TABLE_UNMAPPED;
    return (struct shared_location){is_unmapped_return ? 0 : module_offset.offset + is_return, module_offset.module,
                                    is_return};
}

static bool is_repeated_unmapped_frame(const struct import_thread *thread, struct shared_location location)
{
    return location.module == MODULE_TABLE_UNMAPPED && thread->frames.count &&
           memcmp(&location, &ARRAY_LAST(&thread->frames), sizeof location) == 0;
}

static enum address_space get_marker_space(uint64_t marker)
{
    if (marker == CALLCHAIN_CONTEXT_KERNEL)
        return SPACE_KERNEL;
    return marker == CALLCHAIN_CONTEXT_USER ? SPACE_USER : SPACE_GUEST;
}

// Interns and clears `thread->frames`. The outer frames usually match `last_stack`, and need no lookup.
static uint32_t intern_frames(struct import_thread *thread)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    uint32_t stack = NO_ID;
    for (size_t depth = 0; thread->frames.count; depth++) {
        const struct shared_location *frame = &thread->frames.items[--thread->frames.count];
        if (depth == thread->last_stack.count ||
            memcmp(frame, &thread->last_stack.items[depth].location, sizeof *frame) != 0) {
            stack = SHARED_INTERN(&shared_tables->stacks,
                                  &(struct stack){stack, SHARED_INTERN(&shared_tables->locations, frame)});
            thread->last_stack.count = depth;
            ARRAY_PUSH(&thread->last_stack, (struct interned_frame){*frame, stack});
        }
        stack = thread->last_stack.items[depth].stack;
    }
    return stack;
}

static uint32_t intern_callers(struct import_thread *thread, const struct task_state *task, enum address_space space,
                               const uint8_t *callchain, size_t count)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    struct cursor entries = cursor_create(callchain, count * 8, false);
    bool is_return = true;
    while (cursor_get_remaining(&entries) && thread->frames.count < STACK_DEPTH_LIMIT) {
        uint64_t entry = cursor_read_u64(&entries);
        if (thread->frames.count == STACK_DEPTH_LIMIT - 1 || entry == CHAIN_END_SKIPPED || entry == CHAIN_END_UNKNOWN) {
            enum stack_end end = entry == CHAIN_END_UNKNOWN ? STACK_END_UNKNOWN : STACK_END_SKIPPED;
            ARRAY_PUSH(&thread->frames, (struct shared_location){end, MODULE_TABLE_STACK_END, false});
        } else if (entry == CHAIN_STITCH) {
            ARRAY_PUSH(&thread->frames, (struct shared_location){STACK_END_STITCH, MODULE_TABLE_STACK_END, false});
        } else if (entry >= CALLCHAIN_CONTEXT_MIN) {
            space = get_marker_space(entry);
            is_return = false;
        } else if (entry) {
            struct shared_location location = resolve_location(thread, task, space, entry, is_return);
            SHARED_PREFETCH(&shared_tables->locations, &location);
            if (!is_repeated_unmapped_frame(thread, location))
                ARRAY_PUSH(&thread->frames, location);
            is_return = true;
        }
    }
    return intern_frames(thread);
}

static uint64_t pack_halves(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

static uint32_t get_low_half(uint64_t word)
{
    return (uint32_t)word;
}

static uint32_t get_high_half(uint64_t word)
{
    return (uint32_t)(word >> 32);
}

HOT_INLINE void set_callchain_key(struct lookup_cache_key *key, const struct task_state *task, enum address_space space,
                                  const uint8_t *entries, size_t count)
{
    struct hash128 hash = hash128_compute(entries, count * 8);
    lookup_cache_key_set(key, hash.low, hash.high, pack_halves(task->user_space, task->kernel_space), space);
}

HOT_INLINE uint32_t get_callchain_stack(struct import_thread *thread, const struct task_state *task,
                                        const struct lookup_cache_key *key, const uint8_t *entries, size_t count)
{
    uint32_t stack;
    if (!lookup_cache_get(&thread->shared_tables->callchain_cache, key, &stack)) {
        stack = intern_callers(thread, task, (enum address_space)lookup_cache_key_get_mode(key), entries, count);
        lookup_cache_put(&thread->shared_tables->callchain_cache, key, stack);
    }
    return stack;
}

HOT_INLINE uint32_t compute_caller_stack(struct import_thread *thread, const struct task_state *task,
                                         const struct raw_sample *sample)
{
    struct cursor entries = cursor_create(sample->callchain, sample->callchain_length * 8, false);
    if (unwinder_is_needed(&thread->unwinder, sample))
        entries = unwinder_build_callchain(&thread->unwinder, task, sample);
    size_t count = cursor_get_remaining(&entries) / 8;
    if (!count)
        return NO_ID;
    struct lookup_cache_key key;
    set_callchain_key(&key, task, sample->space, entries.next, count);
    return get_callchain_stack(thread, task, &key, entries.next, count);
}

static uint32_t get_caller_stack(struct import_thread *thread, const struct task_state *task,
                                 const struct raw_sample *sample)
{
    struct unwind_cache_entry *cache_entry =
        sample->user_state && !sample->callchain_length
            ? unwind_cache_get_entry(&thread->unwind_cache, sample->user_state, task->user_space)
            : nullptr;
    if (cache_entry && cache_entry->is_filled) {
        thread->unwinder.status_counts[cache_entry->status]++;
        return cache_entry->stack;
    }
    uint32_t stack = compute_caller_stack(thread, task, sample);
    if (cache_entry)
        *cache_entry = (struct unwind_cache_entry){cache_entry->hash, stack, thread->unwinder.last_status, true};
    return stack;
}

// The words of a leaf's key.
enum { LEAF_ADDRESS, LEAF_CALLERS_AND_CONTEXT, LEAF_SPACES };

static struct shared_location resolve_leaf_location(const struct import_thread *thread,
                                                    const struct lookup_cache_key *key)
{
    struct task_state task = {.user_space = get_low_half(key->words[LEAF_SPACES]),
                              .kernel_space = get_high_half(key->words[LEAF_SPACES])};
    return resolve_location(thread, &task, (enum address_space)lookup_cache_key_get_mode(key), key->words[LEAF_ADDRESS],
                            false);
}

// Each stage runs for all queued leaves before the next, so that their CPU cache misses overlap.
static void resolve_queue(struct import_thread *thread)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    const struct queued_leaf *misses[QUEUE_CAPACITY];
    struct shared_location locations[QUEUE_CAPACITY];
    struct stack stacks[QUEUE_CAPACITY];
    struct shared_total totals[QUEUE_CAPACITY];
    uint32_t ids[QUEUE_CAPACITY];
    size_t count = 0;
    for (const struct queued_leaf *leaf = thread->queue; leaf < thread->queue + thread->queue_length; leaf++)
        if (!lookup_cache_get(&shared_tables->leaf_cache, &leaf->key, leaf->total))
            misses[count++] = leaf;
    for (size_t i = 0; i < count; i++) {
        locations[i] = resolve_leaf_location(thread, &misses[i]->key);
        SHARED_PREFETCH(&shared_tables->locations, &locations[i]);
    }
    SHARED_INTERN_ALL(&shared_tables->locations, locations, count, ids);
    for (size_t i = 0; i < count; i++) {
        stacks[i] = (struct stack){get_low_half(misses[i]->key.words[LEAF_CALLERS_AND_CONTEXT]), ids[i]};
        SHARED_PREFETCH(&shared_tables->stacks, &stacks[i]);
    }
    SHARED_INTERN_ALL(&shared_tables->stacks, stacks, count, ids);
    for (size_t i = 0; i < count; i++) {
        totals[i] = (struct shared_total){.context = get_high_half(misses[i]->key.words[LEAF_CALLERS_AND_CONTEXT]),
                                          .stack = ids[i]};
        SHARED_PREFETCH(&shared_tables->totals, &totals[i]);
    }
    SHARED_INTERN_ALL(&shared_tables->totals, totals, count, ids);
    for (size_t i = 0; i < count; i++) {
        *misses[i]->total = ids[i];
        lookup_cache_put(&shared_tables->leaf_cache, &misses[i]->key, ids[i]);
    }
    thread->queue_length = 0;
}

static uint32_t intern_recorded_total(struct shared_tables *shared_tables, uint32_t context,
                                      const struct raw_sample *sample)
{
    struct shared_total total = {context, shared_tables->recorded_stacks[sample->stack], sample->uncharged_frame_count};
    return SHARED_INTERN(&shared_tables->totals, &total);
}

static void flush_sched_events(struct import_thread *thread)
{
    ARRAY_EACH(pending_event, &thread->pending_sched_events) {
        const struct shared_total *total = SHARED_ROW(
            &thread->shared_tables->totals, thread->pending_batch.samples.items[pending_event->sample_index].key);
        sched_event_log_add_event(&thread->sink.sched_events, &pending_event->event, total->context, total->stack);
    }
    thread->pending_sched_events.count = 0;
}

static void add_pending_periods(struct import_thread *thread)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    bool has_one_event = shared_tables->recording->events.count == 1;
    ARRAY_EACH(sample, &thread->pending_batch.samples) {
        uint32_t event =
            has_one_event
                ? 0
                : SHARED_ROW(&shared_tables->contexts, SHARED_ROW(&shared_tables->totals, sample->key)->context)->event;
        if (event < thread->histograms.count && thread->histograms.items[event])
            period_histogram_add(thread->histograms.items[event], sample->period);
    }
}

void import_thread_flush(struct import_thread *thread)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    if (!thread->pending_batch.samples.count)
        return;
    resolve_queue(thread);
    flush_sched_events(thread);
    if (thread->histograms.count)
        add_pending_periods(thread);
    sharded_counters_add(&shared_tables->counters, thread->index, thread->pending_batch.samples.items,
                         thread->pending_batch.samples.count);
    for (uint32_t key = 0; key < shared_tables->recording->attributes.count; key++) {
        struct shared_attribute *attribute = &shared_tables->attributes[key];
        if (attribute->column != NO_ID && thread->pending_batch.columns.buffers.items[attribute->column].next)
            attribute->has_values = true;
    }
    struct chunk chunk = chunk_encode(&thread->codec, shared_tables->dictionary, &thread->pending_batch);
    chunk.last_time = MAX(chunk.last_time, thread->max_end_time);
    result_writer_add_chunk(shared_tables->writer, &chunk);
    thread->pending_batch.samples.count = thread->max_end_time = 0;
}

static void fill_columns(struct import_thread *thread, const struct raw_sample *sample, uint32_t event, size_t position)
{
    struct column_writer *columns = &thread->pending_batch.columns;
    for (const struct raw_label *label = sample->labels; label < sample->labels + sample->label_count; label++) {
        uint32_t column = thread->shared_tables->attributes[label->key].column;
        if (column == NO_ID ||
            (event != sample->event && thread->shared_tables->recording->attributes.rows[label->key].is_event_specific))
            continue;
        column_writer_add_value(columns, column, position, label->value);
    }
}

static uint64_t intern_list_value(struct import_thread *thread, const struct payload_field *field, uint32_t column,
                                  struct cursor bytes)
{
    payload_format_array(field, bytes, &thread->list_text);
    return column_writer_intern_text(&thread->pending_batch.columns, column, strbuf_get_string(&thread->list_text),
                                     thread->list_text.length);
}

// A field that does not lie within the payload has no value.
HOT_INLINE void fill_fields(struct import_thread *thread, const payload_fields *field_list, struct cursor payload,
                            size_t position)
{
    struct column_writer *columns = &thread->pending_batch.columns;
    const struct shared_attribute *attributes = thread->shared_tables->attributes;
    const payload_fields fields = *field_list;
    ARRAY_EACH(field, &fields) {
        uint32_t column = attributes[field->key].column;
        struct cursor bytes = field->form == VALUE_TEXT ? payload_read_bytes(field, payload) : payload;
        uint64_t value = field->form == VALUE_TEXT ? 0 : payload_read_number(field, &bytes);
        if (bytes.overrun)
            continue;
        if (field->form == VALUE_TEXT && field->item_size)
            value = intern_list_value(thread, field, column, bytes);
        else if (field->form == VALUE_TEXT)
            value = column_writer_intern_text(columns, column, (const char *)bytes.next, cursor_get_remaining(&bytes));
        column_writer_add_value(columns, column, position, value);
    }
}

// The state that all counter values of one sample share.
struct resolved_sample {
    const struct raw_sample *raw_sample;
    struct cached_task *task;
    uint32_t callers, labels;
};

// Writes the key in place: copying a struct that was just written would stall store forwarding.
HOT_INLINE void queue_leaf(struct import_thread *thread, const struct task_state *task, uint64_t ip,
                           enum address_space space, uint64_t callers_and_context, uint32_t *total)
{
    struct queued_leaf *leaf = &thread->queue[thread->queue_length++];
    lookup_cache_key_set(&leaf->key, ip, callers_and_context, pack_halves(task->user_space, task->kernel_space), space);
    leaf->total = total;
    __builtin_prefetch(lookup_cache_get_bucket(&thread->shared_tables->leaf_cache, &leaf->key));
}

HOT_INLINE void flush_full_buffers(struct import_thread *thread)
{
    if (thread->queue_length == QUEUE_CAPACITY)
        resolve_queue(thread);
    if (thread->pending_batch.samples.count == thread->shared_tables->chunk_size ||
        thread->pending_batch.columns.size >= COLUMNS_FULL_SIZE)
        import_thread_flush(thread);
}

HOT_INLINE void add_value(struct import_thread *thread, struct resolved_sample resolved_sample, struct raw_value value)
{
    const struct raw_sample *sample = resolved_sample.raw_sample;
    uint32_t context = get_context_id(thread, resolved_sample.task, value.event, sample->cpu, resolved_sample.labels);
    size_t position = thread->pending_batch.samples.count++;
    struct timed_sample *timed_sample = &thread->pending_batch.samples.items[position];
    *timed_sample = (struct timed_sample){sample->time, value.period, 0};
    if (sample->label_count)
        fill_columns(thread, sample, value.event, position);
    if (sample->payload && value.event == sample->event)
        fill_fields(thread, sample->payload->fields, sample->payload->bytes, position);
    if (thread->shared_tables->recorded_stacks && sample->stack != NO_ID)
        timed_sample->key = intern_recorded_total(thread->shared_tables, context, sample);
    else
        queue_leaf(thread, &resolved_sample.task->state, sample->ip, sample->space,
                   pack_halves(resolved_sample.callers, context), &timed_sample->key);
    flush_full_buffers(thread);
}

static void add_values(struct import_thread *thread, struct resolved_sample resolved_sample)
{
    const struct raw_sample *sample = resolved_sample.raw_sample;
    uint32_t event_labels = resolved_sample.labels,
             group_labels =
                 event_labels == NO_ID ? NO_ID : intern_labels(thread, &resolved_sample.task->state, sample, false);
    for (const struct raw_value *value = sample->values; value < sample->values + sample->value_count; value++) {
        resolved_sample.labels = value->event == sample->event ? event_labels : group_labels;
        add_value(thread, resolved_sample, *value);
    }
}

static void update_max_end_time(struct import_thread *thread, uint64_t time, uint64_t duration_ns)
{
    thread->max_end_time = MAX(thread->max_end_time, MIN(add_saturating(time, duration_ns), INT64_MAX));
}

// For the sample that is added next.
HOT_INLINE void queue_sched_events(struct import_thread *thread, const struct raw_sched_event *sched_events,
                                   uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        ARRAY_PUSH(&thread->pending_sched_events,
                   (struct pending_sched_event){sched_events[i], thread->pending_batch.samples.count});
}

static void add_sample(struct sample_sink *sink, const struct raw_sample *sample)
{
    struct import_thread *thread = (struct import_thread *)sink;
    struct resolved_sample resolved_sample = {sample, get_sample_task(thread, sample), NO_ID, NO_ID};
    if (sample->callchain_length || unwinder_is_needed(&thread->unwinder, sample))
        resolved_sample.callers = get_caller_stack(thread, &resolved_sample.task->state, sample);
    if (sample->label_count)
        resolved_sample.labels = intern_labels(thread, &resolved_sample.task->state, sample, true);
    queue_sched_events(thread, sample->sched_events, sample->sched_event_count);
    if (sample->event >= thread->shared_tables->first_state_event)
        update_max_end_time(thread, sample->time, sample->period);
    if (!sample->value_count)
        add_value(thread, resolved_sample, (struct raw_value){sample->event, sample->period});
    else
        add_values(thread, resolved_sample);
}

OUT_OF_LINE void add_tracepoint_data(struct import_thread *thread, const struct tracepoint_data *trace)
{
    queue_sched_events(thread, trace->sched_events, trace->sched_event_count);
    fill_fields(thread, trace->fields, cursor_create(trace->payload, trace->payload_size, false),
                thread->pending_batch.samples.count);
}

// The first loop prefetches the buckets of the callchain cache.
static void add_sample_batch(struct sample_sink *sink, const struct compact_sample *samples, size_t count)
{
    struct import_thread *thread = (struct import_thread *)sink;
    struct lookup_cache_key callchain_keys[SAMPLE_BATCH_LIMIT];
    for (size_t i = 0; i < count; i++) {
        const struct compact_sample *sample = &samples[i];
        if (!sample->callchain_length)
            continue;
        const struct task_state *task = &get_task(thread, sample->pid, sample->tid, sample->time)->state;
        set_callchain_key(&callchain_keys[i], task, sample->space, sample->callchain, sample->callchain_length);
        __builtin_prefetch(lookup_cache_get_bucket(&thread->shared_tables->callchain_cache, &callchain_keys[i]));
    }
    for (size_t i = 0; i < count; i++) {
        const struct compact_sample *sample = &samples[i];
        struct cached_task *task = get_task(thread, sample->pid, sample->tid, sample->time);
        uint32_t context = get_context_id(thread, task, sample->event, sample->cpu, NO_ID), callers = NO_ID;
        if (sample->callchain_length)
            callers = get_callchain_stack(thread, &task->state, &callchain_keys[i], sample->callchain,
                                          sample->callchain_length);
        if (sample->tracepoint)
            add_tracepoint_data(thread, sample->tracepoint);
        struct timed_sample *timed_sample = &thread->pending_batch.samples.items[thread->pending_batch.samples.count++];
        timed_sample->time = sample->time;
        timed_sample->period = sample->period;
        queue_leaf(thread, &task->state, sample->ip, sample->space, pack_halves(callers, context), &timed_sample->key);
        flush_full_buffers(thread);
    }
}

static void add_branches(struct sample_sink *sink, const struct raw_sample *sample)
{
    struct import_thread *thread = (struct import_thread *)sink;
    if (!sink->branches.count)
        return;
    struct cached_task *task = get_sample_task(thread, sample);
    uint32_t labels = intern_labels(thread, &task->state, sample, false);
    struct branch_scope scope = {get_context_id(thread, task, sample->event, sample->cpu, labels),
                                 task->state.user_space, task->state.kernel_space, sample->space == SPACE_GUEST};
    branch_writer_add(&thread->branch_writer, scope, sample->time, sink->branches.items, sink->branches.count);
}

const struct task_state *import_thread_get_task_state(struct import_thread *thread, const struct raw_sample *sample)
{
    return &get_sample_task(thread, sample)->state;
}

uint32_t import_thread_intern_data_stack(struct import_thread *thread, const struct task_state *task, uint64_t address)
{
    struct shared_tables *shared_tables = thread->shared_tables;
    struct module_offset module_offset = resolve_data_address(shared_tables->tracker, task, address);
    if (module_offset.module == NO_ID)
        return NO_ID;
    return shared_tables_intern_leaf_stack(
        shared_tables, (struct shared_location){module_offset.offset, module_offset.module, .is_data = true});
}

uint32_t import_thread_intern_total(struct import_thread *thread, const struct raw_sample *sample, uint32_t labels,
                                    uint32_t stack)
{
    uint32_t context = get_context_id(thread, get_sample_task(thread, sample), sample->event, sample->cpu, labels);
    return SHARED_INTERN(&thread->shared_tables->totals, &(struct shared_total){.context = context, .stack = stack});
}

void import_thread_add_state_interval(struct import_thread *thread, uint64_t time, uint64_t duration_ns, uint32_t total)
{
    thread->pending_batch.samples.items[thread->pending_batch.samples.count++] =
        (struct timed_sample){time, duration_ns, total};
    update_max_end_time(thread, time, duration_ns);
    if (thread->pending_batch.samples.count == thread->shared_tables->chunk_size)
        import_thread_flush(thread);
}

void import_thread_init(struct import_thread *thread)
{
    const struct shared_tables *shared_tables = thread->shared_tables;
    thread->sink.add_sample = add_sample;
    thread->sink.add_sample_batch =
        thread->unwinder.is_power ? nullptr : add_sample_batch; // POWER callchains need the unwinder.
    thread->sink.add_branches = thread->branch_writer.store ? add_branches : nullptr;
    ARRAY_RESERVE(&thread->pending_batch.samples, shared_tables->chunk_size);
    period_histograms_init(&thread->histograms, shared_tables->recording);
    for (uint32_t key = 0; key < shared_tables->recording->attributes.count; key++) {
        const struct raw_attribute *raw_attribute = &shared_tables->recording->attributes.rows[key];
        enum value_form default_form =
            shared_tables->attributes[key].kind == ATTRIBUTE_ADDRESS ? VALUE_ADDRESS : VALUE_NUMBER;
        if (shared_tables->attributes[key].column != NO_ID)
            column_writer_add(&thread->pending_batch.columns, raw_attribute->name, raw_attribute->enum_names,
                              raw_attribute->form ? raw_attribute->form : default_form);
    }
}

void import_thread_finish(struct import_thread *thread)
{
    branch_writer_finish(&thread->branch_writer);
    unwind_cache_release(&thread->unwind_cache);
    array_cleanup(&thread->frames);
    array_cleanup(&thread->last_stack);
    array_cleanup(&thread->pending_sched_events);
    strbuf_release(&thread->list_text);
    sample_batch_release(&thread->pending_batch);
    chunk_codec_release(&thread->codec);
    period_histograms_release(&thread->histograms);
    sample_sink_release(&thread->sink);
}
