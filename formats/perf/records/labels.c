#include "formats/perf/records/labels.h"

#include "formats/perf/records/accesses.h"

#define LABEL_CGROUP "cgroup"

static void set_label_text(struct recording *recording, uint32_t key, uint64_t value, const char *text)
{
    struct raw_label_text label_text = {key, value, string_pool_add(&recording->strings, text)};
    *ID_ROW(&recording->label_texts, &label_text) = label_text;
}

static void register_access_keys(struct recording *recording, uint64_t sample_type_mask, struct perf_label_keys *keys)
{
    keys->access = recording_add_event_attribute(recording, LABEL_ACCESS, VALUE_ABSENT);
    keys->level = recording_add_event_attribute(recording, LABEL_MEMORY_LEVEL, VALUE_ABSENT);
    keys->snoop = recording_add_event_attribute(recording, LABEL_SNOOP, VALUE_ABSENT);
    if (sample_type_mask & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
        keys->latency = recording_add_event_attribute(recording, LABEL_LATENCY, VALUE_NUMBER);
    for (enum access_kind kind = 0; kind < ACCESS_KIND_COUNT; kind++)
        set_label_text(recording, keys->access, kind, get_access_kind_name(kind));
    for (enum memory_level level = 0; level < MEMORY_LEVEL_COUNT; level++)
        set_label_text(recording, keys->level, level, get_memory_level_name(level));
    set_label_text(recording, keys->snoop, true, SNOOP_MODIFIED);
}

uint64_t perf_register_label_keys(const struct perf_layout *layout, struct recording *recording,
                                  struct perf_label_keys *keys)
{
    uint64_t sample_type_mask = 0;
    ARRAY_EACH(event, &layout->events)
        sample_type_mask |= event->sample_type;
    if (sample_type_mask & SAMPLE_CGROUP)
        keys->cgroup = recording_add_attribute(recording, LABEL_CGROUP);
    if (sample_type_mask & SAMPLE_ADDR) {
        keys->address = recording_add_attribute(recording, LABEL_DATA_ADDRESS);
        keys->variable = recording_add_event_attribute(recording, LABEL_DATA_VARIABLE, VALUE_ADDRESS);
    }
    if (sample_type_mask & SAMPLE_DATA_SRC)
        register_access_keys(recording, sample_type_mask, keys);
    return sample_type_mask & (SAMPLE_CGROUP | SAMPLE_ADDR | SAMPLE_DATA_SRC);
}

static uint64_t get_cgroup_id(const struct perf_event *event, const struct perf_sample *sample)
{
    // In an off-CPU sample, SAMPLE_CGROUP is that of the previous task. The waiting task's cgroup follows the stack.
    if (sample->is_wait && (event->sample_type & SAMPLE_RAW))
        return cursor_read_u64_at(sample->raw_data, (size_t)(sample->callchain.end - sample->raw_data.next));
    return cursor_read_u64_at(sample->trailing_fields, perf_get_fields_size(event->sample_type & SAMPLE_PHYS_ADDR));
}

static void add_label(struct sample_sink *sink, uint32_t key, uint64_t value)
{
    ARRAY_PUSH(&sink->labels, (struct raw_label){key, value});
}

static void add_access(const struct perf_access *access, const struct perf_label_keys *keys, struct sample_sink *sink)
{
    add_label(sink, keys->access, access->kind);
    if (access->level != MEMORY_LEVEL_COUNT)
        add_label(sink, keys->level, access->level);
    if (access->is_hitm)
        add_label(sink, keys->snoop, true);
    if (access->has_latency)
        add_label(sink, keys->latency, access->latency);
}

void perf_labels_add(const struct perf_event *event, const struct perf_sample *sample,
                     const struct perf_label_keys *keys, struct sample_sink *sink)
{
    uint64_t cgroup = event->sample_type & SAMPLE_CGROUP ? get_cgroup_id(event, sample) : 0;
    if (cgroup)
        add_label(sink, keys->cgroup, cgroup);
    if (perf_sample_is_access(event, sample)) {
        struct perf_access access = perf_access_decode(event, sample);
        add_access(&access, keys, sink);
    }
    if (sample->data_address) {
        add_label(sink, keys->address, sample->data_address);
        add_label(sink, keys->variable, sample->data_address);
    }
}

void perf_labels_apply_record(struct recording *recording, const struct perf_record *record)
{
    if (record->type != RECORD_CGROUP)
        return;
    struct cursor body = record->body;
    uint32_t key = recording_add_attribute(recording, LABEL_CGROUP);
    uint64_t id = cursor_read_u64(&body);
    const char *path = cursor_read_string(&body);
    if (!body.overrun)
        set_label_text(recording, key, id, path);
}
