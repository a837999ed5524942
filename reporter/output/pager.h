// The user's pager: $AFTERPROF_PAGER, else $PAGER, else less. An empty one means none.
#pragma once

#include <sys/types.h>

// Returns the descriptor of the pager's input, or -1 if there is no pager.
int pager_start(pid_t *pid);
// Waits for the pager to exit. Its input descriptor must be closed first.
void pager_wait(pid_t pid);
