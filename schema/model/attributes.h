// The attributes that have a name of their own in reports. A recording may bring others.
#pragma once

#include "schema/model/row_types.h"

// Options of `perf record`, from the least to the most information about waits.
#define RECORD_SWITCHES "--switch-events"
#define RECORD_WAITS RECORD_SWITCHES " -m 8M --call-graph dwarf -e cpu-clock/freq=999/ -e sched:sched_switch"
#define RECORD_WAKERS RECORD_WAITS " -e sched:sched_waking"
#define RECORD_FUTEXES RECORD_WAITS " -e 'syscalls:sys_*_futex'"
#define RECORD_BRANCHES "-b"
#define RECORD_ACCESSES \
    "-d -W -e cpu/mem-loads,ldlat=30/P -e cpu/mem-stores/P, or with perf mem record, which finds the events"

struct builtin_attribute {
    struct attribute attribute;
    const char *record_option; // What `perf record` needs to record it.
    bool is_internal;          // It is no grouping by itself.
};

extern const struct builtin_attribute builtin_attributes[];
extern const size_t builtin_attribute_count;

// nullptr if it is not one of them.
const struct builtin_attribute *builtin_attribute_find(const char *name);
// Returns the storage and title of the attribute `name`. Unless it is built in, its strings point into `name`.
struct attribute attribute_from_name(const char *name);
