// How the unwinder maps a run-time address to a module, without knowing how processes are tracked.
#pragma once

#include <stdint.h>

// The state of one task during [start_time, end_time). Ids are NO_ID for a task that the recording never describes.
struct task_state {
    uint64_t start_time, end_time;
    uint32_t process, thread, user_space, kernel_space;
    const char *command;
};

struct module_offset {
    uint32_t module; // An id in the module table.
    uint64_t offset;
};

struct address_resolver {
    struct module_offset (*resolve)(const void *context, const struct task_state *task, uint64_t address);
    const void *context;
    uint32_t unmapped_module; // What `resolve` returns for an address that no mapping contains.
};
