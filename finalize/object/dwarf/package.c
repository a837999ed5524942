// After a header come a hash table of unit ids, a row number for each slot, the section of each column, and then
// tables of offsets and of sizes with a row for each unit.
#include "finalize/object/dwarf/package.h"

#include "base/strbuf.h"

constexpr int HEADER_SIZE = 16;
constexpr int GNU_VERSION = 2;

// The DW_SECT_* id of each section in GNU's version 2 and in DWARF 5.
static const struct {
    const char *section_suffix;
    uint32_t gnu_id, dwarf5_id;
} columns[] = {
    {"info.dwo", 1, 1}, {"abbrev.dwo", 3, 3}, {"line.dwo", 4, 4}, {"str_offsets.dwo", 6, 6}, {"rnglists.dwo", 0, 8}};

static uint32_t get_section_id(struct cursor index, const char *section_suffix)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (string_equals(section_suffix, columns[i].section_suffix))
            return cursor_read_u32_at(index, 0) == GNU_VERSION ? columns[i].gnu_id : columns[i].dwarf5_id;
    return 0;
}

// Returns the 1-based row of `unit_id`, or 0 if it is absent.
static uint32_t find_row(struct cursor ids, struct cursor rows, uint64_t unit_id)
{
    uint64_t count = cursor_get_remaining(&ids) / 8, mask = count - 1, slot = unit_id & mask,
             step = (unit_id >> 32 & mask) | 1;
    for (uint64_t probe_count = 0; probe_count < count; probe_count++, slot = (slot + step) & mask) {
        uint32_t row = cursor_read_u32_at(rows, slot * 4);
        if (!row || cursor_read_u64_at(ids, slot * 8) == unit_id)
            return row;
    }
    return 0;
}

bool dwp_find_contribution(struct cursor index, uint64_t unit_id, const char *section_suffix, struct cursor *section)
{
    uint64_t column_count = cursor_read_u32_at(index, 4), unit_count = cursor_read_u32_at(index, 8),
             slot_count = cursor_read_u32_at(index, 12);
    uint32_t section_id = get_section_id(index, section_suffix);
    cursor_skip(&index, HEADER_SIZE);
    struct cursor ids = cursor_read_slice(&index, slot_count * 8), rows = cursor_read_slice(&index, slot_count * 4);
    struct cursor section_ids = cursor_read_slice(&index, column_count * 4), offsets = index;
    cursor_skip_items(&index, unit_count, column_count * 4);
    uint64_t row = find_row(ids, rows, unit_id);
    if (!row || row > unit_count || index.overrun)
        return false;
    struct cursor contribution = cursor_create(nullptr, 0, section->is_swapped);
    for (uint64_t cell = (row - 1) * column_count; cursor_get_remaining(&section_ids); cell++) {
        if (cursor_read_u32(&section_ids) != section_id)
            continue;
        struct cursor remaining_bytes = cursor_seek(*section, cursor_read_u32_at(offsets, cell * 4));
        contribution = cursor_read_slice(&remaining_bytes, cursor_read_u32_at(index, cell * 4));
    }
    *section = contribution;
    return true;
}
