#include "finalize/object/dwarf/lines.h"

#include <dwarf.h>

struct line_program {
    struct cursor code, operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
};

struct line_state_machine {
    line_lookups *lookups;
    uint64_t lowest_code_address;
    struct line_lookup state;
    struct line_lookup row; // The previous row of this sequence, if `is_found`.
    bool is_discarded;
    size_t next_lookup;     // The index of the first lookup at or above the previous row's address.
    line_rows *listed_rows; // If not nullptr, it receives all rows, and `lookups` is not used.
    string_list defined_files;
    uint64_t sequence_start;
};

static struct line_program read_header(struct cursor table)
{
    uint64_t length = cursor_read_u32(&table);
    bool is_64_bit = length == UINT32_MAX;
    struct cursor unit = cursor_read_slice(&table, is_64_bit ? cursor_read_u64(&table) : length);
    uint16_t version = cursor_read_u16(&unit);
    cursor_skip(&unit, version >= 5 ? 2 : 0); // The sizes of addresses and segments.
    struct cursor header = cursor_read_slice(&unit, is_64_bit ? cursor_read_u64(&unit) : cursor_read_u32(&unit));
    struct line_program program = {.code = unit, .instruction_size = cursor_read_u8(&header)};
    cursor_skip(&header, version >= 4 ? 2 : 1); // Operations per instruction, and whether rows are statements.
    program.line_base = (int8_t)cursor_read_u8(&header);
    program.line_range = cursor_read_u8(&header);
    program.opcode_base = cursor_read_u8(&header);
    program.operand_counts = header;
    return program;
}

// Reads an SLEB128 value, truncated to the 32 bits of a line number.
static uint32_t read_sleb128(struct cursor *code)
{
    const uint8_t *start = code->next;
    uint64_t value = cursor_read_varint(code);
    size_t bit_count = 7 * (size_t)(code->next - start);
    bool is_negative = bit_count && bit_count < 32 && value >> (bit_count - 1);
    return (uint32_t)(is_negative ? value | UINT64_MAX << bit_count : value);
}

static void append_listed_row(struct line_state_machine *machine)
{
    const struct line_lookup *state = &machine->state;
    const char *path =
        state->file - 1 < machine->defined_files.count ? machine->defined_files.items[state->file - 1] : "";
    struct line_row row = {state->address - machine->sequence_start, machine->listed_rows->count, path, state->line};
    ARRAY_PUSH(machine->listed_rows, row);
}

// A row applies up to the address of the next row.
static void add_row(struct line_state_machine *machine)
{
    line_lookups *lookups = machine->lookups;
    uint64_t address = machine->state.address;
    if (machine->listed_rows) {
        append_listed_row(machine);
        return;
    }
    if (machine->is_discarded)
        return;
    if (!machine->row.is_found || address < machine->row.address)
        machine->next_lookup = address ? ARRAY_UPPER_BOUND(lookups, address - 1) : 0;
    for (; machine->next_lookup < lookups->count && lookups->items[machine->next_lookup].address < address;
         machine->next_lookup++) {
        struct line_lookup *lookup = &lookups->items[machine->next_lookup];
        if (!lookup->is_found)
            *lookup = (struct line_lookup){lookup->address, machine->row.file, machine->row.line, true};
    }
    machine->row = machine->state;
    machine->row.is_found = true;
}

static void start_sequence(struct line_state_machine *machine)
{
    machine->state = machine->row = (struct line_lookup){.file = 1, .line = 1};
    machine->is_discarded = true; // Until DW_LNE_set_address.
}

// Linkers relocate discarded code to a tombstone address: 0, -1 or -2.
static void set_address(struct line_state_machine *machine, struct cursor operand)
{
    uint64_t max_address = cursor_get_remaining(&operand) == 8 ? UINT64_MAX : UINT32_MAX;
    machine->state.address = max_address == UINT64_MAX ? cursor_read_u64(&operand) : cursor_read_u32(&operand);
    machine->sequence_start = machine->state.address;
    machine->is_discarded =
        machine->state.address < machine->lowest_code_address || machine->state.address >= max_address - 1;
}

static void execute_extended_opcode(struct line_state_machine *machine, struct cursor operation)
{
    uint8_t opcode = cursor_read_u8(&operation);
    if (opcode == DW_LNE_set_address) {
        set_address(machine, operation);
    } else if (opcode == DW_LNE_end_sequence) {
        add_row(machine);
        start_sequence(machine);
    } else if (opcode == DW_LNE_define_file && machine->listed_rows) {
        ARRAY_PUSH(&machine->defined_files, cursor_read_string(&operation));
    }
}

static uint64_t get_special_address_advance(const struct line_program *program, uint8_t opcode)
{
    return (uint64_t)((opcode - program->opcode_base) / program->line_range) * program->instruction_size;
}

static void skip_operands(struct line_program *program, uint8_t opcode)
{
    struct cursor count = cursor_seek(program->operand_counts, opcode - 1U);
    for (unsigned remaining_count = cursor_read_u8(&count); remaining_count; remaining_count--)
        cursor_read_varint(&program->code);
}

static void execute_standard_opcode(struct line_state_machine *machine, struct line_program *program, uint8_t opcode)
{
    struct cursor *code = &program->code;
    switch (opcode) {
    case 0:
        execute_extended_opcode(machine, cursor_read_slice(code, cursor_read_varint(code)));
        break;
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        machine->state.address += cursor_read_varint(code) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->state.line += read_sleb128(code);
        break;
    case DW_LNS_set_file:
        machine->state.file = cursor_read_varint(code);
        break;
    case DW_LNS_const_add_pc:
        machine->state.address += get_special_address_advance(program, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->state.address += cursor_read_u16(code);
        break;
    default:
        skip_operands(program, opcode);
    }
}

static void run_program(struct cursor table, struct line_state_machine *machine)
{
    struct line_program program = read_header(table);
    start_sequence(machine);
    while (program.line_range && cursor_get_remaining(&program.code) && !program.code.overrun) {
        uint8_t opcode = cursor_read_u8(&program.code);
        if (opcode < program.opcode_base) {
            execute_standard_opcode(machine, &program, opcode);
            continue;
        }
        machine->state.address += get_special_address_advance(&program, opcode);
        machine->state.line += (uint32_t)(program.line_base + (opcode - program.opcode_base) % program.line_range);
        add_row(machine);
    }
}

void line_table_resolve_addresses(struct cursor table, uint64_t lowest_code_address, line_lookups *lookups)
{
    run_program(table, &(struct line_state_machine){.lookups = lookups, .lowest_code_address = lowest_code_address});
}

void line_table_list_rows(struct cursor table, line_rows *rows)
{
    struct line_state_machine machine = {.listed_rows = rows};
    run_program(table, &machine);
    free(machine.defined_files.items);
}
