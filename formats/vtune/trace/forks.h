// The stacks at which a process forked its OpenMP regions. A program may fork millions of regions from a few callsites,
// so the stacks are interned.
#pragma once

#include "formats/vtune/trace/stack.h"

struct trace_fork {
    uint64_t id, ticks;
    uint32_t stack;
};

struct trace_fork_stack {
    struct hash128 hash;
    struct trace_stack stack;
};

struct trace_forks {
    ARRAY(struct trace_fork) list;
    ID_TABLE(struct trace_fork_stack, stack) stacks;
    size_t word_count;
    struct arena arena;
};

void trace_forks_add(struct trace_forks *forks, uint64_t id, uint64_t ticks, const struct trace_stack *stack);
// Call after the last trace_forks_add, and before trace_forks_find.
void trace_forks_sort(struct trace_forks *forks);
// Returns the stack of the region that had `id` at time `ticks`, or nullptr.
const struct trace_stack *trace_forks_find(const struct trace_forks *forks, uint64_t id, uint64_t ticks);
void trace_forks_release(struct trace_forks *forks);
