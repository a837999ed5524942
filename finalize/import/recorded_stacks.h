// Imports the stacks that a reader built with recording_intern_stack. Symbolized frames keep the collector's names, and
// address frames become locations that are symbolized later.
#pragma once

#include "finalize/import/shared_tables.h"

struct recorded_stacks {
    struct profile tables; // Stacks, locations and frames. Module ids are those of the module table.
    uint32_t *shared_ids;  // Maps an id in the recording's `stacks` to an id in the shared stack table.
};

void recorded_stacks_intern(struct recorded_stacks *stacks, struct shared_tables *shared_tables,
                            struct module_table *module_table);
// Copies the collector's names to `profile`, to which the shared tables must have been added.
void recorded_stacks_apply_symbols(struct recorded_stacks *stacks, const struct module_table *module_table,
                                   struct profile *profile);
void recorded_stacks_release(struct recorded_stacks *stacks);
