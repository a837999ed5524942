// Groupings by hardware data: the target of a branch, the data address of an access, and the core type.
#pragma once

#include "reporter/query/grouping.h"

enum hardware_grouping_id {
    BY_TARGET_FUNCTION,
    BY_TARGET_LINE,
    BY_TARGET_ADDRESS,
    BY_TARGET_MODULE,
    BY_DATA_SYMBOL,
    BY_DATA_PAGE,
    BY_CACHE_LINE,
    BY_CACHE_LINE_OFFSET,
    BY_CORE_TYPE,
    HARDWARE_GROUPING_COUNT,
};

extern const struct grouping hardware_groupings[HARDWARE_GROUPING_COUNT];

bool grouping_is_branch_only(const struct grouping *grouping);
// Whether only samples of a recorded event have a value for it, and waits and branches do not.
bool grouping_is_sample_only(const struct grouping *grouping);
// Compares names, so that it also finds a grouping's diff_substitute.
bool grouping_list_contains_name(const struct grouping_list *list, const char *name);
// An address is unique only within a process, so this adds an address space column to a list with pages or cache lines.
void grouping_list_add_address_space(struct grouping_list *list);

// Returns a key that is equal for samples in which `address` refers to the same memory.
uint64_t get_address_space_key(const struct sample_ref *sample_ref, uint64_t address);
// Returns a PMU name such as "cpu_atom", or "" if the event's name has none.
const char *event_get_core_type(const struct event *event, struct string_pool *strings);
// Returns a cell such as "a.c:12", or UNKNOWN_CELL if the sample has no line.
cell_getter get_file_and_line_cell;
