#include "reporter/query/groupings/syscall.h"

#include "reporter/query/groupings/kernel_stack.h"
#include "schema/model/thread_states.h"

// Returns nullptr if neither the kernel stack nor a futex tracepoint shows the system call.
static const char *find_syscall(const struct loaded_profile *loaded_profile, const struct total *total)
{
    const char *name = stack_find_syscall(&loaded_profile->profile, total->stack);
    const struct label *object =
        name ? nullptr : loaded_profile_find_label(loaded_profile, total->context, LABEL_SYNC_OBJECT);
    return object && !*object->text ? "futex" : name;
}

static struct cell make_syscall_cell(const struct sample_ref *sample_ref)
{
    const char *name = sample_ref->total ? find_syscall(sample_ref->loaded_profile, sample_ref->total) : nullptr;
    return name ? TEXT_CELL(name) : UNKNOWN_CELL;
}

const struct grouping syscall_grouping = {"syscall",         "System Call",       nullptr,
                                          make_syscall_cell, .needs_names = true, .is_wait_only = true};

bool loaded_profile_has_syscalls(const struct loaded_profile *loaded_profile)
{
    for (uint32_t id = 0; id < loaded_profile->profile.totals.count; id++)
        if (find_syscall(loaded_profile, &loaded_profile->profile.totals.rows[id]))
            return true;
    return false;
}
