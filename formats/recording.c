#include "formats/recording.h"

struct recording *recording_create(const char *name)
{
    struct recording *recording = NEW(struct recording);
    recording->name = string_pool_add(&recording->strings, name);
    return recording;
}

void recording_extend_time_range(struct recording *recording, uint64_t time)
{
    if (!time || time > INT64_MAX)
        return;
    if (!recording->first_time || time < recording->first_time)
        recording->first_time = time;
    recording->last_time = MAX(recording->last_time, time);
}

void recording_add_sideband_event(struct recording *recording, struct sideband_event event)
{
    const char **strings[] = {&event.name, &event.mapping.path, &event.mapping.build_id, &event.mapping.checksum};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (!*strings[i])
            *strings[i] = "";
    ARRAY_PUSH(&recording->sideband_events, event);
}

uint32_t recording_add_attribute(struct recording *recording, const char *name)
{
    struct string_pool *strings = &recording->strings;
    return ID_INTERN(&recording->attributes,
                     &(struct raw_attribute){string_pool_add(strings, name), string_pool_add(strings, "")});
}

uint32_t recording_add_event_attribute(struct recording *recording, const char *name, enum value_form form)
{
    struct string_pool *strings = &recording->strings;
    return ID_INTERN(&recording->attributes,
                     &(struct raw_attribute){string_pool_add(strings, name), string_pool_add(strings, ""), form, true});
}

uint32_t recording_add_field(struct recording *recording, const char *name, enum value_form form,
                             const char *enum_names)
{
    struct raw_attribute field = {string_pool_format(&recording->strings, FIELD_PREFIX "%s", name),
                                  string_pool_add(&recording->strings, enum_names), form, true};
    return ID_INTERN(&recording->attributes, &field);
}

void recording_add_state_events(struct recording *recording, enum state_source source)
{
    static const enum event_role roles[STATE_COUNT] = {ROLE_RUNNING, ROLE_READY,   ROLE_READY,
                                                       ROLE_BLOCKED, ROLE_BLOCKED, ROLE_UNKNOWN_STATE};
    recording->state_source = source;
    recording->first_state_event = (uint32_t)recording->events.count;
    for (enum state_event state = 0; state < STATE_COUNT; state++)
        ARRAY_PUSH(&recording->events,
                   (struct raw_event){get_state_event_name(state), get_state_event_name(state), roles[state]});
}

uint32_t recording_intern_frame(struct recording *recording, struct raw_frame frame)
{
    const char **strings[] = {&frame.module, &frame.build_id,      &frame.function,   &frame.full_name,
                              &frame.file,   &frame.function_file, &frame.vector_sets};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = string_pool_add(&recording->strings, *strings[i]);
    return ID_INTERN(&recording->frames, &frame);
}

uint32_t recording_intern_stack(struct recording *recording, uint32_t caller, uint32_t frame)
{
    if (caller != NO_ID && recording->stacks.rows[caller].depth == STACK_DEPTH_LIMIT) {
        uint32_t marker = recording_intern_frame(recording, (struct raw_frame){.kind = RAW_FRAME_SKIPPED});
        caller = ID_INTERN(&recording->stacks, &(struct raw_stack){NO_ID, marker, 1});
    }
    uint32_t depth = caller == NO_ID ? 1 : recording->stacks.rows[caller].depth + 1;
    return ID_INTERN(&recording->stacks, &(struct raw_stack){caller, frame, depth});
}

void recording_clear_stacks(struct recording *recording)
{
    id_table_release(&recording->frames.table);
    id_table_release(&recording->stacks.table);
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->destroy_reader)
        recording->destroy_reader(recording->reader);
    ARRAY_EACH(file, &recording->symbol_files)
        free(file->symbols.items);
    free(recording->events.items);
    id_table_release(&recording->attributes.table);
    sched_event_log_release(&recording->sched_events);
    free(recording->coverage.gaps.items);
    id_table_release(&recording->coverage.target_tids.table);
    id_table_release(&recording->label_texts.table);
    free(recording->sideband_events.items);
    free(recording->package_by_cpu.items);
    free(recording->symbol_files.items);
    recording_clear_stacks(recording);
    strbuf_release(&recording->kallsyms);
    strbuf_release(&recording->headers);
    diagnostics_release(&recording->diagnostics);
    string_pool_release(&recording->strings);
    free(recording);
}
