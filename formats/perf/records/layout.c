#include "formats/perf/records/layout.h"

// The flags are C bit fields, which a big-endian compiler lays out from the top.
static uint64_t read_flags(struct cursor *attr)
{
    uint64_t stored_flags = cursor_read_u64(attr), flags = 0;
    if (attr->is_swapped == HOST_IS_BIG_ENDIAN)
        return stored_flags;
    for (int bit = 0; bit < 64; bit++)
        flags |= (stored_flags >> (63 - bit) & 1) << bit;
    return flags;
}

struct perf_event perf_event_decode(struct cursor attr)
{
    constexpr int FIRST_ATTR_SIZE = 64;
    struct perf_event event = {};
    uint32_t size = cursor_read_u32_at(attr, 4);
    attr = cursor_read_slice(&attr, MIN(MAX(size, FIRST_ATTR_SIZE), cursor_get_remaining(&attr)));
    event.type = cursor_read_u32(&attr);
    cursor_skip(&attr, 4);
    event.config = cursor_read_u64(&attr);
    event.period = cursor_read_u64(&attr);
    event.sample_type = cursor_read_u64(&attr);
    event.read_format = cursor_read_u64(&attr);
    event.flags = read_flags(&attr);
    cursor_skip(&attr, 24);
    event.branch_flags = cursor_read_u64(&attr);
    event.user_registers = cursor_read_u64(&attr);
    cursor_skip(&attr, 4);
    event.clock_id = cursor_read_u32(&attr);
    event.interrupt_registers = cursor_read_u64(&attr);
    return event;
}

void perf_layout_add_event(struct perf_layout *layout, struct perf_event event, struct cursor ids)
{
    if (layout->events.count == PERF_EVENT_LIMIT) {
        layout->dropped_event_count++;
        return;
    }
    bool had_counters = layout->events.count && layout->events.items[0].may_have_branch_counters;
    event.may_have_branch_counters = had_counters || (event.branch_flags & BRANCH_COUNTERS);
    ARRAY_PUSH(&layout->events, event);
    for (size_t i = 0; event.may_have_branch_counters && !had_counters && i < layout->events.count; i++)
        layout->events.items[i].may_have_branch_counters = true;
    while (cursor_get_remaining(&ids) >= 8)
        perf_layout_add_id(layout, cursor_read_u64(&ids), layout->events.count - 1);
}

void perf_layout_add_id(struct perf_layout *layout, uint64_t id, uint64_t event)
{
    if (event < layout->events.count)
        layout->id_cache[id % ID_CACHE_SIZE] = *ID_ROW(&layout->ids, &(struct perf_event_id){id, event});
}

uint32_t perf_layout_find_event_by_id(struct perf_layout *layout, uint64_t id)
{
    if (layout->events.count <= 1)
        return layout->events.count ? 0 : NO_ID;
    uint32_t row = ID_FIND(&layout->ids, &(struct perf_event_id){.id = id});
    if (row != NO_ID)
        return (uint32_t)layout->ids.rows[row].event;
    return id ? NO_ID : 0; // Records that perf synthesizes have id 0.
}

void perf_layout_release(struct perf_layout *layout)
{
    array_cleanup(&layout->events);
    id_table_release(&layout->ids.table);
    memset(layout->id_cache, 0, sizeof layout->id_cache);
}
