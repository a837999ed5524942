// Names each PLT stub after the GOT slot that it jumps through. The order of stubs varies between linkers.
#include "finalize/object/elf/elf_symbols.h"

#include "base/strbuf.h"

constexpr int X86_STUB_SIZE = 16;
constexpr int ARM64_STUB_SIZE = 16;
constexpr int ARM64_PAGE_MASK = 0xfff;

const char *const stub_section_names[STUB_SECTION_COUNT] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct got_slot {
    uint64_t address;
    const char *name;
};

struct stub_reader {
    ARRAY(struct got_slot) slots;
    struct arena *arena;
    symbol_table *table;
};

static const char *get_slot_name(Elf *elf, const GElf_Shdr *relocations, const GElf_Rela *entry,
                                 const symbol_table *table)
{
    if (!GELF_R_SYM(entry->r_info)) { // An IRELATIVE relocation: the addend is the ifunc resolver's address.
        const struct symbol *resolver = symbol_table_find(table, (uint64_t)entry->r_addend);
        return resolver && resolver->address == (uint64_t)entry->r_addend ? resolver->name : nullptr;
    }
    Elf_Scn *symbols = elf_getscn(elf, relocations->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, nullptr), (int)GELF_R_SYM(entry->r_info), &symbol))
        return nullptr;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void read_slots(Elf *elf, struct stub_reader *reader)
{
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) || !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *entries = elf_getdata(section, nullptr);
        GElf_Rela entry;
        GElf_Rel rel_entry;
        for (int i = 0;
             header.sh_type == SHT_RELA ? !!gelf_getrela(entries, i, &entry) : !!gelf_getrel(entries, i, &rel_entry);
             i++) {
            if (header.sh_type == SHT_REL)
                entry = (GElf_Rela){.r_offset = rel_entry.r_offset, .r_info = rel_entry.r_info};
            const char *name = get_slot_name(elf, &header, &entry, reader->table);
            if (name && *name)
                ARRAY_PUSH(&reader->slots, (struct got_slot){entry.r_offset, name});
        }
    }
    ARRAY_SORT_BY_FIRST(&reader->slots);
}

void elf_read_got_slots(Elf *binary, symbol_table *symbols, symbol_table *slots)
{
    struct stub_reader reader = {.table = symbols};
    read_slots(binary, &reader);
    ARRAY_EACH(slot, &reader.slots)
        ARRAY_PUSH(slots, (struct symbol){.address = slot->address, .size = 1, .name = slot->name});
    free(reader.slots.items);
}

static void add_stub(struct stub_reader *reader, uint64_t address, uint64_t size, uint64_t slot)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&reader->slots, slot);
    if (!reader->slots.items || !upper_bound || reader->slots.items[upper_bound - 1].address != slot)
        return;
    const char *target = reader->slots.items[upper_bound - 1].name;
    const char *name = arena_format(reader->arena, "%.*s@plt", (int)strcspn(target, "@"), target);
    ARRAY_PUSH(reader->table, (struct symbol){.address = address, .size = size, .name = name});
}

static bool is_x86_jump(uint16_t opcode)
{
    return opcode == 0x25ff || opcode == 0xa3ff || opcode == 0xfff2;
}

// In a lazy binding stub, a push follows the jump.
static bool is_lazy_x86_stub(struct cursor code)
{
    return (cursor_read_u16_at(code, 6) & 0xff) == 0x68;
}

// Few linkers set sh_entsize. Non-lazy stubs can be 8 bytes long, and then a second jump starts at offset 8.
static uint64_t get_x86_stub_size(const GElf_Shdr *section, struct cursor code)
{
    uint16_t first_opcode = cursor_read_u16_at(code, 0), second_opcode = cursor_read_u16_at(code, X86_STUB_SIZE / 2);
    bool is_short = section->sh_size == X86_STUB_SIZE / 2 ||
                    (is_x86_jump(first_opcode) && is_x86_jump(second_opcode) && !is_lazy_x86_stub(code));
    return is_short || section->sh_entsize == X86_STUB_SIZE / 2 ? X86_STUB_SIZE / 2 : X86_STUB_SIZE;
}

// A stub is [endbr] [mov index, register] [bnd] jmp *slot. On i386 the slot address is absolute, or relative to the GOT
// address in %ebx.
static void add_x86_stubs(struct stub_reader *reader, const GElf_Shdr *section, struct cursor code, bool is_64_bit,
                          uint64_t got_address)
{
    uint64_t size = get_x86_stub_size(section, code);
    for (uint64_t address = section->sh_addr; cursor_get_remaining(&code) >= size; address += size) {
        struct cursor stub = cursor_read_slice(&code, size);
        if (cursor_read_u16_at(stub, 0) == 0x0ff3)
            cursor_skip(&stub, 4);
        if (cursor_read_u16_at(stub, 0) == 0xbb41) // mov to r11d, as mold emits.
            cursor_skip(&stub, 6);
        else if ((cursor_read_u16_at(stub, 0) & 0xff) == 0xb9) // mov to ecx.
            cursor_skip(&stub, 5);
        if ((cursor_read_u16_at(stub, 0) & 0xff) == 0xf2)
            cursor_skip(&stub, 1);
        uint16_t jump = cursor_read_u16(&stub);
        uint64_t operand = (uint64_t)(int32_t)cursor_read_u32(&stub);
        if (jump == 0x25ff)
            add_stub(reader, address, size,
                     is_64_bit ? address + size - cursor_get_remaining(&stub) + operand : (uint32_t)operand);
        else if (jump == 0xa3ff && !is_64_bit)
            add_stub(reader, address, size, (uint32_t)(got_address + operand));
    }
}

// A stub is adrp x16, page; ldr x17, [x16, offset]; and two more instructions.
static void add_arm64_stubs(struct stub_reader *reader, const GElf_Shdr *section, struct cursor code)
{
    for (uint64_t address = section->sh_addr; cursor_get_remaining(&code) >= ARM64_STUB_SIZE; address += 4) {
        uint32_t adrp_instruction = cursor_read_u32(&code), ldr_instruction = cursor_read_u32_at(code, 0);
        if ((adrp_instruction & 0x9f00001f) != 0x90000010 || (ldr_instruction & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t page_delta = (adrp_instruction >> 5 & 0x7ffff) << 2 | (adrp_instruction >> 29 & 3), sign_bit = 1 << 20;
        uint64_t slot = (address & ~(uint64_t)ARM64_PAGE_MASK) + (((page_delta ^ sign_bit) - sign_bit) << 12) +
                        (uint64_t)(ldr_instruction >> 10 & 0xfff) * 8;
        add_stub(reader, address, ARM64_STUB_SIZE, slot);
    }
}

static void add_stubs(Elf *binary, uint16_t machine, struct stub_reader *reader, uint64_t got_address)
{
    GElf_Shdr header;
    for (size_t i = 0; i < STUB_SECTION_COUNT; i++) {
        Elf_Scn *section = elf_image_find_section(binary, stub_section_names[i], &header);
        if (section && (machine == EM_X86_64 || machine == EM_386))
            add_x86_stubs(reader, &header, elf_image_get_section_bytes(binary, section), machine == EM_X86_64,
                          got_address);
        else if (section && machine == EM_AARCH64)
            add_arm64_stubs(reader, &header, elf_image_get_section_bytes(binary, section));
    }
}

// %ebx points to .got with mold, and to .got.plt with other linkers. Returns the one that resolves more stubs.
static uint64_t find_i386_got_address(Elf *binary, struct stub_reader reader)
{
    static const char *const names[] = {".got.plt", ".got"};
    uint64_t best_address = 0;
    size_t best_count = 0;
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED(array) symbol_table trial_stubs = {};
        reader.table = &trial_stubs;
        if (!elf_image_find_section(binary, names[i], &header))
            continue;
        add_stubs(binary, EM_386, &reader, header.sh_addr);
        best_address = trial_stubs.count > best_count ? header.sh_addr : best_address;
        best_count = MAX(best_count, trial_stubs.count);
    }
    return best_address;
}

void elf_add_plt_stubs(Elf *binary, struct arena *arena, symbol_table *table)
{
    struct stub_reader reader = {.arena = arena, .table = table};
    GElf_Ehdr elf_header;
    if (!gelf_getehdr(binary, &elf_header))
        return;
    read_slots(binary, &reader);
    add_stubs(binary, elf_header.e_machine, &reader,
              elf_header.e_machine == EM_386 ? find_i386_got_address(binary, reader) : 0);
    free(reader.slots.items);
}
