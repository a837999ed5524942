// Maps a data address to the module whose variables can be there. A loaded file is contiguous around its code, and its
// .bss follows as anonymous memory:
//
//     | read-only | code | read-only | .data | .bss, anonymous |        | heap
//
// Symbolization later determines whether a variable is at the address.
#pragma once

#include "finalize/import/process_tracker.h"

// The offset is that of a data location. The module is NO_ID for memory that belongs to none.
struct module_offset resolve_data_address(const struct process_tracker *tracker, const struct task_state *task,
                                          uint64_t address);
