// Merges the raw files of all runs of a result into one recording, and scales the periods of multiplexed events.
#include "formats/vtune/internal.h"

#include "formats/vtune/event_map.h"

struct scaled_event {
    uint32_t id; // Event index in the merged recording.
    uint64_t scale_factor;
};

struct run {
    uint64_t first_range_index;
    struct recording *recording;
    struct scaled_event *events;
};

struct multi_run_reader {
    struct recording *merged_recording;
    ARRAY(struct run) list;
};

struct scaling_sink {
    struct sample_sink sink;
    struct sample_sink *target_sink;
    const struct run *run;
};

static void add_scaled_sample(struct sample_sink *sink, const struct raw_sample *sample)
{
    const struct scaling_sink *scaling = (const struct scaling_sink *)sink;
    struct raw_sample scaled_sample = *sample;
    scaled_sample.event = scaling->run->events[sample->event].id;
    scaled_sample.period *= scaling->run->events[sample->event].scale_factor;
    // `sample->values` points into this sink's buffer, so it is updated in place.
    for (uint32_t i = 0; i < sample->value_count; i++) {
        struct raw_value *value = &sink->values.items[i];
        struct scaled_event event = scaling->run->events[value->event];
        *value = (struct raw_value){event.id, value->period * event.scale_factor};
    }
    // Label and payload keys are local to the run, and invalid in the merged recording.
    scaled_sample.label_count = 0;
    scaled_sample.payload = nullptr;
    scaling->target_sink->logical_time = sink->logical_time;
    scaling->target_sink->add_sample(scaling->target_sink, &scaled_sample);
}

static void read_sample_range(void *reader, size_t range_index, struct sample_sink *sink)
{
    const struct multi_run_reader *runs = reader;
    const struct run *run = &runs->list.items[ARRAY_UPPER_BOUND(&runs->list, range_index) - 1];
    struct scaling_sink scaling = {*sink, sink, run};
    // The batch and branch callbacks would cast this copy to their own sink type, so disable them.
    scaling.sink.add_sample = add_scaled_sample;
    scaling.sink.add_sample_batch = nullptr;
    scaling.sink.add_branches = nullptr;
    run->recording->read_sample_range(run->recording->reader, range_index - run->first_range_index, &scaling.sink);
    scaling.sink.add_sample = sink->add_sample;
    scaling.sink.add_sample_batch = sink->add_sample_batch;
    scaling.sink.add_branches = sink->add_branches;
    *sink = scaling.sink;
}

static void finish_reader(void *reader)
{
    const struct multi_run_reader *runs = reader;
    ARRAY_EACH(run, &runs->list) {
        struct recording *recording = run->recording;
        if (recording->finish_reader)
            recording->finish_reader(recording->reader);
        ARRAY_EACH(entry, &recording->diagnostics.entries)
            ARRAY_PUSH(&runs->merged_recording->diagnostics.entries, *entry);
    }
}

static void destroy_reader(void *reader)
{
    struct multi_run_reader *runs = reader;
    ARRAY_EACH(run, &runs->list) {
        recording_destroy(run->recording);
        free(run->events);
    }
    free(runs->list.items);
    free(runs);
}

// A killed recording has no event names, so fall back to `event_index`: its events are in the order of `map`.
static const struct mapped_event *find_mapped_event(const struct event_map *map, const struct recording *run,
                                                    size_t event_index)
{
    const char *name = run->events.items[event_index].name;
    const struct mapped_event *positional_match = nullptr;
    size_t core_event_count = 0;
    ARRAY_EACH(event, &map->events) {
        if (string_equals(event->name, name) || string_equals(event->perf_name, name))
            return event;
        if (!mapped_event_is_uncore(event) && core_event_count++ == event_index)
            positional_match = event;
    }
    return core_event_count == run->events.count ? positional_match : nullptr;
}

// An event that is in only some multiplexing groups is scaled by the total number of groups.
static void add_events(struct recording *merged_recording, struct run *run, const char *event_map)
{
    SCOPED_VALUE(event_map)
    struct event_map map = event_map ? event_map_read(event_map) : (struct event_map){.is_complete = true};
    uint64_t total_group_count = map.group_count;
    if (!map.is_complete)
        diagnostics_add(&merged_recording->diagnostics, DIAGNOSTIC_EVENT_MAP_BROKEN, event_map, 1,
                        "This list of events is missing, cut or garbled. Events that took turns on the counters could "
                        "not be scaled up, so their counts may be too low");
    size_t existing_event_count = merged_recording->events.count;
    run->events = NEW_ARRAY(struct scaled_event, run->recording->events.count);
    for (size_t i = 0; i < run->recording->events.count; i++) {
        struct raw_event event = run->recording->events.items[i];
        const struct mapped_event *mapped_event = find_mapped_event(&map, run->recording, i);
        if (mapped_event) {
            event.name = event.family = string_pool_add(&merged_recording->strings, mapped_event->name);
            event.role = infer_event_role(event.name);
        }
        uint32_t id = 0;
        while (id < existing_event_count && !string_equals(merged_recording->events.items[id].name, event.name))
            id++;
        if (id == existing_event_count) {
            id = (uint32_t)merged_recording->events.count;
            ARRAY_PUSH(&merged_recording->events, event);
        }
        run->events[i] = (struct scaled_event){
            id, mapped_event && mapped_event->group_count < total_group_count ? total_group_count : 1};
    }
}

#define COPY_IF_UNSET(field) (merged_recording->field = merged_recording->field ? merged_recording->field : run->field)

static void merge_metadata(struct recording *merged_recording, const struct recording *run)
{
    COPY_IF_UNSET(format);
    COPY_IF_UNSET(collector);
    COPY_IF_UNSET(host);
    COPY_IF_UNSET(os);
    COPY_IF_UNSET(kernel_release);
    COPY_IF_UNSET(architecture);
    COPY_IF_UNSET(command_line);
    COPY_IF_UNSET(cpu_name);
    COPY_IF_UNSET(cpu_frequency_hz);
    COPY_IF_UNSET(reference_frequency_hz);
    COPY_IF_UNSET(cpu_count);
    COPY_IF_UNSET(core_count);
    COPY_IF_UNSET(file_created_ns);
    COPY_IF_UNSET(file_modified_ns);
    merged_recording->size += run->size;
    merged_recording->capabilities.has_user_state |= run->capabilities.has_user_state;
    merged_recording->requires_sequential_read |= run->requires_sequential_read;
    merged_recording->capabilities.has_monotonic_clock |= run->capabilities.has_monotonic_clock;
    merged_recording->fingerprint = hash128_compute((struct hash128[]){merged_recording->fingerprint, run->fingerprint},
                                                    2 * sizeof(struct hash128));
    recording_extend_time_range(merged_recording, run->first_time);
    recording_extend_time_range(merged_recording, run->last_time);
    if (run->start_unix_ns && run->first_time == merged_recording->first_time)
        merged_recording->start_unix_ns = run->start_unix_ns;
    if (merged_recording->last_time > merged_recording->first_time)
        // The marker file has a resolution of 1 s, and includes the collector's startup and shutdown.
        merged_recording->elapsed_ns = 0;
    strbuf_append(&merged_recording->headers, strbuf_get_string(&run->headers));
    for (size_t cpu = merged_recording->package_by_cpu.count; cpu < run->package_by_cpu.count; cpu++)
        ARRAY_PUSH(&merged_recording->package_by_cpu, run->package_by_cpu.items[cpu]);
}

void vtune_add_run(struct recording *merged_recording, struct recording *run_recording, const char *event_map)
{
    if (!merged_recording->reader) {
        merged_recording->reader = NEW(struct multi_run_reader);
        merged_recording->read_sample_range = read_sample_range;
        merged_recording->finish_reader = finish_reader;
        merged_recording->destroy_reader = destroy_reader;
    }
    struct multi_run_reader *runs = merged_recording->reader;
    struct run run = {.first_range_index = merged_recording->range_count, .recording = run_recording};
    runs->merged_recording = merged_recording;
    add_events(merged_recording, &run, event_map);
    merge_metadata(merged_recording, run_recording);
    ARRAY_EACH(sideband_event, &run_recording->sideband_events)
        ARRAY_PUSH(&merged_recording->sideband_events, *sideband_event);
    merged_recording->range_count += run_recording->range_count;
    ARRAY_PUSH(&runs->list, run);
}

// The runs own the metadata strings, so copy them before the runs are destroyed.
void vtune_discard_runs(struct recording *merged_recording)
{
    const char **string_fields[] = {&merged_recording->format,         &merged_recording->collector,
                                    &merged_recording->host,           &merged_recording->os,
                                    &merged_recording->kernel_release, &merged_recording->architecture,
                                    &merged_recording->command_line,   &merged_recording->cpu_name};
    struct multi_run_reader *runs = merged_recording->reader;
    if (!runs)
        return;
    for (size_t i = 0; i < COUNT_OF(string_fields); i++)
        if (*string_fields[i])
            *string_fields[i] = string_pool_add(&merged_recording->strings, *string_fields[i]);
    ARRAY_EACH(run, &runs->list) {
        ARRAY_EACH(entry, &run->recording->diagnostics.entries) {
            struct diagnostic_entry copy = *entry;
            copy.subject = arena_copy_string(&merged_recording->diagnostics.arena, entry->subject);
            copy.detail = arena_copy_string(&merged_recording->diagnostics.arena, entry->detail);
            ARRAY_PUSH(&merged_recording->diagnostics.entries, copy);
        }
    }
    destroy_reader(runs);
    merged_recording->reader = nullptr;
    merged_recording->read_sample_range = nullptr;
    merged_recording->finish_reader = merged_recording->destroy_reader = nullptr;
    merged_recording->events.count = merged_recording->sideband_events.count = 0;
    merged_recording->first_time = merged_recording->last_time = 0;
}
