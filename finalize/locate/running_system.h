// The system that we run on, as a source of kernel and vdso symbols. It serves only recordings that were made on it.
#pragma once

#include "base/cursor.h"
#include "schema/model/profile.h"

// False only for the name of another host.
bool may_be_current_host(const char *host);
// Whether a module may have been recorded on this host since it last booted.
bool is_from_current_boot(const struct module *module);
// Converts a CLOCK_MONOTONIC time of this boot to Unix time. Returns 0 for a future time.
uint64_t convert_monotonic_to_unix_ns(uint64_t monotonic_ns);
// The strength of the evidence that a kernel, a kernel module or a vdso is the running one. For VERIFIED_BY_SHAPE the
// caller must still check its addresses.
enum verification verify_running_kernel(const struct module *module, struct string_pool *strings);
struct cursor get_running_vdso(void);
// The name under which the kernel lists a module that was recorded by its file's name or as "[name]".
const char *normalize_kernel_module_name(const char *recorded_name, struct string_pool *strings);
