// Resolves the targets of computed jumps. Without them, loops around a switch or an interpreter's dispatch are missed.
#pragma once

#include "finalize/symbolize/loops/flow_graph.h"

// Adds the edges of each jump table. An unresolved computed jump that is not a tail call gets edges to all code that is
// otherwise unreachable from `entry`.
void connect_jump_tables(struct flow_graph *graph, uint32_t entry);
