// The third pass of an import: converts scheduler events to samples of thread states. Recorded threads are independent,
// so they are distributed over the import threads.
#pragma once

#include "finalize/import/import_thread.h"

// Adds the attributes of waits. Call it before the import threads start.
void add_wait_attributes(struct recording *recording);
// The import threads must have read every range and be flushed. Consumes their scheduler events and the recording's.
void derive_thread_states(struct recording *recording, struct import_thread *const *import_threads,
                          size_t thread_count);
