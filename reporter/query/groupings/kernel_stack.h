// Classifies a stack by the function names of its kernel frames. Both functions require the code tables.
#pragma once

#include "schema/model/profile.h"

// Whether a softirq delivers a packet that the stack's own thread is transmitting, as on the loopback device. False
// for a softirq that only interrupted the thread, and for kernel frames without names.
bool is_local_packet_delivery_stack(const struct profile *profile, uint32_t stack);
// Returns the name of the system call that the stack is in, such as "read", or nullptr.
const char *stack_find_syscall(const struct profile *profile, uint32_t stack);
