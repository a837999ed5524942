#include "finalize/unwind/pe_rules.h"

#include "finalize/object/pe/epilogue.h"
#include "finalize/object/pe/pe_symbols.h"
#include "finalize/unwind/rule.h"

#include <dwarf.h>

constexpr int DWARF_RETURN_ADDRESS = 16;
constexpr int INTERRUPTED_RSP_OFFSET = 3 * X86_WORD_SIZE;

static const uint8_t dwarf_numbers[X86_REGISTER_COUNT] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

// The unwind state at one address.
struct code_state {
    struct frame_layout layout;
    bool has_rule, is_outermost;
};

// The frame layout of a function's body, cached while its addresses are iterated.
struct cached_body {
    const struct pe_function *function;
    bool is_valid;
    uint8_t prologue_size;
    struct frame_layout layout;
    struct prologue prologue;
};

struct pe_rules *pe_rules_create(const char *path)
{
    SCOPED(pe_rules) struct pe_rules *source = NEW(struct pe_rules);
    const struct elf_file *file = pe_file_probe(path, &source->strings);
    if (!file || !pe_image_open(&source->image, pe_file_downcast(file)))
        return nullptr;
    SCOPED(array) symbol_table exports = {};
    pe_add_exports(&source->image, &exports);
    ARRAY_EACH(symbol, &exports)
        if (string_equals(symbol->name, "RtlUserThreadStart"))
            source->thread_start = symbol->address;
    return TAKE(source);
}

static void read_body_layout(const struct pe_image *image, const struct pe_function *function, struct cached_body *body)
{
    struct pe_unwind_info info;
    body->function = function;
    body->is_valid = pe_image_read_unwind_info(image, function->unwind_rva, &info) &&
                     frame_layout_read(image, function->unwind_rva, UINT64_MAX, &body->layout, &body->prologue);
    body->prologue_size = info.prologue_size;
}

static struct code_state compute_code_state(const struct pe_rules *source, uint64_t address, struct cached_body *body)
{
    const struct pe_image *image = &source->image;
    const struct pe_function *function = pe_image_find_function(image, address);
    if (!function) {
        // Only a function that does not change the stack pointer may omit its .pdata entry.
        const struct elf_segment *section = pe_file_find_section(image->file, address);
        return (struct code_state){.layout = make_leaf_frame_layout(),
                                   .has_rule = section && section->is_executable && !image->has_corrupt_pdata};
    }
    if (function != body->function)
        read_body_layout(image, function, body);
    struct code_state state = {body->layout, body->is_valid,
                               source->thread_start && function->entry_point == source->thread_start};
    struct prologue executed_prologue = body->prologue;
    if (!body->is_valid)
        return state;
    if (address - function->start < body->prologue_size)
        frame_layout_read(image, function->unwind_rva, address - function->start, &state.layout, &executed_prologue);
    // With shrink-wrapping, an epilogue may precede the end of the prologue.
    if (!body->layout.is_interrupt)
        compute_epilogue_layout(image, function, &executed_prologue, address, &state.layout);
    return state;
}

static bool is_same_state(const struct code_state *a, const struct code_state *b)
{
    return a->has_rule == b->has_rule && a->is_outermost == b->is_outermost &&
           memcmp(&a->layout, &b->layout, sizeof a->layout) == 0;
}

static struct unwind_operation make_address_operation(struct stack_location location, uint64_t offset)
{
    return (struct unwind_operation){dwarf_numbers[location.base], location.offset + offset, DW_OP_bregx};
}

static void add_rule(const struct code_state *state, uint64_t start, uint64_t end, struct strbuf *rules)
{
    const struct frame_layout *layout = &state->layout;
    const struct unwind_operation value = {.opcode = DW_OP_stack_value};
    const struct unwind_operation call_cfa[] = {make_address_operation(layout->return_address, X86_WORD_SIZE), value};
    const struct unwind_operation interrupt_cfa[] = {
        make_address_operation(layout->return_address, INTERRUPTED_RSP_OFFSET), {.opcode = DW_OP_deref}, value};
    const struct unwind_operation return_address = make_address_operation(layout->return_address, 0);
    struct unwind_operation saved_registers[X86_REGISTER_COUNT];
    struct unwind_expression expressions[2 + X86_REGISTER_COUNT] = {{0, COUNT_OF(call_cfa), call_cfa},
                                                                    {DWARF_RETURN_ADDRESS, 1, &return_address}};
    uint32_t count = 2;
    if (layout->is_interrupt)
        expressions[0] = (struct unwind_expression){0, COUNT_OF(interrupt_cfa), interrupt_cfa};
    for (size_t register_number = 0; register_number < X86_REGISTER_COUNT; register_number++) {
        if (!(layout->saved_mask >> register_number & 1))
            continue;
        saved_registers[register_number] = make_address_operation(layout->saved_registers[register_number], 0);
        expressions[count++] =
            (struct unwind_expression){dwarf_numbers[register_number], 1, &saved_registers[register_number]};
    }
    unwind_rule_encode(&(struct unwind_rule){.start = start,
                                             .end = end,
                                             .return_register = DWARF_RETURN_ADDRESS,
                                             .is_signal_frame = layout->is_interrupt,
                                             .is_outermost = state->is_outermost,
                                             .expression_count = count,
                                             .expressions = expressions},
                       rules);
}

void pe_rules_encode_range(const struct pe_rules *source, uint64_t start, uint64_t end, size_t size_limit,
                           struct strbuf *rules)
{
    if (source->image.file->coff_machine != PE_MACHINE_X86_64)
        return;
    struct cached_body body = {};
    while (start < end && rules->length < size_limit) {
        struct code_state state = compute_code_state(source, start, &body);
        uint64_t next_address = start + 1;
        for (; next_address < end; next_address++) {
            struct code_state next_state = compute_code_state(source, next_address, &body);
            if (!is_same_state(&state, &next_state))
                break;
        }
        if (state.has_rule)
            add_rule(&state, start, next_address, rules);
        start = next_address;
    }
}

void pe_rules_destroy(struct pe_rules *source)
{
    if (!source)
        return;
    pe_image_release(&source->image);
    string_pool_release(&source->strings);
    free(source);
}
