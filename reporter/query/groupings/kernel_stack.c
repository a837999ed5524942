#include "reporter/query/groupings/kernel_stack.h"

#include "base/strbuf.h"

// Iterates over the named kernel frames of a stack, inlined ones included, from the leaf to the root.
struct frame_iterator {
    const struct profile *profile;
    uint32_t stack, frame; // The next of each, or NO_ID.
};

// Returns nullptr after the last frame.
static const char *get_next_function_name(struct frame_iterator *iterator)
{
    const struct profile *profile = iterator->profile;
    while (iterator->frame == NO_ID) {
        if (iterator->stack == NO_ID)
            return nullptr;
        const struct stack *stack = &profile->stacks.rows[iterator->stack];
        const struct location *location = &profile->locations.rows[stack->location];
        if (!module_is_kernel_code(&profile->modules.rows[location->module]))
            return nullptr;
        iterator->stack = stack->caller;
        iterator->frame = location->level >= LEVEL_SYMBOLS ? location->frame : NO_ID;
    }
    const struct frame *frame = &profile->frames.rows[iterator->frame];
    iterator->frame = frame->inlined_into;
    return profile->functions.rows[frame->function].name;
}

// The expected frames are, from the leaf: process_backlog, which receives the packets that this CPU queued;
// local_bh_enable, which runs pending softirqs in the calling thread; and a function that transmits. An interrupt
// frame between them means that the softirq ran on top of unrelated code.
bool is_local_packet_delivery_stack(const struct profile *profile, uint32_t stack)
{
    struct frame_iterator iterator = {profile, stack, NO_ID};
    bool has_backlog_frame = false, runs_softirq_inline = false;
    for (const char *name; (name = get_next_function_name(&iterator));) {
        if (strstr(name, "irq_exit") || strstr(name, "interrupt"))
            return false;
        if (runs_softirq_inline && (strstr(name, "xmit") || strstr(name, "_output")))
            return true;
        runs_softirq_inline |= has_backlog_frame && strstr(name, "local_bh_enable");
        has_backlog_frame |= string_starts_with(name, "process_backlog");
    }
    return false;
}

// These helpers of the framebuffer console have the prefix that system calls have in older kernels.
static bool is_framebuffer_helper(const char *name)
{
    return string_equals(name, "sys_imageblit") || string_equals(name, "sys_fillrect") ||
           string_equals(name, "sys_copyarea");
}

// The outermost match is the entry point. That is a helper such as ksys_read where the entry point tail-calls it.
const char *stack_find_syscall(const struct profile *profile, uint32_t stack)
{
    static const char *const prefixes[] = {"__x64_sys_",
                                           "__ia32_sys_",
                                           "__ia32_compat_sys_",
                                           "__arm64_sys_",
                                           "__arm64_compat_sys_",
                                           "__riscv_sys_",
                                           "__s390x_sys_",
                                           "__se_sys_",
                                           "__se_compat_sys_",
                                           "__do_sys_",
                                           "__do_compat_sys_",
                                           "compat_sys_",
                                           "SyS_",
                                           "SYSC_",
                                           "sys_",
                                           "ksys_",
                                           "__sys_"};
    struct frame_iterator iterator = {profile, stack, NO_ID};
    const char *syscall_name = nullptr;
    for (const char *name; (name = get_next_function_name(&iterator));)
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (string_starts_with(name, prefixes[i]) && !is_framebuffer_helper(name))
                syscall_name = name + strlen(prefixes[i]);
    return syscall_name;
}
