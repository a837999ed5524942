#include "formats/vtune/trace/stack.h"

#include <elf.h>

constexpr int SLOT_SIZE = 4; // The unit of stack offsets, regardless of the word size.
constexpr int DELTA_IS_INLINE = 0x80;
constexpr int VALUE_IS_STACK = 0x80;
constexpr int VALUE_IS_NEGATIVE = 0x40;
constexpr int VALUE_IS_INLINE = 0x20;
constexpr int INLINE_BITS = 5;
constexpr int WORD_LIMIT = 1 << 20;

// Reads a little-endian integer of `size` bytes.
static uint64_t read_number(struct cursor *bytes, unsigned size)
{
    uint64_t number = 0;
    if (size > sizeof number)
        cursor_skip(bytes, UINT64_MAX);
    for (unsigned i = 0; i < size && !bytes->overrun; i++)
        number |= (uint64_t)cursor_read_u8(bytes) << 8 * i;
    return number;
}

static uint64_t read_address_delta(struct cursor *bytes)
{
    uint8_t header_byte = cursor_read_u8(bytes);
    return SLOT_SIZE * (header_byte & DELTA_IS_INLINE ? (uint64_t)(header_byte - DELTA_IS_INLINE)
                                                      : read_number(bytes, header_byte));
}

static uint64_t read_value_delta(struct cursor *bytes, uint8_t header_byte)
{
    unsigned low_bits = header_byte & ((1U << INLINE_BITS) - 1);
    unsigned bits = header_byte & VALUE_IS_INLINE ? INLINE_BITS : 8 * low_bits;
    uint64_t delta = header_byte & VALUE_IS_INLINE ? low_bits : read_number(bytes, low_bits);
    return (header_byte & VALUE_IS_NEGATIVE) && bits < 64 ? delta | UINT64_MAX << bits : delta;
}

// Fills `decoded_words`, innermost first. Each word is a delta from the previous code or stack address.
static bool read_words(struct trace_stack *stack, struct cursor bytes)
{
    uint64_t mask = stack->is_32_bit ? UINT32_MAX : UINT64_MAX;
    uint64_t address = stack->sp, code = stack->ip;
    uint64_t pointer = (stack->frame_pointer + SLOT_SIZE - 1) / SLOT_SIZE * SLOT_SIZE;
    stack->decoded_words.count = 0;
    while (cursor_get_remaining(&bytes) && stack->decoded_words.count < WORD_LIMIT) {
        uint64_t next_address = (address + read_address_delta(&bytes)) & mask;
        uint8_t header_byte = cursor_read_u8(&bytes);
        uint64_t delta = read_value_delta(&bytes, header_byte);
        bool is_code = !(header_byte & VALUE_IS_STACK);
        if (bytes.overrun || next_address < address || (next_address == address && stack->decoded_words.count))
            return false;
        address = next_address;
        if (is_code)
            code += delta;
        else
            pointer += SLOT_SIZE * delta;
        ARRAY_PUSH(&stack->decoded_words, (struct raw_stack_word){address, (is_code ? code : pointer) & mask, is_code});
    }
    return !bytes.overrun && !cursor_get_remaining(&bytes);
}

// Pops the words that `decoded_words` replace. Returns false if the two lists share no unchanged anchor word.
static bool pop_replaced_words(struct trace_stack *stack)
{
    trace_words *words = &stack->words;
    const struct raw_stack_word *anchor_word =
        stack->decoded_words.count ? &ARRAY_LAST(&stack->decoded_words) : nullptr;
    uint64_t min_retained_address = anchor_word ? anchor_word->address : stack->sp;
    while (words->count && ARRAY_LAST(words).address < min_retained_address)
        words->count--;
    if (!anchor_word)
        return true;
    if (!words->count || ARRAY_LAST(words).address != anchor_word->address ||
        ARRAY_LAST(words).value != anchor_word->value)
        return false;
    words->count--;
    return words->count + stack->decoded_words.count <= WORD_LIMIT;
}

bool trace_stack_apply(struct trace_stack *stack, const struct trace_record *record)
{
    struct cursor bytes = record->payload;
    bool is_delta = record->payload_type >= TRACE_STACK_DELTA_32;
    stack->is_32_bit = record->payload_type == TRACE_STACK_32 || record->payload_type == TRACE_STACK_DELTA_32;
    stack->ip = record->ip;
    stack->sp = stack->is_32_bit ? cursor_read_u32(&bytes) : cursor_read_u64(&bytes);
    stack->frame_pointer = stack->is_32_bit ? cursor_read_u32(&bytes) : cursor_read_u64(&bytes);
    if (!read_words(stack, bytes)) {
        trace_stack_invalidate(stack);
        return false;
    }
    bool is_applicable = !is_delta || pop_replaced_words(stack);
    if (!is_delta || !is_applicable) {
        stack->words.count = 0;
        stack->is_complete = !is_delta;
    }
    for (size_t i = stack->decoded_words.count; i-- > 0;)
        ARRAY_PUSH(&stack->words, stack->decoded_words.items[i]);
    return is_applicable;
}

void trace_stack_invalidate(struct trace_stack *stack)
{
    stack->words.count = 0;
    stack->is_complete = false;
}

struct raw_user_state trace_stack_get_user_state(const struct trace_stack *stack, bool is_windows)
{
    // DWARF register numbers.
    static const struct register_numbers {
        uint16_t machine, ip, sp, frame_pointer;
    } x86_64 = {EM_X86_64, 16, 7, 6}, x86_32 = {EM_386, 8, 4, 5};
    const struct register_numbers *register_numbers = stack->is_32_bit ? &x86_32 : &x86_64;
    struct raw_user_state state = {.machine = register_numbers->machine,
                                   .pc = stack->ip,
                                   .sp = stack->sp,
                                   .valid_register_mask = 1U << register_numbers->ip | 1U << register_numbers->sp |
                                                          1U << register_numbers->frame_pointer,
                                   .is_stack_complete = stack->is_complete,
                                   .is_sparse = true,
                                   .is_windows = is_windows,
                                   .stack_words = stack->words.items,
                                   .stack_word_count = stack->words.count};
    state.registers[register_numbers->ip] = stack->ip;
    state.registers[register_numbers->sp] = stack->sp;
    state.registers[register_numbers->frame_pointer] = stack->frame_pointer;
    return state;
}

void trace_stack_release(struct trace_stack *stack)
{
    array_cleanup(&stack->words);
    array_cleanup(&stack->decoded_words);
}
