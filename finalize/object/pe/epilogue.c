// A caller is looked up by the last byte of its call instruction, so `address` may be inside an instruction. To avoid
// false matches there, the pops must correspond to the prologue's pushes.
#include "finalize/object/pe/epilogue.h"

constexpr int OPCODE_POP = 0x58;
constexpr int PREFIX_REX = 0x40;
constexpr int PREFIX_REX_B = 0x41;
constexpr int OPCODE_RET = 0xc3;
constexpr int OPCODE_RET_IMM16 = 0xc2;
constexpr int PREFIX_REP = 0xf3;
constexpr int PREFIX_BND = 0xf2;
constexpr int OPCODE_JMP_REL8 = 0xeb;
constexpr int OPCODE_JMP_REL32 = 0xe9;
constexpr int OPCODE_GROUP_5 = 0xff;
constexpr int MODRM_JMP_INDIRECT = 4;

static bool consume_bytes(struct cursor *code, const char *bytes, size_t size)
{
    if (cursor_get_remaining(code) < size || memcmp(code->next, bytes, size) != 0)
        return false;
    cursor_skip(code, size);
    return true;
}

static size_t get_pop_size(uint8_t register_number)
{
    return register_number < 8 ? 1 : 2;
}

static bool consume_pop(struct cursor *code, uint8_t register_number)
{
    const char bytes[] = {PREFIX_REX_B, (char)(OPCODE_POP + register_number % 8)};
    return consume_bytes(code, bytes + sizeof bytes - get_pop_size(register_number), get_pop_size(register_number));
}

// A one-word frame is allocated by pushing any register, and deallocated by popping into a caller-saved register.
static bool consume_scratch_pop(struct cursor *code)
{
    enum { RAX, RCX, RDX };
    return consume_pop(code, RAX) || consume_pop(code, RCX) || consume_pop(code, RDX);
}

// In AVX code, vzeroupper may be the last instruction before the return.
static bool consume_vzeroupper(struct cursor *code)
{
    return consume_bytes(code, "\xc5\xf8\x77", 3);
}

static bool is_return(struct cursor code)
{
    uint8_t opcode = cursor_read_u8(&code);
    if (opcode == PREFIX_REP || opcode == PREFIX_BND)
        opcode = cursor_read_u8(&code);
    return opcode == OPCODE_RET || opcode == OPCODE_RET_IMM16;
}

// Whether `code`, which starts at `address`, is a jump that can leave `function`.
static bool is_tail_jump(const struct pe_image *image, const struct pe_function *function, struct cursor code,
                         uint64_t address)
{
    uint8_t opcode = cursor_read_u8(&code);
    if (opcode == OPCODE_JMP_REL8 || opcode == OPCODE_JMP_REL32) {
        int64_t displacement = opcode == OPCODE_JMP_REL8 ? 2 + (int8_t)cursor_read_u8(&code)
                                                         : 5 + (int64_t)(int32_t)cursor_read_u32(&code);
        uint64_t target = address + (uint64_t)displacement;
        const struct pe_function *target_function = pe_image_find_function(image, target);
        return !target_function || target_function->entry_point != function->entry_point ||
               target == function->entry_point;
    }
    if ((opcode & 0xf0) == PREFIX_REX)
        opcode = cursor_read_u8(&code);
    return opcode == OPCODE_GROUP_5 && (cursor_read_u8(&code) >> 3 & 7) == MODRM_JMP_INDIRECT;
}

static struct cursor get_preceding_code(const struct pe_image *image, uint64_t address, size_t size)
{
    struct cursor code = pe_image_get_bytes(image, address - size);
    return cursor_read_slice(&code, size);
}

// In "call [BASE + 8 * INDEX]", the SIB byte can equal a ret opcode.
static bool can_end_indexed_call(const struct pe_image *image, uint64_t address)
{
    struct cursor preceding_code = get_preceding_code(image, address, 2);
    return consume_bytes(&preceding_code, "\xff\x14", 2);
}

static bool is_after_deallocation(const struct pe_image *image, uint64_t address, uint64_t allocation_size)
{
    struct cursor pop_code = get_preceding_code(image, address, 1), imm8_code = get_preceding_code(image, address, 4),
                  imm32_code = get_preceding_code(image, address, 7);
    if (allocation_size == X86_WORD_SIZE && consume_scratch_pop(&pop_code))
        return true;
    if (consume_bytes(&imm8_code, "\x48\x83\xc4", 3)) // add rsp, BYTE
        return cursor_read_u8(&imm8_code) == allocation_size;
    if (consume_bytes(&imm8_code, "\x48\x83\xec\x80", 4)) // sub rsp, -128
        return allocation_size == 128;
    if (consume_bytes(&imm32_code, "\x48\x81\xc4", 3)) // add rsp, WORD
        return cursor_read_u32(&imm32_code) == allocation_size;
    struct cursor mov_code = get_preceding_code(image, address, 3);
    return consume_bytes(&mov_code, "\x49\x8b\xe3", 3); // mov rsp, r11
}

// A jump without preceding pops may target a cold partition or use a jump table, with the frame still allocated.
static bool is_after_frame_teardown(const struct pe_image *image, const struct prologue *prologue, uint64_t address)
{
    struct cursor vzeroupper_code = get_preceding_code(image, address, 3);
    if (consume_vzeroupper(&vzeroupper_code))
        address -= 3;
    if (!prologue->push_count)
        return is_after_deallocation(image, address, prologue->allocation_size);
    for (size_t i = prologue->push_count; i-- > 0;) {
        struct cursor pop = get_preceding_code(image, address, get_pop_size(prologue->pushed_registers[i]));
        if (!consume_pop(&pop, prologue->pushed_registers[i]))
            return false;
        address -= get_pop_size(prologue->pushed_registers[i]);
    }
    return true;
}

// Consumes the pops and updates `layout`, if `code` starts with a suffix of the pop sequence that `prologue` implies.
static bool consume_pops(struct cursor *code, const struct prologue *prologue, struct frame_layout *layout)
{
    size_t first_pop_index = 0;
    if (prologue->allocation_size == X86_WORD_SIZE && consume_scratch_pop(code)) {
        layout->return_address.offset += X86_WORD_SIZE;
    } else {
        for (struct cursor lookahead = *code; first_pop_index < prologue->push_count &&
                                              !consume_pop(&lookahead, prologue->pushed_registers[first_pop_index]);)
            first_pop_index++;
    }
    for (size_t i = first_pop_index; i < prologue->push_count; i++) {
        uint8_t register_number = prologue->pushed_registers[i];
        if (!consume_pop(code, register_number))
            return false;
        layout->saved_registers[register_number] = layout->return_address;
        layout->saved_mask |= 1U << register_number;
        layout->return_address.offset += X86_WORD_SIZE;
    }
    return true;
}

bool compute_epilogue_layout(const struct pe_image *image, const struct pe_function *function,
                             const struct prologue *prologue, uint64_t address, struct frame_layout *layout)
{
    struct cursor start = pe_image_get_bytes(image, address), code = start;
    struct frame_layout epilogue_layout = make_leaf_frame_layout();
    if (!consume_pops(&code, prologue, &epilogue_layout))
        return false;
    consume_vzeroupper(&code);
    uint64_t exit_address = address + (uint64_t)(code.next - start.next);
    bool is_exit = is_return(code) || is_tail_jump(image, function, code, exit_address);
    bool is_unambiguous_return = is_return(code) && !can_end_indexed_call(image, exit_address);
    if (!is_unambiguous_return && !(is_exit && is_after_frame_teardown(image, prologue, exit_address)))
        return false;
    *layout = epilogue_layout;
    return true;
}
