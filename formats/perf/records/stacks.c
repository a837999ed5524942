// Builds a sample's callchain from whichever form the recording has: an inline callchain, a deferred one, an LBR call
// stack, or registers and stack memory to unwind.
#include "formats/perf/reader.h"

#include "formats/perf/records/callchain.h"

#include <elf.h>

constexpr int ABI_32 = 1;
constexpr int BRANCH_ENTRY_SIZE = 24;
constexpr int UNUSED_REGISTER = 0xff;
constexpr int ARM64_LINK = 30;
constexpr int ARM64_PC = 32;
constexpr int ARM64_VECTOR_GRANULES = 46;

// DWARF numbers by the kernel's register numbers: ax, bx, cx, dx, si, di, bp, sp, ip, seven others, r8 to r15.
static const uint8_t x86_64_numbers[] = {0,
                                         3,
                                         2,
                                         1,
                                         4,
                                         5,
                                         6,
                                         7,
                                         16,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         UNUSED_REGISTER,
                                         8,
                                         9,
                                         10,
                                         11,
                                         12,
                                         13,
                                         14,
                                         15};
static const uint8_t i386_numbers[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

static const struct register_set {
    uint16_t machine;
    uint8_t pc, sp;
    const uint8_t *dwarf_numbers; // nullptr if they equal the kernel's register numbers.
    size_t count;
} x86_64_set = {EM_X86_64, 16, 7, x86_64_numbers, COUNT_OF(x86_64_numbers)},
  i386_set = {EM_386, 8, 4, i386_numbers, COUNT_OF(i386_numbers)}, arm64_set = {EM_AARCH64, ARM64_PC, 31, nullptr, 33};

static bool is_arm64(const char *architecture)
{
    return string_equals(architecture, "aarch64") || string_equals(architecture, "arm64");
}

// Returns 0 if the sample does not contain the register.
static uint64_t get_user_register(const struct perf_event *event, const struct perf_sample *source_sample,
                                  unsigned register_number)
{
    uint64_t bit = UINT64_C(1) << register_number,
             position = (uint64_t)__builtin_popcountll(event->user_registers & (bit - 1));
    return event->user_registers & bit ? cursor_read_u64_at(source_sample->registers, position * 8) : 0;
}

// A killed recording has no architecture feature. A wrong guess is detected when the binary's ELF machine differs.
static const struct register_set *find_register_set(const char *architecture, uint64_t mask, uint64_t abi)
{
    if (architecture ? is_arm64(architecture) : mask >> ARM64_PC & 1)
        return abi == ABI_32 ? nullptr : &arm64_set;
    if (architecture && !strstr(architecture, "86"))
        return nullptr;
    return abi == ABI_32 ? &i386_set : &x86_64_set;
}

static void read_user_state(const struct perf_reader *reader, const struct perf_event *event,
                            const struct perf_sample *source_sample, struct raw_user_state *state)
{
    const struct register_set *set =
        find_register_set(reader->recording->architecture, event->user_registers, source_sample->register_abi);
    *state = (struct raw_user_state){.stack = source_sample->stack.next,
                                     .stack_size = cursor_get_remaining(&source_sample->stack),
                                     .is_stack_complete =
                                         cursor_get_remaining(&source_sample->stack) < source_sample->stack_capacity};
    if (!set || source_sample->registers.is_swapped)
        return;
    struct cursor values = source_sample->registers;
    for (size_t i = 0; i < set->count; i++) {
        if (!(event->user_registers >> i & 1))
            continue;
        uint64_t value = cursor_read_u64(&values);
        uint8_t register_number = set->dwarf_numbers ? set->dwarf_numbers[i] : (uint8_t)i;
        if (register_number != UNUSED_REGISTER) {
            state->registers[register_number] = source_sample->register_abi == ABI_32 ? (uint32_t)value : value;
            state->valid_register_mask |= UINT64_C(1) << register_number;
        }
    }
    if (set == &arm64_set && event->user_registers >> ARM64_VECTOR_GRANULES & 1) {
        state->registers[RAW_ARM64_VECTOR_GRANULES] = get_user_register(event, source_sample, ARM64_VECTOR_GRANULES);
        state->valid_register_mask |= UINT64_C(1) << RAW_ARM64_VECTOR_GRANULES;
    }
    state->pc = state->registers[set->pc];
    state->sp = state->registers[set->sp];
    if (state->valid_register_mask >> set->pc & state->valid_register_mask >> set->sp & 1)
        state->machine = set->machine;
}

static void append_entries(struct strbuf *buffer, struct cursor entries)
{
    while (cursor_get_remaining(&entries))
        strbuf_append_u64(buffer, cursor_read_u64(&entries));
}

static void append_deferred_callchain(struct perf_reader *reader, const struct perf_sample *source_sample,
                                      struct strbuf *buffer)
{
    struct cursor callchain = source_sample->callchain;
    struct perf_deferred_callchain key = {.cookie = cursor_read_u64_at(callchain, cursor_get_remaining(&callchain) - 8),
                                          .tid = (uint32_t)source_sample->tid};
    append_entries(buffer, cursor_read_slice(&callchain, cursor_get_remaining(&callchain) - 16));
    uint32_t row = ID_FIND(&reader->deferred_callchains, &key);
    if (row == NO_ID)
        return;
    const struct perf_deferred_callchain *deferred_callchain = &reader->deferred_callchains.rows[row];
    strbuf_append_u64(buffer, CALLCHAIN_CONTEXT_USER);
    append_entries(buffer, cursor_create(deferred_callchain->entries, deferred_callchain->size, callchain.is_swapped));
}

// The kernel's frames and the user address come from the chain, and each call instruction from the branch stack.
static void append_lbr_callchain(const struct perf_sample *source_sample, const struct raw_sample *sample,
                                 struct strbuf *buffer)
{
    struct cursor callchain = source_sample->callchain, branches = source_sample->branches;
    while (cursor_get_remaining(&callchain) && cursor_read_u64_at(callchain, 0) != CALLCHAIN_CONTEXT_USER)
        strbuf_append_u64(buffer, cursor_read_u64(&callchain));
    strbuf_append_u64(buffer, CALLCHAIN_CONTEXT_USER);
    strbuf_append_u64(buffer, cursor_get_remaining(&callchain) >= 16 ? cursor_read_u64_at(callchain, 8)
                              : sample->space == SPACE_USER          ? sample->ip
                                                                     : cursor_read_u64_at(branches, 8));
    // Add 1 to each call address, since callers are looked up at the return address minus 1.
    while (cursor_get_remaining(&branches))
        strbuf_append_u64(buffer, cursor_read_u64_at(cursor_read_slice(&branches, BRANCH_ENTRY_SIZE), 0) + 1);
}

static bool has_user_callers(struct cursor callchain)
{
    while (cursor_get_remaining(&callchain) && cursor_read_u64(&callchain) != CALLCHAIN_CONTEXT_USER)
        continue;
    return cursor_get_remaining(&callchain) > 0;
}

// A killed recording has no architecture feature, but perf requests only this register on no other architecture.
static bool has_link_register(const struct perf_reader *reader, const struct perf_event *event,
                              const struct perf_sample *source_sample)
{
    const char *architecture = reader->recording->architecture;
    return source_sample->register_abi != ABI_32 && (event->sample_type & SAMPLE_CALLCHAIN) &&
           (architecture ? is_arm64(architecture) : event->user_registers == UINT64_C(1) << ARM64_LINK);
}

void perf_sample_add_stack(struct perf_reader *reader, const struct perf_event *event,
                           const struct perf_sample *source_sample, struct strbuf *buffer, struct raw_user_state *state,
                           struct raw_sample *sample)
{
    struct cursor callchain = source_sample->callchain;
    size_t size = cursor_get_remaining(&callchain);
    bool is_deferred = size >= 16 && cursor_read_u64_at(callchain, size - 16) == CALLCHAIN_USER_DEFERRED;
    bool has_branches = (event->branch_flags & BRANCH_CALL_STACK) && cursor_get_remaining(&source_sample->branches);
    if (is_deferred || has_branches || callchain.is_swapped) {
        strbuf_resize(buffer, 0);
        if (has_branches)
            append_lbr_callchain(source_sample, sample, buffer);
        else if (is_deferred)
            append_deferred_callchain(reader, source_sample, buffer);
        else
            append_entries(buffer, callchain);
        callchain = cursor_create(buffer->bytes, buffer->length, false);
    }
    // simpleperf and hiperf may have unwound the stack already.
    if (cursor_get_remaining(&source_sample->registers) && (event->sample_type & SAMPLE_STACK_USER) &&
        !has_user_callers(callchain)) {
        read_user_state(reader, event, source_sample, state);
        sample->user_state = state;
    } else if (cursor_get_remaining(&source_sample->registers) && !(event->sample_type & SAMPLE_STACK_USER) &&
               has_link_register(reader, event, source_sample)) {
        sample->link_register = get_user_register(event, source_sample, ARM64_LINK);
    }
    cursor_skip(&callchain, 8 * perf_callchain_count_leaf_entries(callchain.next, cursor_get_remaining(&callchain) / 8,
                                                                  sample->ip, sample->space));
    sample->callchain = callchain.next;
    sample->callchain_length = cursor_get_remaining(&callchain) / 8;
}
