#include "finalize/import/profile_builder.h"

#include "schema/model/attributes.h"
#include "schema/model/hardware_labels.h"

uint32_t profile_builder_add_module(struct profile_builder *builder, uint32_t module_table_id)
{
    uint32_t *id = &builder->module_ids[module_table_id];
    if (*id == NO_ID)
        *id = profile_add_module(builder->profile, builder->module_table->profile.modules.rows[module_table_id]);
    return *id;
}

static uint32_t add_process(struct profile_builder *builder, const struct shared_context *context)
{
    struct profile *profile = builder->profile;
    struct process_id_entry *entry =
        ID_ROW(&builder->processes, &(struct process_id_entry){context->process, context->pid, NO_ID});
    if (entry->id == NO_ID) {
        const char *name =
            context->process == NO_ID ? nullptr : builder->tracker->processes.items[context->process].name;
        name = name && *name ? name : context->pid == 0 ? "swapper" : "[Unknown]";
        entry->id = ID_APPEND(&profile->processes, &(struct process){string_pool_add(&profile->strings, name),
                                                                     builder->input, context->pid});
    }
    return entry->id;
}

static uint32_t add_thread(struct profile_builder *builder, const struct shared_context *context)
{
    struct profile *profile = builder->profile;
    uint32_t process = add_process(builder, context);
    struct thread_id_entry *entry =
        ID_ROW(&builder->threads, &(struct thread_id_entry){process, context->thread, context->tid, NO_ID});
    if (entry->id == NO_ID) {
        const char *name = context->thread == NO_ID ? nullptr : builder->tracker->thread_names.items[context->thread];
        name = name && *name ? string_pool_add(&profile->strings, name) : profile->processes.rows[process].name;
        entry->id = ID_APPEND(&profile->threads, &(struct thread){name, process, context->tid});
    }
    return entry->id;
}

static uint32_t add_context(struct profile_builder *builder, const struct shared_context *shared_row,
                            const uint32_t *labels)
{
    struct profile *profile = builder->profile;
    const struct recording *recording = builder->recording;
    struct context context = {.event = builder->first_event + shared_row->event,
                              .thread = add_thread(builder, shared_row),
                              .cpu = shared_row->cpu,
                              .package = -1,
                              .labels = id_map_get(labels, shared_row->labels)};
    context.command = shared_row->command && *shared_row->command
                          ? string_pool_add(&profile->strings, shared_row->command)
                          : profile->threads.rows[context.thread].name;
    if ((uint32_t)shared_row->cpu < recording->package_by_cpu.count)
        context.package = recording->package_by_cpu.items[shared_row->cpu];
    else if (recording->package_by_cpu.count) // With one package, the CPU number is not needed.
        context.package = ARRAY_LAST(&recording->package_by_cpu) == 0 ? 0 : -1;
    return ID_INTERN(&profile->contexts, &context);
}

// A result has only those attributes of a context that some sample has.
static uint32_t add_attribute(struct profile_builder *builder, uint32_t key, uint32_t *ids)
{
    if (ids[key] == NO_ID)
        ids[key] =
            profile_add_attribute(builder->profile, attribute_from_name(builder->recording->attributes.rows[key].name));
    return ids[key];
}

// The following functions return the profile id of each row of a shared table.
static uint32_t *add_labels(struct profile_builder *builder, struct shared_tables *shared_tables,
                            const uint32_t *stacks)
{
    struct recording *recording = builder->recording;
    SCOPED(memory) uint32_t *attributes = id_map_create(recording->attributes.count);
    uint32_t *ids = id_map_create(shared_tables->labels.table.count);
    // --call-graph dwarf requests data addresses but records none. A tracepoint has its fields even without samples.
    for (uint32_t key = 0; key < recording->attributes.count; key++)
        if (shared_tables->attributes[key].has_values ||
            string_starts_with(recording->attributes.rows[key].name, FIELD_PREFIX))
            add_attribute(builder, key, attributes);
    for (uint32_t id = 0; id < shared_tables->labels.table.count; id++) {
        const struct shared_label *shared_row = SHARED_ROW(&shared_tables->labels, id);
        uint32_t text_id =
            ID_FIND(&recording->label_texts, &(struct raw_label_text){shared_row->key, shared_row->value, nullptr});
        struct label label = {.previous = id_map_get(ids, shared_row->previous_label),
                              .attribute = add_attribute(builder, shared_row->key, attributes),
                              .text = shared_row->text};
        // The numeric value of a text label is host-specific, so it is omitted and equal texts merge.
        if (text_id != NO_ID)
            label.text = recording->label_texts.rows[text_id].text;
        else
            label.number = shared_tables->attributes[shared_row->key].kind == ATTRIBUTE_STACK
                               ? stacks[shared_row->value]
                               : shared_row->value;
        ids[id] = profile_add_label(builder->profile, label);
    }
    return ids;
}

static uint32_t *add_contexts(struct profile_builder *builder, struct shared_tables *shared_tables,
                              const uint32_t *stacks)
{
    SCOPED(memory) uint32_t *labels = add_labels(builder, shared_tables, stacks);
    uint32_t *ids = id_map_create(shared_tables->contexts.table.count);
    for (uint32_t id = 0; id < shared_tables->contexts.table.count; id++)
        ids[id] = add_context(builder, SHARED_ROW(&shared_tables->contexts, id), labels);
    return ids;
}

static uint32_t *add_locations(struct profile_builder *builder, struct shared_tables *shared_tables)
{
    uint32_t *ids = id_map_create(shared_tables->locations.table.count);
    bool is_first_input = !builder->profile->locations.count;
    for (uint32_t id = 0; id < shared_tables->locations.table.count; id++) {
        const struct shared_location *shared_row = SHARED_ROW(&shared_tables->locations, id);
        struct location location = make_unsymbolized_location(profile_builder_add_module(builder, shared_row->module),
                                                              shared_row->offset, shared_row->is_return);
        location.is_data = shared_row->is_data;
        ids[id] = is_first_input ? ID_APPEND(&builder->profile->locations, &location)
                                 : ID_INTERN(&builder->profile->locations, &location);
    }
    shared_table_release(&shared_tables->locations.table);
    return ids;
}

static uint32_t *add_stacks(struct profile_builder *builder, struct shared_tables *shared_tables)
{
    struct profile *profile = builder->profile;
    SCOPED(memory) uint32_t *locations = add_locations(builder, shared_tables);
    uint32_t *ids = id_map_create(shared_tables->stacks.table.count);
    bool is_first_input = !profile->stacks.count;
    for (uint32_t id = 0; id < shared_tables->stacks.table.count; id++) {
        const struct stack *shared_row = SHARED_ROW(&shared_tables->stacks, id);
        struct stack stack = {id_map_get(ids, shared_row->caller), locations[shared_row->location]};
        ids[id] = is_first_input ? ID_APPEND(&profile->stacks, &stack) : ID_INTERN(&profile->stacks, &stack);
    }
    shared_table_release(&shared_tables->stacks.table);
    return ids;
}

// Some sources, such as branch stacks synthesized from a trace, flag every branch as predicted.
static bool has_mispredicted_branch(const struct branch_store *branches)
{
    for (uint32_t id = 0; id < branches->rows.table.count; id++)
        if (SHARED_ROW(&branches->rows, id)->flags & BRANCH_IS_MISPREDICTED)
            return true;
    return false;
}

// An attribute that is added to the profile on first use.
struct branch_attribute {
    const char *name;
    uint32_t id;
};

static void add_branch_label(struct profile *profile, struct context *context, struct branch_attribute *attribute,
                             const char *text, uint64_t number)
{
    if (attribute->id == NO_ID)
        attribute->id = profile_add_attribute(profile, attribute_from_name(attribute->name));
    context->labels = profile_add_label(profile, (struct label){text, number, context->labels, attribute->id});
}

static void add_branches(struct profile_builder *builder, const struct branch_store *branches, const uint32_t *contexts,
                         const uint32_t *stacks)
{
    struct profile *profile = builder->profile;
    struct branch_attribute prediction = {LABEL_PREDICTION, NO_ID}, is_timed = {LABEL_BRANCH_IS_TIMED, NO_ID};
    struct branch_attribute target = {LABEL_BRANCH_TARGET, NO_ID}, run_end = {LABEL_BRANCH_RUN_END, NO_ID};
    const char *name = string_pool_add(&profile->strings, BRANCH_EVENT_NAME);
    uint32_t event = ID_APPEND(&profile->events, &(struct event){name, name, builder->input, ROLE_BRANCH});
    bool has_predictions = has_mispredicted_branch(branches);
    SCOPED(array) id_list totals = {};
    for (uint32_t id = 0; id < branches->rows.table.count; id++) {
        const struct branch_row *row = SHARED_ROW(&branches->rows, id);
        struct context context = profile->contexts.rows[contexts[row->context]];
        context.event = event;
        if (has_predictions && (row->flags & BRANCH_HAS_PREDICTION))
            add_branch_label(profile, &context, &prediction,
                             row->flags & BRANCH_IS_MISPREDICTED ? PREDICTION_MISS : PREDICTION_HIT, 0);
        if (row->flags & BRANCH_IS_TIMED)
            add_branch_label(profile, &context, &is_timed, nullptr, true);
        add_branch_label(profile, &context, &target, nullptr, stacks[row->target]);
        if (row->run_end != NO_ID)
            add_branch_label(profile, &context, &run_end, nullptr, stacks[row->run_end]);
        struct total total = {ID_INTERN(&profile->contexts, &context), stacks[row->source], 0, row->taken_count,
                              row->cycle_count};
        ARRAY_PUSH(&totals, profile_add_total(profile, total));
    }
    result_writer_add_dictionary(branches->shared_tables->writer, branches->dictionary, builder->input, &totals);
}

// Rows that are known to be distinct are appended, which spares hashing them a second time.
void profile_builder_add_tables(struct profile_builder *builder, struct shared_tables *shared_tables,
                                const struct branch_store *branches)
{
    struct profile *profile = builder->profile;
    uint32_t previous_context_count = profile->contexts.count;
    SCOPED(memory) uint32_t *stacks = add_stacks(builder, shared_tables);
    SCOPED(memory) uint32_t *contexts = add_contexts(builder, shared_tables, stacks);
    SCOPED(array) id_list totals = {};
    bool are_contexts_distinct =
        profile->contexts.count - previous_context_count == shared_tables->contexts.table.count;
    ARRAY_RESERVE(&totals, shared_tables->totals.table.count);
    ID_RESERVE(&profile->totals, shared_tables->totals.table.count);
    for (uint32_t id = 0; id < shared_tables->totals.table.count; id++) {
        const struct shared_total *shared_row = SHARED_ROW(&shared_tables->totals, id);
        struct sample_counter sum = sharded_counters_get_sum(&shared_tables->counters, id);
        struct total total = {contexts[shared_row->context], stacks[shared_row->stack], shared_row->uncharged_frames,
                              sum.sample_count, sum.period_sum};
        ARRAY_PUSH(&totals,
                   are_contexts_distinct ? ID_APPEND(&profile->totals, &total) : profile_add_total(profile, total));
    }
    shared_table_release(&shared_tables->totals.table);
    sharded_counters_release(&shared_tables->counters);
    result_writer_add_dictionary(shared_tables->writer, shared_tables->dictionary, builder->input, &totals);
    if (branches)
        add_branches(builder, branches, contexts, stacks);
}

void profile_builder_release(struct profile_builder *builder)
{
    free(builder->module_ids);
    id_table_release(&builder->processes.table);
    id_table_release(&builder->threads.table);
}
