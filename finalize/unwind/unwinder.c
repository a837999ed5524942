#include "finalize/unwind/unwinder.h"

#include <elf.h>
#include <inttypes.h>

constexpr int CACHE_LIMIT = 1 << 18;

struct machine_registers {
    uint32_t sp, pc, frame_pointer;
    uint64_t word_size;
};

static const struct machine_registers x86_64 = {7, 16, 6, 8}, x86_32 = {4, 8, 5, 4}, arm64 = {31, 32, 29, 8};

static struct module_offset resolve_address(const struct unwinder *unwinder, const struct task_state *task,
                                            uint64_t address)
{
    return unwinder->address_resolver.resolve(unwinder->address_resolver.context, task, address);
}

static struct rule_lookup find_rule(struct unwinder *unwinder, const struct task_state *task, uint16_t machine,
                                    uint64_t address)
{
    if (unwinder->cache.count == CACHE_LIMIT)
        id_table_release(&unwinder->cache.table);
    uint32_t previous_count = unwinder->cache.count;
    struct cached_rule *cache_entry = ID_ROW(
        &unwinder->cache, &(struct cached_rule){.address = address, .space = task->user_space, .machine = machine});
    if (unwinder->cache.count > previous_count)
        cache_entry->lookup =
            cfi_cache_find_rule(unwinder->cfi_cache, resolve_address(unwinder, task, address), machine);
    return cache_entry->lookup;
}

// AArch64 pointer authentication stores a signature (PAC) above the virtual address bits, whose count is not recorded.
static uint64_t strip_pointer_signature(struct unwinder *unwinder, const struct task_state *task, uint64_t address)
{
    static const unsigned address_bits[] = {52, 48, 47, 42, 39, 36};
    constexpr int DEFAULT_ADDRESS_BITS = 48;
    for (size_t i = 0; i < COUNT_OF(address_bits); i++) {
        uint64_t stripped_address = address & ((UINT64_C(1) << address_bits[i]) - 1);
        if (resolve_address(unwinder, task, stripped_address - 1).module != unwinder->address_resolver.unmapped_module)
            return stripped_address;
    }
    return address & ((UINT64_C(1) << DEFAULT_ADDRESS_BITS) - 1);
}

static void set_register(struct unwind_frame *frame, uint32_t register_number, uint64_t value)
{
    frame->registers[register_number] = value;
    frame->valid_mask |= UINT64_C(1) << register_number;
}

static enum evaluation_status unwind_frame_by_rule(const struct unwind_rule *rule, const struct raw_user_state *state,
                                                   const struct machine_registers *machine, struct unwind_frame *frame)
{
    uint64_t cfa, values[RAW_REGISTER_COUNT + 1];
    enum evaluation_status statuses[RAW_REGISTER_COUNT + 1];
    enum evaluation_status status = unwind_evaluate_expression(&rule->expressions[0], state, frame, 0, &cfa);
    if (status)
        return status;
    for (uint32_t i = 1; i < rule->expression_count; i++)
        statuses[i] = unwind_evaluate_expression(&rule->expressions[i], state, frame, cfa, &values[i]);
    set_register(frame, machine->sp, cfa);
    for (uint32_t i = 1; i < rule->expression_count; i++) {
        uint32_t target = rule->expressions[i].target_register;
        if (statuses[i] == EVALUATION_OK)
            set_register(frame, target, values[i]);
        else if (target == rule->return_register && (statuses[i] != EVALUATION_BELOW_SP || target == machine->pc))
            return statuses[i];
        else if (statuses[i] != EVALUATION_BELOW_SP) // Otherwise an epilogue has already restored it.
            frame->valid_mask &= ~(UINT64_C(1) << target);
    }
    if (!(frame->valid_mask >> rule->return_register & 1))
        return EVALUATION_FAILED;
    set_register(frame, machine->pc, frame->registers[rule->return_register]);
    return EVALUATION_OK;
}

// Most JIT compilers emit no CFI, but maintain frame pointers.
static enum evaluation_status unwind_frame_by_frame_pointer(const struct raw_user_state *state,
                                                            const struct machine_registers *machine,
                                                            struct unwind_frame *frame)
{
    uint64_t base = frame->registers[machine->frame_pointer], caller_frame_pointer = 0, return_address = 0;
    if (!(frame->valid_mask >> machine->frame_pointer & 1) || base < frame->registers[machine->sp])
        return EVALUATION_FAILED;
    enum evaluation_status status = unwind_read_word(state, base, &caller_frame_pointer);
    status = status ? status : unwind_read_word(state, base + machine->word_size, &return_address);
    frame->valid_mask = 0;
    set_register(frame, machine->frame_pointer, caller_frame_pointer);
    set_register(frame, machine->sp, base + 2 * machine->word_size);
    set_register(frame, machine->pc, return_address);
    return status;
}

// No call returns to the first byte of a function that follows padding. makecontext stores such a synthetic return
// address for a context's entry function.
static bool is_synthetic_return_address(struct unwinder *unwinder, const struct task_state *task, uint16_t machine,
                                        uint64_t return_address)
{
    const struct unwind_rule *rule = find_rule(unwinder, task, machine, return_address).rule;
    return rule && !rule->is_signal_frame;
}

static bool has_code_above(const struct raw_user_state *state, uint64_t address)
{
    for (size_t i = 0; i < state->stack_word_count && state->stack_words[i].address >= address; i++)
        if (state->stack_words[i].is_code)
            return true;
    return false;
}

// Windows has no unwind rule for a thread's outermost frame. Its return address is 0, which a sparse stack omits.
static bool is_root_of_windows_thread(const struct raw_user_state *state, uint64_t cfa)
{
    return state->is_windows && state->is_stack_complete && !has_code_above(state, cfa);
}

// A sparse stack flags code addresses, so a return address without that flag reveals an incorrect unwind step.
static bool is_stack_address(const struct raw_user_state *state, uint64_t slot, uint64_t value)
{
    const struct raw_stack_word *word = state->is_sparse ? unwind_find_word(state, slot) : nullptr;
    return word && word->value == value && !word->is_code;
}

// 32-bit Windows code has no unwind tables and uses frame pointers: each frame record is the caller's frame pointer,
// followed by the return address. A thread's outermost record is two zeros.
static enum unwind_status walk_frame_records(struct unwinder *unwinder, const struct raw_user_state *state)
{
    uint64_t base = state->registers[x86_32.frame_pointer], min_address = state->sp;
    for (bool is_first = true; base >= min_address; is_first = false) {
        const struct raw_stack_word *saved_frame_pointer = unwind_find_word(state, base);
        const struct raw_stack_word *caller = unwind_find_word(state, base + x86_32.word_size);
        if (!saved_frame_pointer && !caller && !is_first && state->is_stack_complete)
            return UNWIND_COMPLETE;
        if (!caller || !caller->is_code)
            return UNWIND_BAD_FRAME;
        if (unwinder->callchain.count >= STACK_DEPTH_LIMIT)
            return UNWIND_STACK_TRUNCATED;
        ARRAY_PUSH(&unwinder->callchain, caller->value);
        min_address = base + 2 * x86_32.word_size;
        if (!saved_frame_pointer || saved_frame_pointer->is_code)
            break;
        base = saved_frame_pointer->value;
    }
    return is_root_of_windows_thread(state, min_address) ? UNWIND_COMPLETE : UNWIND_BAD_FRAME;
}

static enum unwind_status unwind_with_cfi(struct unwinder *unwinder, const struct task_state *task,
                                          const struct raw_user_state *state)
{
    const struct machine_registers *machine = state->machine == EM_X86_64 ? &x86_64
                                              : state->machine == EM_386  ? &x86_32
                                                                          : &arm64;
    struct unwind_frame frame = {.valid_mask = state->valid_register_mask};
    memcpy(frame.registers, state->registers, sizeof frame.registers);
    for (bool is_return = false; unwinder->callchain.count < STACK_DEPTH_LIMIT;) {
        uint64_t pc = frame.registers[machine->pc], sp = frame.registers[machine->sp];
        struct rule_lookup lookup = find_rule(unwinder, task, state->machine, pc - is_return);
        // A sparse stack does not show whether generated code maintains a frame pointer.
        if (!lookup.rule && (!lookup.is_generated_code || state->is_sparse)) {
            bool is_complete = is_return && lookup.status == UNWIND_NO_RULE &&
                               is_synthetic_return_address(unwinder, task, state->machine, pc);
            return is_complete ? UNWIND_COMPLETE : lookup.status;
        }
        if (lookup.rule && lookup.rule->is_outermost)
            return UNWIND_COMPLETE;
        enum evaluation_status step_status = lookup.rule ? unwind_frame_by_rule(lookup.rule, state, machine, &frame)
                                                         : unwind_frame_by_frame_pointer(state, machine, &frame);
        if (step_status && is_return && is_root_of_windows_thread(state, sp))
            return UNWIND_COMPLETE;
        if (step_status)
            return step_status == EVALUATION_PAST_STACK_COPY && !state->is_stack_complete ? UNWIND_STACK_TRUNCATED
                                                                                          : UNWIND_BAD_FRAME;
        if (machine == &arm64)
            frame.registers[arm64.pc] = strip_pointer_signature(unwinder, task, frame.registers[arm64.pc]);
        uint64_t caller = frame.registers[machine->pc];
        bool is_signal = lookup.rule && lookup.rule->is_signal_frame;
        if (!caller)
            return UNWIND_COMPLETE;
        // The stack pointer must increase, except for a leaf whose return address is in a register.
        if (caller >= CALLCHAIN_CONTEXT_MIN || (!is_signal && frame.registers[machine->sp] < sp + is_return))
            return UNWIND_BAD_FRAME;
        if (is_stack_address(state, frame.registers[machine->sp] - machine->word_size, caller))
            return UNWIND_BAD_FRAME;
        is_return = !is_signal;
        if (is_signal)
            ARRAY_PUSH(&unwinder->callchain, CALLCHAIN_CONTEXT_USER);
        ARRAY_PUSH(&unwinder->callchain, caller);
    }
    return UNWIND_STACK_TRUNCATED;
}

// Sets `*pc` to the sample's user-space address, and `*callers` to the callchain index of its first caller.
static bool find_user_leaf(const struct unwinder *unwinder, const struct raw_sample *sample, uint64_t *pc,
                           size_t *first_caller_index)
{
    *pc = sample->ip;
    *first_caller_index = 0;
    for (size_t i = 0; sample->space != SPACE_USER && !*first_caller_index && i + 1 < unwinder->callchain.count; i++) {
        if (unwinder->callchain.items[i] == CALLCHAIN_CONTEXT_USER) {
            *pc = unwinder->callchain.items[i + 1];
            *first_caller_index = i + 2;
        }
    }
    return sample->space == SPACE_USER || *first_caller_index;
}

static void insert_entry(struct unwinder *unwinder, size_t index, uint64_t entry)
{
    ARRAY_PUSH(&unwinder->callchain, entry);
    uint64_t *slot = unwinder->callchain.items + index;
    memmove(slot + 1, slot, (unwinder->callchain.count - 1 - index) * sizeof *slot);
    *slot = entry;
}

static void remove_entry(struct unwinder *unwinder, size_t index)
{
    if (index >= unwinder->callchain.count)
        return;
    uint64_t *slot = unwinder->callchain.items + index;
    memmove(slot, slot + 1, (--unwinder->callchain.count - index) * sizeof *slot);
}

// On AArch64 a function that has not saved its return address has no frame record, so the callchain omits its caller.
static void add_leaf_caller(struct unwinder *unwinder, const struct unwind_rule *rule, size_t first_caller_index,
                            uint64_t link_register)
{
    bool is_present = first_caller_index < unwinder->callchain.count &&
                      unwinder->callchain.items[first_caller_index] == link_register;
    if (!unwind_rule_has_saved_return_address(rule) && !is_present && link_register)
        insert_entry(unwinder, first_caller_index, link_register);
}

// On POWER the callchain starts with the link register, followed by the return address saved in the parent frame. If
// the function has no frame, both are callers. Otherwise they are two locations of one return address, and one is
// stale.
static void drop_stale_caller(struct unwinder *unwinder, const struct unwind_rule *rule, size_t first_caller_index)
{
    constexpr int POWER_SP = 1;
    if (unwind_rule_has_frame(rule, POWER_SP))
        remove_entry(unwinder,
                     unwind_rule_has_saved_return_address(rule) ? first_caller_index : first_caller_index + 1);
}

static enum unwind_status apply_link_register(struct unwinder *unwinder, const struct task_state *task,
                                              const struct raw_sample *sample)
{
    uint64_t pc;
    size_t first_caller_index;
    if (!find_user_leaf(unwinder, sample, &pc, &first_caller_index))
        return UNWIND_COMPLETE;
    const struct unwind_rule *rule =
        unwinder->cfi_cache ? find_rule(unwinder, task, unwinder->is_power ? EM_PPC64 : EM_AARCH64, pc).rule : nullptr;
    if (!rule)
        return UNWIND_LINK_UNCHECKED;
    if (unwinder->is_power)
        drop_stale_caller(unwinder, rule, first_caller_index);
    else if (!rule->is_outermost)
        add_leaf_caller(unwinder, rule, first_caller_index,
                        strip_pointer_signature(unwinder, task, sample->link_register));
    return UNWIND_COMPLETE;
}

bool recording_is_power(const struct recording *recording)
{
    return recording->architecture && string_starts_with(recording->architecture, "ppc64");
}

static enum unwind_status unwind_user_stack(struct unwinder *unwinder, const struct task_state *task,
                                            const struct raw_user_state *state)
{
    if (!state->machine)
        return UNWIND_OTHER_MACHINE;
    if (state->is_sparse && !state->sp)
        return UNWIND_NOT_RECORDED;
    if (state->is_windows && state->machine == EM_386)
        return walk_frame_records(unwinder, state);
    return unwinder->cfi_cache ? unwind_with_cfi(unwinder, task, state) : UNWIND_DEFERRED;
}

// Appends the unwound callers, followed by a CHAIN_END_* marker if the stack is incomplete.
static enum unwind_status add_callers(struct unwinder *unwinder, const struct task_state *task,
                                      const struct raw_user_state *state)
{
    enum unwind_status status = unwind_user_stack(unwinder, task, state);
    if (status != UNWIND_COMPLETE)
        ARRAY_PUSH(&unwinder->callchain, status == UNWIND_STACK_TRUNCATED ? CHAIN_END_SKIPPED : CHAIN_END_UNKNOWN);
    return status;
}

struct cursor unwinder_build_callchain(struct unwinder *unwinder, const struct task_state *task,
                                       const struct raw_sample *sample)
{
    const struct raw_user_state *state = sample->user_state;
    struct cursor recorded_callchain = cursor_create(sample->callchain, sample->callchain_length * 8, false);
    unwinder->callchain.count = 0;
    while (cursor_get_remaining(&recorded_callchain))
        ARRAY_PUSH(&unwinder->callchain, cursor_read_u64(&recorded_callchain));
    if (!state) {
        unwinder->status_counts[apply_link_register(unwinder, task, sample)]++;
        return cursor_create(unwinder->callchain.items, unwinder->callchain.count * 8, false);
    }
    if (state->machine && sample->space != SPACE_USER) {
        ARRAY_PUSH(&unwinder->callchain, CALLCHAIN_CONTEXT_USER);
        ARRAY_PUSH(&unwinder->callchain, state->pc);
    }
    enum unwind_status status = add_callers(unwinder, task, state);
    if (state->parent_state) {
        ARRAY_PUSH(&unwinder->callchain, CHAIN_STITCH);
        ARRAY_PUSH(&unwinder->callchain, CALLCHAIN_CONTEXT_USER);
        ARRAY_PUSH(&unwinder->callchain, state->parent_state->pc);
        enum unwind_status parent_status = add_callers(unwinder, task, state->parent_state);
        // Count one status per sample. Prefer UNWIND_NO_BINARY, which the user can fix.
        if (status == UNWIND_COMPLETE || parent_status == UNWIND_NO_BINARY)
            status = parent_status;
    }
    unwinder->status_counts[status]++;
    unwinder->last_status = status;
    return cursor_create(unwinder->callchain.items, unwinder->callchain.count * 8, false);
}

void unwinder_release(struct unwinder *unwinder)
{
    id_table_release(&unwinder->cache.table);
    array_cleanup(&unwinder->callchain);
}

static const struct status_diagnostic {
    enum diagnostic_id kind;
    const char *reason;
} status_diagnostics[UNWIND_STATUS_COUNT] = {
    [UNWIND_DEFERRED] = {DIAGNOSTIC_UNWIND_DEFERRED, "are not unwound yet"},
    [UNWIND_NO_BINARY] = {DIAGNOSTIC_UNWIND_NO_BINARY, "are short, since they lead into a binary that was not found"},
    [UNWIND_NO_RULE] = {DIAGNOSTIC_UNWIND_NO_RULE, "end in code that has no unwinding information"},
    [UNWIND_SERVER_FAILED] = {DIAGNOSTIC_UNWIND_WORKER_FAILED,
                              "end in a binary whose unwinding information crashed or stalled its reader"},
    [UNWIND_UNMAPPED] = {DIAGNOSTIC_UNWIND_UNMAPPED, "lead to an address that holds no code"},
    [UNWIND_STACK_TRUNCATED] = {DIAGNOSTIC_UNWIND_STACK_CUT, "are deeper than the recorded copy of the stack"},
    [UNWIND_BAD_FRAME] = {DIAGNOSTIC_UNWIND_BAD_FRAME,
                          "end at a frame whose caller is not in the recorded registers or memory"},
    [UNWIND_NOT_RECORDED] = {DIAGNOSTIC_UNWIND_NOT_RECORDED, "were not recorded with their samples"},
    [UNWIND_OTHER_MACHINE] = {DIAGNOSTIC_UNWIND_OTHER_MACHINE,
                              "are not unwound, since only x86-64, i386 and AArch64 are"},
    [UNWIND_LINK_UNCHECKED] = {DIAGNOSTIC_UNWIND_LINK_REGISTER,
                               "may lack their nearest caller or have a false one, since no unwinding information says "
                               "whether the link register held it"},
};

uint64_t unwind_add_diagnostics(const uint64_t status_counts[UNWIND_STATUS_COUNT], bool is_archived,
                                struct recording *recording)
{
    uint64_t stack_count = 0;
    for (size_t i = 0; i < UNWIND_STATUS_COUNT; i++)
        stack_count += status_counts[i];
    const char *hint =
        is_archived
            ? ". The raw file is archived, so finalize -r on this result will lengthen them once it finds the binaries"
            : ". Importing the raw file again, with the binaries at hand, will lengthen them; -archive keeps it in the "
              "result";
    for (size_t i = UNWIND_COMPLETE + 1; i < UNWIND_STATUS_COUNT; i++)
        if (status_counts[i])
            diagnostics_add(&recording->diagnostics, status_diagnostics[i].kind, recording->name, status_counts[i],
                            "%" PRIu64 " of %" PRIu64 " stacks %s%s", status_counts[i], stack_count,
                            status_diagnostics[i].reason, i == UNWIND_DEFERRED || i == UNWIND_NO_BINARY ? hint : "");
    return status_counts[UNWIND_DEFERRED] + status_counts[UNWIND_NO_BINARY] + status_counts[UNWIND_LINK_UNCHECKED];
}
