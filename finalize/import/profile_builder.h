// Copies the shared tables into the profile, and remaps their ids. Only modules, processes and threads that have
// samples get a row.
#pragma once

#include "finalize/import/branches.h"

struct process_id_entry {
    uint32_t tracker_id;
    int32_t pid;
    uint32_t id;
};

struct thread_id_entry {
    uint32_t process, tracker_id;
    int32_t tid;
    uint32_t id;
};

struct profile_builder {
    struct profile *profile;
    struct recording *recording;
    const struct process_tracker *tracker;
    const struct module_table *module_table;
    uint32_t input, first_event;
    uint32_t *module_ids; // By module table id: the profile id, or NO_ID.
    ID_TABLE(struct process_id_entry, id) processes;
    ID_TABLE(struct thread_id_entry, id) threads;
};

uint32_t profile_builder_add_module(struct profile_builder *builder, uint32_t module_table_id);
// Also writes the dictionaries. `branches` may be nullptr. Each shared table is freed once it is copied, to limit peak
// memory.
void profile_builder_add_tables(struct profile_builder *builder, struct shared_tables *shared_tables,
                                const struct branch_store *branches);
void profile_builder_release(struct profile_builder *builder);
