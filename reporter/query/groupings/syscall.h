// Groups waits by the system call that they were in.
#pragma once

#include "reporter/query/grouping.h"

extern const struct grouping syscall_grouping;

// Whether any stack of the view shows a system call. It needs the code tables.
bool loaded_profile_has_syscalls(const struct loaded_profile *loaded_profile);
