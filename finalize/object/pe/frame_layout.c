// Unwind codes list a prologue's instructions in reverse, so applying them in order undoes it. Meanwhile
// `layout->return_address` tracks the stack pointer, and it ends at the slot of the return address.
#include "finalize/object/pe/frame_layout.h"

enum unwind_code_kind {
    CODE_PUSH,
    CODE_ALLOCATE_LARGE,
    CODE_ALLOCATE_SMALL,
    CODE_SET_FRAME_REGISTER,
    CODE_SAVE,
    CODE_SAVE_FAR,
    CODE_EPILOGUE, // Since version 2. Ignored, because epilogues are recognized by their instructions.
    CODE_SAVE_VECTOR = 8,
    CODE_SAVE_VECTOR_FAR,
    CODE_INTERRUPT,
};

struct unwind_code {
    uint8_t end_offset; // The offset of the instruction's end from the function's start.
    uint8_t kind, operation_info;
    uint64_t operand; // A size or an offset, in bytes.
};

// An unknown opcode sets `codes->overrun`, since its length is unknown.
static struct unwind_code read_unwind_code(struct cursor *codes, uint8_t version)
{
    struct unwind_code code = {.end_offset = cursor_read_u8(codes)};
    uint8_t operation = cursor_read_u8(codes);
    code.kind = operation & 15;
    code.operation_info = operation >> 4;
    switch (code.kind) {
    case CODE_ALLOCATE_SMALL:
        code.operand = ((uint64_t)code.operation_info + 1) * X86_WORD_SIZE;
        break;
    case CODE_ALLOCATE_LARGE:
        code.operand = code.operation_info ? cursor_read_u32(codes) : (uint64_t)cursor_read_u16(codes) * X86_WORD_SIZE;
        break;
    case CODE_SAVE:
    case CODE_SAVE_VECTOR:
        code.operand = (uint64_t)cursor_read_u16(codes) * X86_WORD_SIZE;
        break;
    case CODE_SAVE_FAR:
    case CODE_SAVE_VECTOR_FAR:
        code.operand = cursor_read_u32(codes);
        break;
    case CODE_EPILOGUE:
        codes->overrun |= version < 2;
        break;
    case CODE_PUSH:
    case CODE_SET_FRAME_REGISTER:
    case CODE_INTERRUPT:
        break;
    default:
        codes->overrun = true;
    }
    return code;
}

static bool is_code_executed(const struct pe_unwind_info *info, struct unwind_code code, uint64_t code_offset)
{
    return code_offset >= info->prologue_size || code_offset >= code.end_offset;
}

static struct stack_location get_frame_register_base(const struct pe_unwind_info *info)
{
    return (struct stack_location){info->frame_register, -(uint64_t)info->frame_offset};
}

// Returns the base of the offsets of saved registers. After the frame register is set, the stack pointer may change.
static struct stack_location get_fixed_frame_base(const struct pe_unwind_info *info, uint64_t code_offset,
                                                  struct stack_location stack_top)
{
    if (!info->frame_register)
        return stack_top;
    for (struct cursor codes = info->codes; cursor_get_remaining(&codes);) {
        struct unwind_code code = read_unwind_code(&codes, info->version);
        if (code.kind == CODE_SET_FRAME_REGISTER && !is_code_executed(info, code, code_offset))
            return stack_top;
    }
    return get_frame_register_base(info);
}

static void record_saved_register(struct frame_layout *layout, uint8_t register_number, struct stack_location location)
{
    layout->saved_registers[register_number] = location;
    layout->saved_mask |= 1U << register_number;
}

static bool apply_unwind_codes(const struct pe_unwind_info *info, uint64_t code_offset, struct frame_layout *layout,
                               struct prologue *executed_prologue)
{
    struct stack_location *stack_top = &layout->return_address,
                          frame_base = get_fixed_frame_base(info, code_offset, *stack_top);
    for (struct cursor codes = info->codes; cursor_get_remaining(&codes);) {
        struct unwind_code code = read_unwind_code(&codes, info->version);
        if (codes.overrun)
            return false;
        if (!is_code_executed(info, code, code_offset))
            continue;
        switch (code.kind) {
        case CODE_PUSH:
            if (executed_prologue->push_count == X86_REGISTER_COUNT)
                return false;
            executed_prologue->pushed_registers[executed_prologue->push_count++] = code.operation_info;
            record_saved_register(layout, code.operation_info, *stack_top);
            stack_top->offset += X86_WORD_SIZE;
            break;
        case CODE_ALLOCATE_SMALL:
        case CODE_ALLOCATE_LARGE:
            executed_prologue->allocation_size += code.operand;
            stack_top->offset += code.operand;
            break;
        case CODE_SET_FRAME_REGISTER:
            if (!info->frame_register)
                return false;
            *stack_top = get_frame_register_base(info);
            break;
        case CODE_SAVE:
        case CODE_SAVE_FAR:
            record_saved_register(layout, code.operation_info,
                                  (struct stack_location){frame_base.base, frame_base.offset + code.operand});
            break;
        case CODE_INTERRUPT:
            stack_top->offset += code.operation_info ? X86_WORD_SIZE : 0; // An error code.
            layout->is_interrupt = true;
            break;
        default:
            break;
        }
    }
    return true;
}

bool frame_layout_read(const struct pe_image *image, uint32_t unwind_rva, uint64_t code_offset,
                       struct frame_layout *layout, struct prologue *executed_prologue)
{
    *layout = make_leaf_frame_layout();
    *executed_prologue = (struct prologue){};
    for (int depth = 0; depth < PE_CHAIN_LIMIT; depth++) {
        struct pe_unwind_info info;
        if (!pe_image_read_unwind_info(image, unwind_rva, &info) ||
            !apply_unwind_codes(&info, code_offset, layout, executed_prologue))
            return false;
        if (!info.is_chained)
            return true;
        // A chained fragment runs after its parent's complete prologue.
        unwind_rva = info.parent.unwind_rva;
        code_offset = UINT64_MAX;
    }
    return false;
}
