// Tracks the process, thread name and address space of each task by timestamp. Samples need no sorting, because each is
// looked up at its timestamp. It is read-only once built, so the import threads share it.
#pragma once

#include "finalize/import/address_map.h"
#include "finalize/import/module_table.h"
#include "finalize/unwind/address_resolver.h"

struct tracked_process {
    const char *name; // nullptr if nothing names it.
    bool is_named_by_exec;
    uint32_t program_module;        // The module that it mapped first, or NO_ID.
    uint32_t generated_code_module; // Its latest anonymous module that holds code, or NO_ID.
};

struct task_version {
    uint64_t start_time;
    uint32_t owner;      // Index in `processes` for a pid, and in `thread_names` for a tid.
    uint32_t space;      // For a pid: the address_map version.
    const char *command; // For a tid: its comm.
};

struct task_versions {
    int64_t id;
    ARRAY(struct task_version) entries;
};

typedef ID_TABLE(struct task_versions, entries) task_version_table;

struct process_tracker {
    const struct profile *module_table;
    struct address_map spaces;
    task_version_table pids, tids;
    struct task_versions kernel;
    struct mapped_region kernel_image;
    bool user_code_can_be_global; // Some collectors list shared mappings once, with the kernel's.
    ARRAY(struct tracked_process) processes;
    string_list thread_names; // The last name of each thread, or nullptr.
};

// Adds the mapped modules to `module_table`.
void process_tracker_build(struct process_tracker *tracker, struct recording *recording,
                           struct module_table *module_table);
struct task_state process_tracker_get_task_state(struct process_tracker *tracker, int32_t pid, int32_t tid,
                                                 uint64_t time);
struct module_offset process_tracker_resolve_address(const struct process_tracker *tracker,
                                                     const struct task_state *task, enum address_space space,
                                                     uint64_t address);
// For user-space addresses.
struct address_resolver process_tracker_make_user_resolver(const struct process_tracker *tracker);
void process_tracker_release(struct process_tracker *tracker);
