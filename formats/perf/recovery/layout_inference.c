// Infers the sample layout of a recording without a header, by testing every layout that recorders write.
#include "formats/perf/reader.h"

#include <inttypes.h>

constexpr int CPU_NUMBER_LIMIT = 8192;
constexpr int UNKNOWN_SAMPLE_ID_SIZE = -1;
constexpr int MIN_MATCH_PERCENT = 90;
// An event id is a count of the events opened since boot.
constexpr uint64_t EVENT_ID_LIMIT = UINT64_C(1) << 40;
constexpr uint64_t DAY_NS = 86400 * UINT64_C(1000000000);

static const struct {
    uint64_t field;
    const char *name;
} optional_fields[] = {
    {SAMPLE_IDENTIFIER, "identifier"},
    {SAMPLE_TIME, "time"},
    {SAMPLE_ADDR, "address"},
    {SAMPLE_ID, "id"},
    {SAMPLE_CPU, "cpu"},
    {SAMPLE_PERIOD, "period"},
    {SAMPLE_CALLCHAIN, "call chain"},
    {SAMPLE_RAW, "raw data"},
    {SAMPLE_BRANCH_STACK, "branches"},
    {SAMPLE_WEIGHT, "weight"},
    {SAMPLE_DATA_SRC, "data source"},
};
// None, x86-64, AArch64, and the 32-bit processors.
static const uint64_t register_masks[] = {0, 0xff0fff, 0x1ffffffff, 0xffff};

// The most common sample_id size on non-sample records. It constrains the layout, since they share sample_type bits.
static int infer_sample_id_size(const struct perf_record_probe *probe)
{
    size_t size_histogram[8] = {}, mode_word_count = 0;
    ARRAY_EACH(record, &probe->sideband_records) {
        struct cursor body = record->body;
        bool has_string = record->type != RECORD_FORK && record->type != RECORD_EXIT;
        cursor_skip(&body, !has_string ? 24 : record->type == RECORD_COMM ? 8 : record->type == RECORD_MMAP ? 32 : 64);
        if (has_string)
            cursor_read_string(&body);
        size_t word_count = cursor_get_remaining(&body) / 8;
        if (!body.overrun && word_count < COUNT_OF(size_histogram) &&
            ++size_histogram[word_count] > size_histogram[mode_word_count])
            mode_word_count = word_count;
    }
    return size_histogram[mode_word_count] ? (int)mode_word_count * 8 : UNKNOWN_SAMPLE_ID_SIZE;
}

static bool is_matching_sample(const struct perf_event *event, const struct perf_record *record,
                               struct perf_sample *sample)
{
    uint64_t fields = event->sample_type;
    return perf_sample_decode(event, record->body, sample) == DECODE_EXACT && perf_sample_is_plausible(event, sample) &&
           perf_task_id_is_valid(sample->pid) && perf_task_id_is_valid(sample->tid) &&
           (uint32_t)sample->cpu + 1 <= CPU_NUMBER_LIMIT && (!(fields & SAMPLE_TIME) || sample->time >> 28) &&
           (!(fields & (SAMPLE_ID | SAMPLE_IDENTIFIER)) || (sample->id && sample->id <= EVENT_ID_LIMIT)) &&
           (!(fields & SAMPLE_REGS_USER) || sample->register_abi <= 2);
}

static bool is_matching_layout(const struct perf_event *event, const struct perf_record_probe *probe)
{
    size_t mismatch_count = 0, duplicate_time_count = 0;
    uint64_t previous_time = 0, nonempty_list_fields = event->user_registers ? SAMPLE_CALLCHAIN : 0;
    ARRAY_EACH(record, &probe->samples) {
        struct perf_sample sample = {};
        bool is_match = is_matching_sample(event, record, &sample) &&
                        (!previous_time || MAX(sample.time, previous_time) - MIN(sample.time, previous_time) < DAY_NS);
        if (!is_match && ++mismatch_count * 100 > probe->samples.count * (100 - MIN_MATCH_PERCENT))
            return false;
        if (!is_match)
            continue;
        duplicate_time_count += sample.time && sample.time == previous_time;
        previous_time = sample.time;
        // Any zero word parses as an empty list, so require a nonempty one.
        if (perf_sample_has_tail(event))
            nonempty_list_fields |= (cursor_get_remaining(&sample.callchain) ? SAMPLE_CALLCHAIN : 0) |
                                    (cursor_get_remaining(&sample.branches) ? SAMPLE_BRANCH_STACK : 0);
    }
    return duplicate_time_count * 2 < probe->samples.count &&
           !(event->sample_type & (SAMPLE_CALLCHAIN | SAMPLE_BRANCH_STACK) & ~nonempty_list_fields);
}

// Unconstrained fields match any data, so they are penalized, and chosen only if no simpler layout matches.
static int compute_layout_penalty(uint64_t fields)
{
    bool has_address = fields & SAMPLE_ADDR, has_source = fields & SAMPLE_DATA_SRC;
    return (has_address != has_source ? 2 : has_address) + (fields & SAMPLE_WEIGHT ? 2 : 0) +
           (fields & SAMPLE_TIME ? 0 : 4) + (fields & SAMPLE_RAW ? 1 : 0) +
           ((fields & SAMPLE_ID) && (fields & SAMPLE_IDENTIFIER) ? 4 : 0);
}

static void append_layout_description(struct strbuf *text, const struct perf_event *event)
{
    strbuf_append(text, "ip, tid");
    for (size_t i = 0; i < COUNT_OF(optional_fields); i++)
        if (event->sample_type & optional_fields[i].field)
            strbuf_append_item(text, ", ", optional_fields[i].name);
    if (event->user_registers)
        strbuf_append(text, ", registers, stack");
}

// A period that equals the nanoseconds between a thread's samples measures time, regardless of the event.
static bool is_period_time_based(const struct perf_event *event, const struct perf_record_probe *probe)
{
    size_t pair_count = 0, match_count = 0;
    struct perf_sample previous = {}, sample = {};
    ARRAY_EACH(record, &probe->samples) {
        if (!is_matching_sample(event, record, &sample))
            continue;
        if (sample.tid == previous.tid && sample.time > previous.time && sample.period == previous.period) {
            double ratio = (double)(sample.time - previous.time) / (double)sample.period;
            pair_count++;
            match_count += ratio > 0.95 && ratio < 1.05;
        }
        previous = sample;
    }
    return match_count >= 3 && match_count * 2 > pair_count;
}

static struct perf_event make_candidate_layout(size_t candidate_index, int sample_id_size)
{
    struct perf_event event = {.sample_type = SAMPLE_IP | SAMPLE_TID,
                               .flags = (uint64_t)(sample_id_size != 0) << ATTR_SAMPLE_ID_ALL,
                               .user_registers = register_masks[candidate_index >> COUNT_OF(optional_fields)],
                               .is_inferred = true};
    for (size_t i = 0; i < COUNT_OF(optional_fields); i++)
        event.sample_type |= candidate_index >> i & 1 ? optional_fields[i].field : 0;
    if (event.user_registers)
        event.sample_type |= SAMPLE_REGS_USER | SAMPLE_STACK_USER;
    return event;
}

bool perf_layout_infer(struct perf_reader *reader)
{
    SCOPED_VALUE(perf_record_probe) struct perf_record_probe probe = {};
    perf_record_probe_collect(reader, &probe);
    int sample_id_size = infer_sample_id_size(&probe), best_penalty = INT32_MAX;
    struct perf_event best_layout = {}, alternative_layout = {};
    // Among layouts with equal penalty the last wins, which is the one with a period.
    for (size_t candidate_index = 0;
         probe.samples.count && candidate_index < COUNT_OF(register_masks) << COUNT_OF(optional_fields);
         candidate_index++) {
        struct perf_event event = make_candidate_layout(candidate_index, sample_id_size);
        int penalty = compute_layout_penalty(event.sample_type);
        bool matches_sample_id_size =
            sample_id_size <= 0 ||
            perf_get_fields_size(event.sample_type & SAMPLE_ID_ALL_FIELDS) == (size_t)sample_id_size;
        if (penalty > best_penalty || !matches_sample_id_size || !is_matching_layout(&event, &probe))
            continue;
        alternative_layout = penalty == best_penalty ? best_layout : (struct perf_event){};
        best_layout = event;
        best_penalty = penalty;
    }
    if (!best_layout.sample_type)
        return false;
    if ((best_layout.sample_type & SAMPLE_PERIOD) && is_period_time_based(&best_layout, &probe)) {
        best_layout.name = "unknown-clock";
        alternative_layout.sample_type &= alternative_layout.sample_type & SAMPLE_PERIOD ? UINT64_MAX : 0;
    }
    SCOPED_STRBUF(detail);
    strbuf_append(&detail, "There is no usable header, so the layout of the samples was inferred from the records (");
    append_layout_description(&detail, &best_layout);
    if (alternative_layout.sample_type) {
        strbuf_append(&detail, "). A second layout fits too (");
        append_layout_description(&detail, &alternative_layout);
    }
    diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_LAYOUT_INFERRED, reader->recording->name, 1,
                    "%s), and all samples count as one event. To be sure, name a recording made with the same options: "
                    "-like OTHER",
                    detail.bytes);
    perf_layout_release(&reader->layout);
    perf_layout_add_event(&reader->layout, best_layout, cursor_create(nullptr, 0, false));
    return true;
}

// The kernel numbers events as they are opened, so a second run of one command has the first run's ids plus a constant.
// Every `shift` that maps all of `ids` to known ids must map them to the same events.
static bool find_id_shift(struct perf_layout *layout, const uint64_t *ids, size_t id_count, uint64_t *shift)
{
    bool is_found = false;
    for (uint32_t row = 0; row < layout->ids.count; row++) {
        uint64_t candidate = ids[0] - layout->ids.rows[row].id;
        bool is_match = true, is_consistent = true;
        for (size_t i = 0; is_match && i < id_count; i++) {
            uint32_t event = ids[i] == candidate ? NO_ID : perf_layout_get_event_by_id(layout, ids[i] - candidate);
            is_match = event != NO_ID && !perf_event_is_software(&layout->events.items[event], SOFTWARE_DUMMY);
            is_consistent &= !is_found || event == perf_layout_get_event_by_id(layout, ids[i] - *shift);
        }
        if (is_match && !is_consistent)
            return false;
        if (is_match && !is_found)
            *shift = candidate;
        is_found |= is_match;
    }
    return is_found;
}

void perf_layout_remap_ids(struct perf_reader *reader)
{
    struct perf_layout *layout = &reader->layout;
    if (layout->events.count <= 1)
        return;
    SCOPED_VALUE(perf_record_probe) struct perf_record_probe probe = {};
    SCOPED(id_table) ID_SET(uint64_t) probed_ids = {};
    size_t sampling_event_count = 0;
    struct perf_event single_event = layout->events.items[0];
    ARRAY_EACH(event, &layout->events)
        if (!perf_event_is_software(event, SOFTWARE_DUMMY) && !sampling_event_count++)
            single_event = *event;
    perf_record_probe_collect(reader, &probe);
    bool are_ids_known = true;
    ARRAY_EACH(record, &probe.samples) {
        struct perf_sample sample = {};
        perf_sample_decode(&single_event, record->body, &sample);
        ID_INTERN(&probed_ids, &sample.id);
        are_ids_known &= perf_layout_get_event_by_id(layout, sample.id) != NO_ID;
    }
    if (are_ids_known)
        return;
    uint64_t shift = 0;
    if (sampling_event_count > 1 && find_id_shift(layout, probed_ids.rows, probed_ids.count, &shift)) {
        struct perf_layout old_layout = *layout;
        layout->ids.table = (struct id_table){};
        memset(layout->id_cache, 0, sizeof layout->id_cache);
        for (uint32_t row = 0; row < old_layout.ids.count; row++)
            perf_layout_add_id(layout, old_layout.ids.rows[row].id + shift, old_layout.ids.rows[row].event);
        // `shift` may be inexact, so ids that the probe missed may be unknown; their samples are counted as such.
        id_table_release(&old_layout.ids.table);
        return;
    }
    if (sampling_event_count > 1) {
        single_event.name = nullptr;
        single_event.is_inferred = true;
        single_event.flags &= ~(UINT64_C(1) << ATTR_FREQUENCY);
        diagnostics_add(&reader->recording->diagnostics, DIAGNOSTIC_LAYOUT_INFERRED, reader->recording->name, 1,
                        "The samples' ids do not tell the other recording's events apart, so all count as one event");
    }
    perf_layout_release(layout);
    perf_layout_add_event(layout, single_event, cursor_create(nullptr, 0, false));
}
