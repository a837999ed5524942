// A PLT stub does not change the stack, except to push arguments for the dynamic loader.
#include "finalize/unwind/stub_rules.h"

#include "finalize/unwind/rule.h"

#include <dwarf.h>

constexpr int STUB_SIZE = 16;
constexpr int ARM64_HEADER_SIZE = 32;
constexpr int ARM64_SP = 31;
constexpr int ARM64_LINK = 30;
constexpr uint32_t ARM64_PUSH_LINK = 0xa9bf7bf0; // stp x16, x30, [sp, -16]!

// The instructions that can precede a stub's final jump.
static const struct x86_instruction {
    const char *opcode_bytes;
    uint8_t size;
    bool is_push, is_got_push;
} x86_instructions[] = {
    {"\xf3\x0f", 4, false, false}, // endbr
    {"\x41\xbb", 6, false, false}, // mov index, r11d
    {"\xb9", 5, false, false},     // mov index, ecx
    {"\xff\x25", 6, false, false}, // jmp *slot
    {"\xff\xa3", 6, false, false}, // jmp *slot(ebx)
    {"\x68", 5, true, false},      // push index
    {"\x41\x53", 2, true, false},  // push r11
    {"\x51", 1, true, false},      // push ecx
    {"\xff\x35", 6, true, true},   // push table
    {"\xff\xb3", 6, true, true},   // push table(ebx)
};

static const struct x86_instruction *decode_x86_instruction(struct cursor code)
{
    for (const struct x86_instruction *instruction = x86_instructions;
         instruction < x86_instructions + COUNT_OF(x86_instructions); instruction++)
        if (cursor_get_remaining(&code) >= instruction->size &&
            memcmp(code.next, instruction->opcode_bytes, strlen(instruction->opcode_bytes)) == 0)
            return instruction;
    return nullptr;
}

// Returns the number of words pushed after the return address. PLT0 runs after another stub has pushed an index.
static uint64_t count_x86_pushed_words(struct cursor code, uint64_t offset)
{
    struct cursor stub = cursor_seek(code, offset - offset % STUB_SIZE);
    uint64_t word_count = 0, instruction_offset = 0;
    for (const struct x86_instruction *instruction;
         (instruction = decode_x86_instruction(cursor_seek(stub, instruction_offset)));
         instruction_offset += instruction->size) {
        if (instruction->is_got_push && !word_count)
            word_count = 1;
        if (instruction_offset + instruction->size > offset % STUB_SIZE)
            break;
        word_count += instruction->is_push;
    }
    return word_count;
}

static uint64_t count_arm64_pushed_bytes(struct cursor code, uint64_t offset)
{
    for (uint64_t instruction_offset = 0; offset < ARM64_HEADER_SIZE && instruction_offset + 4 <= offset;
         instruction_offset += 4)
        if (cursor_read_u32_at(code, instruction_offset) == ARM64_PUSH_LINK)
            return 16;
    return 0;
}

static uint64_t count_pushed_bytes(uint16_t machine, struct cursor code, uint64_t offset)
{
    return machine == EM_AARCH64 ? count_arm64_pushed_bytes(code, offset)
                                 : count_x86_pushed_words(code, offset) * (machine == EM_386 ? 4 : 8);
}

static void add_rule(uint16_t machine, uint64_t pushed_size, struct unwind_rule rule, struct strbuf *rules)
{
    uint64_t word_size = machine == EM_386 ? 4 : 8;
    struct unwind_operation cfa_operations[] = {{.opcode = DW_OP_bregx}, {.opcode = DW_OP_stack_value}};
    const struct unwind_operation return_address_operations[] = {{.opcode = DW_OP_call_frame_cfa},
                                                                 {.opcode = DW_OP_plus_uconst, .operand = -word_size}};
    if (machine == EM_AARCH64) {
        cfa_operations->operand = ARM64_SP;
        cfa_operations->second_operand = pushed_size;
        rule.return_register = ARM64_LINK;
        rule.expression_count = 1;
    } else {
        cfa_operations->operand = machine == EM_386 ? 4 : 7;
        cfa_operations->second_operand = pushed_size + word_size;
        rule.return_register = machine == EM_386 ? 8 : 16;
        rule.expression_count = 2;
    }
    rule.expressions = (struct unwind_expression[]){
        {0, COUNT_OF(cfa_operations), cfa_operations},
        {rule.return_register, COUNT_OF(return_address_operations), return_address_operations}};
    unwind_rule_encode(&rule, rules);
}

struct stub_sections find_stub_sections(Elf *elf, uint16_t machine)
{
    struct stub_sections stubs = {.machine = machine};
    bool is_supported = machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
    for (size_t i = 0; i < STUB_SECTION_COUNT; i++) {
        GElf_Shdr header = {};
        stubs.sections[i].code = elf_image_get_section_bytes(
            elf, is_supported ? elf_image_find_section(elf, stub_section_names[i], &header) : nullptr);
        stubs.sections[i].address = header.sh_addr;
    }
    return stubs;
}

uint64_t encode_stub_rule(const struct stub_sections *stubs, uint64_t address, struct strbuf *rules)
{
    for (const struct stub_section *section = stubs->sections; section < stubs->sections + STUB_SECTION_COUNT;
         section++) {
        if (address - section->address >= cursor_get_remaining(&section->code))
            continue;
        uint64_t offset = address - section->address,
                 pushed_size = count_pushed_bytes(stubs->machine, section->code, offset), end = offset + 1;
        while (end % STUB_SIZE && end < cursor_get_remaining(&section->code) &&
               count_pushed_bytes(stubs->machine, section->code, end) == pushed_size)
            end++;
        add_rule(stubs->machine, pushed_size, (struct unwind_rule){.start = address, .end = section->address + end},
                 rules);
        return section->address + end;
    }
    return 0;
}
