// The events of a recording, which determine the layout of its records. Read-only after pass 1.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/id_table.h"
#include "formats/perf/records/abi.h"
#include "formats/recording.h"

constexpr int PERF_EVENT_LIMIT = 1 << 16;
constexpr int ID_CACHE_SIZE = 512;

struct perf_event {
    uint32_t type, clock_id;
    uint64_t config, period; // A frequency under ATTR_FREQUENCY.
    uint64_t sample_type, read_format, flags, branch_flags, user_registers, interrupt_registers;
    const char *name; // nullptr until a feature or record provides it.
    bool is_inferred;
    bool may_have_branch_counters; // If one member requests them, its whole group has them.
};

struct perf_event_id {
    uint64_t id, event;
};

struct perf_layout {
    uint64_t dropped_event_count; // Beyond PERF_EVENT_LIMIT.
    bool is_byte_swapped;
    ARRAY(struct perf_event) events;
    ID_TABLE(struct perf_event_id, event) ids;
    // Direct-mapped cache of `ids`. Ids are sequential, so most lookups hit.
    struct perf_event_id id_cache[ID_CACHE_SIZE];
};

// One record. `body` follows the header, and is shorter than declared at the end of a truncated file.
struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

// The sample_id_all suffix of a non-sample kernel record.
struct perf_sample_id {
    uint64_t time;         // 0 when not recorded.
    int32_t pid, tid, cpu; // -1 when not recorded.
};

static inline bool perf_event_has_flag(const struct perf_event *event, enum perf_attr_flag flag)
{
    return event->flags >> flag & 1;
}

static inline bool perf_event_is_software(const struct perf_event *event, enum perf_software_event kind)
{
    return event->type == TYPE_SOFTWARE && event->config == kind;
}

static inline bool perf_event_is_clock(const struct perf_event *event)
{
    return perf_event_is_software(event, SOFTWARE_CPU_CLOCK) || perf_event_is_software(event, SOFTWARE_TASK_CLOCK);
}

// Returns 8 * popcount(fields). On baseline x86-64, __builtin_popcountll would be a function call.
static inline size_t perf_get_fields_size(uint64_t fields)
{
    fields -= fields >> 1 & UINT64_C(0x5555555555555555);
    fields = (fields & UINT64_C(0x3333333333333333)) + (fields >> 2 & UINT64_C(0x3333333333333333));
    fields = (fields + (fields >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    return 8 * (size_t)(fields * UINT64_C(0x0101010101010101) >> 56);
}

// Decodes a perf_event_attr of any size. Absent fields are zero.
struct perf_event perf_event_decode(struct cursor attr);
// `ids` holds the event's 64-bit ids.
void perf_layout_add_event(struct perf_layout *layout, struct perf_event event, struct cursor ids);
void perf_layout_add_id(struct perf_layout *layout, uint64_t id, uint64_t event);
// The slow path of perf_layout_get_event_by_id.
uint32_t perf_layout_find_event_by_id(struct perf_layout *layout, uint64_t id);
void perf_layout_release(struct perf_layout *layout);

// Converts `event` to the format-independent form. An unnamed event is named from its type and config.
struct raw_event perf_event_describe(const struct perf_event *event, struct string_pool *strings);

// NO_ID for an id that no event has.
HOT_INLINE uint32_t perf_layout_get_event_by_id(struct perf_layout *layout, uint64_t id)
{
    const struct perf_event_id *cache_entry = &layout->id_cache[id % ID_CACHE_SIZE];
    return id && cache_entry->id == id ? (uint32_t)cache_entry->event : perf_layout_find_event_by_id(layout, id);
}

HOT_INLINE uint32_t perf_layout_get_sample_event(struct perf_layout *layout, struct cursor body)
{
    if (layout->events.count <= 1)
        return layout->events.count ? 0 : NO_ID;
    uint64_t fields = layout->events.items[0].sample_type;
    if (fields & SAMPLE_IDENTIFIER)
        return perf_layout_get_event_by_id(layout, cursor_read_u64(&body));
    size_t position = perf_get_fields_size(fields & (SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR));
    return fields & SAMPLE_ID ? perf_layout_get_event_by_id(layout, cursor_read_u64_at(body, position)) : 0;
}

// The offset of the id from the end of a sample_id, or 0 if it has no id. `layout` must have an event.
HOT_INLINE size_t perf_layout_get_id_offset_from_end(const struct perf_layout *layout)
{
    uint64_t fields = layout->events.items[0].sample_type;
    if (fields & SAMPLE_IDENTIFIER)
        return 8;
    return fields & SAMPLE_ID ? 8 + perf_get_fields_size(fields & (SAMPLE_STREAM_ID | SAMPLE_CPU)) : 0;
}

HOT_INLINE uint64_t perf_layout_get_sample_id_fields(struct perf_layout *layout, struct cursor body)
{
    size_t offset_from_end = perf_layout_get_id_offset_from_end(layout);
    uint32_t event = offset_from_end
                         ? perf_layout_get_event_by_id(
                               layout, cursor_read_u64_at(body, cursor_get_remaining(&body) - offset_from_end))
                         : 0;
    return layout->events.items[event == NO_ID ? 0 : event].sample_type & SAMPLE_ID_ALL_FIELDS;
}

// Removes the sample_id suffix from the `body` of a non-sample kernel record, and returns it decoded.
HOT_INLINE struct perf_sample_id perf_layout_split_sample_id(struct perf_layout *layout, struct cursor *body)
{
    struct perf_sample_id sample_id = {0, -1, -1, -1};
    if (!layout->events.count || !perf_event_has_flag(&layout->events.items[0], ATTR_SAMPLE_ID_ALL))
        return sample_id;
    size_t size = cursor_get_remaining(body);
    uint64_t fields = perf_layout_get_sample_id_fields(layout, *body);
    size_t sample_id_size = perf_get_fields_size(fields);
    if (sample_id_size > size)
        return sample_id;
    struct cursor sample_id_bytes = cursor_seek(*body, size - sample_id_size);
    body->end = sample_id_bytes.next;
    if (fields & SAMPLE_TID) {
        sample_id.pid = (int32_t)cursor_read_u32(&sample_id_bytes);
        sample_id.tid = (int32_t)cursor_read_u32(&sample_id_bytes);
    }
    sample_id.time = fields & SAMPLE_TIME ? cursor_read_u64(&sample_id_bytes) : 0;
    if (fields & SAMPLE_CPU)
        sample_id.cpu =
            (int32_t)cursor_read_u32_at(sample_id_bytes, perf_get_fields_size(fields & (SAMPLE_ID | SAMPLE_STREAM_ID)));
    return sample_id;
}
