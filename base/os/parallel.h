// Work on several threads.
#pragma once

#include <stddef.h>

// The processors that this process may run on, which under a batch scheduler is fewer than the machine has.
size_t parallel_get_default_job_count(void);
// Calls `work` once for each of `count` items of `item_size` bytes, each on its own thread, and waits for all.
void parallel_run(void *(*work)(void *item), void *items, size_t count, size_t item_size);
