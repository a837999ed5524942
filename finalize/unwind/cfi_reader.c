#include "finalize/unwind/cfi_reader.h"

#include "base/os/file.h"
#include "finalize/object/elf/elf_symbols.h"
#include "finalize/object/elf/synthetic_elf.h"
#include "finalize/unwind/pe_rules.h"

#include <dwarf.h>

// DWARF register numbers.
constexpr int ARM64_VECTOR_GRANULES = 46;
constexpr int POWER_LINK_REGISTER = 65;
constexpr int ENTRY_CODE_LIMIT = 256;

// Converts libdw's operations to unwind_operation. Branch targets change from byte offsets to operation indexes.
static bool convert_expression(const Dwarf_Op *dwarf_operations, size_t length, bool is_value,
                               struct unwind_operation *operations, struct unwind_expression *expression)
{
    if (!length || length + is_value > EXPRESSION_LENGTH_LIMIT)
        return false;
    for (size_t i = 0; i < length; i++) {
        operations[i] = (struct unwind_operation){dwarf_operations[i].number, dwarf_operations[i].number2,
                                                  dwarf_operations[i].atom};
        if (dwarf_operations[i].atom == DW_OP_bregx && dwarf_operations[i].number == ARM64_VECTOR_GRANULES)
            operations[i].operand = RAW_ARM64_VECTOR_GRANULES;
        if (dwarf_operations[i].atom != DW_OP_skip && dwarf_operations[i].atom != DW_OP_bra)
            continue;
        uint64_t target = dwarf_operations[i].offset + 3 + dwarf_operations[i].number;
        for (operations[i].operand = 0;
             operations[i].operand < length && dwarf_operations[operations[i].operand].offset != target;)
            operations[i].operand++;
    }
    if (is_value)
        operations[length++] = (struct unwind_operation){.opcode = DW_OP_stack_value};
    expression->length = (uint32_t)length;
    expression->operations = operations;
    return true;
}

// libdw reports a register as undefined unless it knows it to be callee-saved, and its ABI tables are incomplete. So
// the undefined rule is honored only for the return address.
static void encode_frame_rule(Dwarf_Frame *frame, struct unwind_rule rule, int return_column, struct strbuf *rules)
{
    struct unwind_operation operations[RAW_REGISTER_COUNT + 1][EXPRESSION_LENGTH_LIMIT];
    struct unwind_expression expressions[RAW_REGISTER_COUNT + 1] = {};
    Dwarf_Op buffer[3], *dwarf_operations;
    size_t length;
    if (dwarf_frame_cfa(frame, &dwarf_operations, &length) ||
        !convert_expression(dwarf_operations, length, true, operations[0], &expressions[0]))
        return;
    rule.expressions = expressions;
    rule.expression_count = 1;
    for (uint32_t register_number = 0; register_number < RAW_ARM64_VECTOR_GRANULES; register_number++) {
        bool is_renumbered = register_number == rule.return_register && return_column == POWER_LINK_REGISTER;
        if (dwarf_frame_register(frame, is_renumbered ? return_column : (int)register_number, buffer, &dwarf_operations,
                                 &length))
            return;
        rule.is_outermost |= register_number == rule.return_register && !length && dwarf_operations;
        expressions[rule.expression_count].target_register = register_number;
        rule.expression_count += convert_expression(dwarf_operations, length, false, operations[rule.expression_count],
                                                    &expressions[rule.expression_count]);
    }
    unwind_rule_encode(&rule, rules);
}

// Encodes the rule that applies at `address`, and returns its end address, or 0 if there is none. `address_bias` is
// added to an address to look it up in `cfi`.
static uint64_t encode_cfi_rule(Dwarf_CFI *cfi, uint64_t address, uint64_t address_bias, uint64_t limit,
                                struct strbuf *rules)
{
    SCOPED(memory) Dwarf_Frame *frame = nullptr;
    struct unwind_rule rule = {.start = address};
    if (dwarf_cfi_addrframe(cfi, address + address_bias, &frame))
        return 0;
    int return_column = dwarf_frame_info(frame, nullptr, &rule.end, &rule.is_signal_frame);
    rule.end = MIN(rule.end - address_bias, limit);
    rule.return_register = return_column == POWER_LINK_REGISTER ? RAW_POWER_LINK_REGISTER : (uint32_t)return_column;
    if (rule.return_register < RAW_ARM64_VECTOR_GRANULES)
        encode_frame_rule(frame, rule, return_column, rules);
    return MAX(rule.end, address + 1);
}

// BOLT writes a new .eh_frame for the functions that it moves, and renames the original section.
static Dwarf_CFI *open_pre_bolt_cfi(const struct cfi_reader *reader)
{
    GElf_Shdr header;
    Elf_Scn *original_section = elf_image_find_section(reader->elf, BOLT_ORIGINAL_EH_FRAME, &header);
    if (!original_section)
        return nullptr;
    struct synthetic_section section = {.name = ".eh_frame",
                                        .address = header.sh_addr,
                                        .bytes = elf_image_get_section_bytes(reader->elf, original_section)};
    return dwarf_getcfi_elf(synthetic_elf_open(reader->machine, &section, 1));
}

static void open_fallback_cfi(struct cfi_reader *reader, const char *debug_path)
{
    const char *paths[] = {reader->path, debug_path};
    reader->has_opened_fallback_cfi = true;
    reader->cfi_tables[CFI_BEFORE_BOLT] = open_pre_bolt_cfi(reader);
    for (size_t i = 0; i < COUNT_OF(paths) && !reader->cfi_tables[CFI_DEBUG_FRAME]; i++)
        reader->cfi_tables[CFI_DEBUG_FRAME] =
            dwarf_getcfi(elf_image_open_dwarf(elf_image_open(paths[i]), DWARF_FOR_UNWINDING));
}

// Older linkers set every library's e_entry to the start of .text. Only executables and loaders have a real one.
static bool has_real_entry_point(Elf *elf, const GElf_Ehdr *elf_header)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    if (elf_header->e_type == ET_EXEC || elf_image_find_section(elf, ".interp", &header))
        return true;
    Elf_Data *entries = elf_getdata(elf_image_find_section(elf, ".dynamic", &header), nullptr);
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_NEEDED)
            return false;
    return elf_image_find_section(elf, ".text", &header) && header.sh_addr != elf_header->e_entry;
}

static bool is_marked_outermost(Dwarf_CFI *cfi, uint64_t address)
{
    SCOPED(memory) Dwarf_Frame *frame = nullptr;
    Dwarf_Op buffer[3], *operations;
    size_t length;
    return dwarf_cfi_addrframe(cfi, address, &frame) == 0 &&
           dwarf_frame_register(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr), buffer, &operations,
                                &length) == 0 &&
           !length && operations;
}

static void find_entry_code(struct cfi_reader *reader, const GElf_Ehdr *elf_header)
{
    constexpr int FIRST_INSTRUCTION_SIZE = 4; // A BTI or endbr instruction may precede .cfi_undefined.
    if (!elf_header->e_entry || !has_real_entry_point(reader->elf, elf_header) ||
        is_marked_outermost(reader->cfi_tables[CFI_EH_FRAME], elf_header->e_entry + FIRST_INSTRUCTION_SIZE))
        return;
    SCOPED(array) symbol_table bounds = {};
    elf_read_frame_bounds(reader->elf, &bounds);
    const struct symbol *function = symbol_table_find(&bounds, elf_header->e_entry);
    reader->entry_start = elf_header->e_entry;
    reader->entry_end = function ? function->address + function->size
                                 : MIN(symbol_table_find_next_start(&bounds, elf_header->e_entry),
                                       elf_header->e_entry + ENTRY_CODE_LIMIT);
    // If the entry code has no FDE, only the next symbol can bound it more tightly.
    SCOPED(array) symbol_table symbols = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    if (!function)
        elf_read_symbols(reader->elf, nullptr, &bounds, &arena, &symbols);
    ARRAY_EACH(symbol, &symbols)
        if (!symbol->is_label && symbol->address > elf_header->e_entry)
            reader->entry_end = MIN(reader->entry_end, symbol->address);
}

bool cfi_reader_open(struct cfi_reader *reader, enum cfi_source_kind kind)
{
    GElf_Ehdr elf_header;
    if (kind == SOURCE_JIT_DUMP) {
        SCOPED(error) struct error *err = file_load(reader->path, JIT_FILE_LIMIT, &reader->jitdump);
        bool is_dump = !err && jit_read_dump(&reader->jitdump, &reader->loads, &(struct jit_dump_status){});
        ARRAY_SORT_BY_FIRST(&reader->loads);
        return is_dump;
    }
    if (kind == SOURCE_PE_IMAGE) {
        reader->pe_rules = pe_rules_create(reader->path);
        return reader->pe_rules;
    }
    reader->elf = elf_image_open(reader->path);
    if (!gelf_getehdr(reader->elf, &elf_header))
        return false;
    reader->cfi_tables[CFI_EH_FRAME] = dwarf_getcfi_elf(reader->elf);
    reader->stubs = find_stub_sections(reader->elf, elf_header.e_machine);
    if (kind == SOURCE_PROGRAM)
        find_entry_code(reader, &elf_header);
    return true;
}

static uint64_t add_entry_rule(const struct cfi_reader *reader, uint64_t address, struct strbuf *rules)
{
    const struct unwind_expression zero_cfa = {.length = 1,
                                               .operations = &(struct unwind_operation){.opcode = DW_OP_lit0}};
    unwind_rule_encode(&(struct unwind_rule){.start = address,
                                             .end = reader->entry_end,
                                             .is_outermost = true,
                                             .expression_count = 1,
                                             .expressions = &zero_cfa},
                       rules);
    return reader->entry_end;
}

// Returns the next address to look up.
static uint64_t add_file_rule(struct cfi_reader *reader, const char *debug_path, uint64_t address, struct strbuf *rules)
{
    if (address >= reader->entry_start && address < reader->entry_end)
        return add_entry_rule(reader, address, rules);
    uint64_t end = 0, limit = address < reader->entry_start ? reader->entry_start : UINT64_MAX;
    for (size_t i = 0; i < CFI_COUNT && !end; i++) {
        if (i != CFI_EH_FRAME && !reader->has_opened_fallback_cfi)
            open_fallback_cfi(reader, debug_path);
        end = encode_cfi_rule(reader->cfi_tables[i], address, 0, limit, rules);
    }
    end = end ? end : encode_stub_rule(&reader->stubs, address, rules);
    return end ? end : address + 1;
}

// A jitdump's .eh_frame data assumes that it follows the code, aligned to 8 bytes.
static void add_load_rules(const struct cfi_reader *reader, const struct code_load *load, uint64_t start, uint64_t end,
                           struct strbuf *rules)
{
    const uint64_t code_address = 1 << 20;
    struct synthetic_section section = {
        .name = ".eh_frame", .address = code_address + (load->size + 7) / 8 * 8, .bytes = load->frames};
    Elf *elf = synthetic_elf_open(reader->machine, &section, 1);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    SCOPED(array) symbol_table bounds = {};
    elf_read_frame_bounds(elf, &bounds);
    // Some JIT compilers use another layout, but a single FDE can only describe this code.
    uint64_t address_bias = (bounds.count == 1 ? bounds.items->address : code_address) - load->offset,
             code_end = load->offset + load->size;
    for (uint64_t address = MAX(start, load->offset); cfi && address < MIN(end, code_end);) {
        uint64_t next_address = encode_cfi_rule(cfi, address, address_bias, code_end, rules);
        address = MAX(next_address, address + 1);
    }
    dwarf_cfi_end(cfi);
    elf_end(elf);
}

static void add_dump_rules(const struct cfi_reader *reader, uint64_t start, uint64_t end, struct strbuf *rules)
{
    size_t upper_bound = ARRAY_UPPER_BOUND(&reader->loads, start);
    for (size_t i = upper_bound ? upper_bound - 1 : 0; i < reader->loads.count && reader->loads.items[i].offset < end;
         i++) {
        const struct code_load *load = &reader->loads.items[i];
        bool is_moved_copy = i + 1 < reader->loads.count && load[1].offset == load->offset;
        if (!is_moved_copy && cursor_get_remaining(&load->frames))
            add_load_rules(reader, load, start, end, rules);
    }
}

void cfi_reader_encode_rules(struct cfi_reader *reader, const char *debug_path, uint64_t start, uint64_t end,
                             size_t limit, struct strbuf *rules)
{
    if (reader->pe_rules) {
        pe_rules_encode_range(reader->pe_rules, start, end, limit, rules);
        return;
    }
    if (!reader->elf) {
        add_dump_rules(reader, start, end, rules);
        return;
    }
    while (start < end && rules->length < limit)
        start = add_file_rule(reader, debug_path, start, rules);
}
