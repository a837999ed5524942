#include "finalize/object/pe/pe_symbols.h"

#include "base/strbuf.h"

constexpr int SYMBOL_SIZE = 18;
constexpr int SHORT_NAME_SIZE = 8;
constexpr int TYPE_FUNCTION = 0x20;
constexpr int CLASS_EXTERNAL = 2;
constexpr int CLASS_STATIC = 3;
constexpr int FUNCTION_ALIGNMENT = 16;
constexpr int BREAKPOINT = 0xcc;

static bool is_code_address(const struct pe_image *image, uint64_t address)
{
    const struct elf_segment *section = pe_file_find_section(image->file, address);
    return section && section->is_executable;
}

void pe_add_exports(const struct pe_image *image, symbol_table *starts)
{
    struct pe_directory export_directory = image->file->exports;
    if (!export_directory.size)
        return;
    struct cursor directory = pe_image_get_rva_bytes(image, export_directory.rva);
    uint32_t function_count = cursor_read_u32_at(directory, 20), name_count = cursor_read_u32_at(directory, 24);
    struct cursor functions = pe_image_get_rva_bytes(image, cursor_read_u32_at(directory, 28));
    struct cursor names = pe_image_get_rva_bytes(image, cursor_read_u32_at(directory, 32));
    struct cursor ordinals = pe_image_get_rva_bytes(image, cursor_read_u32_at(directory, 36));
    for (uint32_t i = 0; i < name_count && !names.overrun && !ordinals.overrun; i++) {
        struct cursor name = pe_image_get_rva_bytes(image, cursor_read_u32(&names));
        uint64_t ordinal = cursor_read_u16(&ordinals);
        uint32_t rva = cursor_read_u32_at(functions, ordinal * 4);
        // A forwarder's RVA points to the name of a function in another DLL.
        bool is_forwarded = rva - export_directory.rva < export_directory.size;
        struct symbol symbol = {.address = pe_image_follow_thunk(image, image->file->base + rva),
                                .name = cursor_read_string(&name)};
        if (ordinal < function_count && !ordinals.overrun && !is_forwarded && *symbol.name &&
            is_code_address(image, symbol.address))
            ARRAY_PUSH(starts, symbol);
    }
}

static const char *read_coff_name(struct cursor record, struct cursor string_table, struct arena *arena)
{
    if (cursor_read_u32_at(record, 0))
        return arena_copy(arena, record.next, SHORT_NAME_SIZE);
    struct cursor name = cursor_seek(string_table, cursor_read_u32_at(record, 4));
    return cursor_read_string(&name);
}

// GNU ld delimits its constructor lists, which are in .text, with symbols such as __CTOR_LIST__.
static bool is_linker_marker(const char *name)
{
    return *name == '.' || (string_starts_with(name, "__") && string_ends_with(name, "__"));
}

void pe_add_coff_symbols(const struct pe_image *image, struct arena *arena, symbol_table *starts)
{
    const struct pe_file *file = image->file;
    if (!file->common.has_symbols)
        return;
    struct cursor string_table = cursor_seek(image->bytes, file->symbols_offset);
    struct cursor records = cursor_read_slice(&string_table, (uint64_t)file->symbol_count * SYMBOL_SIZE);
    while (cursor_get_remaining(&records) >= SYMBOL_SIZE) {
        struct cursor record = cursor_read_slice(&records, SYMBOL_SIZE), fields = cursor_seek(record, SHORT_NAME_SIZE);
        uint32_t offset = cursor_read_u32(&fields);
        uint16_t section_number = cursor_read_u16(&fields), type = cursor_read_u16(&fields);
        uint8_t storage_class = cursor_read_u8(&fields), aux_record_count = cursor_read_u8(&fields);
        cursor_skip_items(&records, aux_record_count, SYMBOL_SIZE);
        if (!section_number || section_number > file->common.segment_count)
            continue;
        const struct elf_segment *section = &file->common.segments[section_number - 1];
        bool is_function = type == TYPE_FUNCTION, is_static = storage_class == CLASS_STATIC;
        if (!section->is_executable || offset >= section->memory_size ||
            !(storage_class == CLASS_EXTERNAL || (is_static && is_function)))
            continue;
        const char *name = read_coff_name(record, string_table, arena);
        if (*name && (is_function || !is_linker_marker(name)))
            ARRAY_PUSH(starts, (struct symbol){.address = section->address + offset,
                                               .name = name,
                                               .is_local = is_static,
                                               .is_label = !is_function});
    }
}

// Whether the first `size` bytes of x86 code may end with a return or a jump.
static bool can_end_with_exit(const uint8_t *code, size_t size)
{
    static const struct {
        const char *start;
        size_t size;
    } exit_instructions[] = {{"\xc3", 1},     {"\xc2", 3},     {"\xeb", 2},     {"\xe9", 5},    {"\xff\x25", 6},
                             {"\xff\xe0", 2}, {"\xff\xe1", 2}, {"\xff\xe2", 2}, {"\xff\x60", 3}};
    for (size_t i = 0; i < COUNT_OF(exit_instructions); i++)
        if (size >= exit_instructions[i].size &&
            memcmp(code + size - exit_instructions[i].size, exit_instructions[i].start,
                   strlen(exit_instructions[i].start)) == 0)
            return true;
    return false;
}

// A function can also end with a call to a noreturn function.
static bool can_end_with_call(const uint8_t *code, size_t size)
{
    return (size >= 5 && code[size - 5] == 0xe8) || (size >= 6 && memcmp(code + size - 6, "\xff\x15", 2) == 0);
}

// Matches "push ebp; mov ebp, esp" in MSVC's and GNU's encodings, and the hot-patch form "mov edi, edi; push ebp".
static bool has_prologue_prefix(const uint8_t *code, size_t size)
{
    static const char *const prologues[] = {"\x55\x8b\xec", "\x55\x89\xe5", "\x8b\xff\x55"};
    for (size_t i = 0; i < COUNT_OF(prologues); i++)
        if (size >= strlen(prologues[i]) && memcmp(code, prologues[i], strlen(prologues[i])) == 0)
            return true;
    return false;
}

// Compilers pad between functions with int3 or NOP instructions.
static bool has_padding_prefix(const uint8_t *code, size_t size)
{
    static const char *const paddings[] = {"\xcc",     "\x90",     "\x66\x90", "\x66\x66", "\x66\x2e", "\x66\x0f\x1f",
                                           "\x0f\x1f", "\x8d\x76", "\x8d\x74", "\x8d\xb4", "\x8d\xb6", "\x2e\x8d"};
    for (size_t i = 0; i < COUNT_OF(paddings); i++)
        if (size >= strlen(paddings[i]) && memcmp(code, paddings[i], strlen(paddings[i])) == 0)
            return true;
    return false;
}

// Returns the offset of the first probable function boundary after `start`, at most `limit`. A false positive leaves
// the remaining code unnamed. A boundary with no padding, alignment or prologue is not detected.
static uint64_t infer_function_size(const struct pe_image *image, uint64_t start, uint64_t limit)
{
    struct cursor bytes = pe_image_get_bytes(image, start);
    const uint8_t *code = bytes.next;
    size_t size = MIN(cursor_get_remaining(&bytes), limit);
    for (size_t offset = 1; offset < size; offset++) {
        bool is_aligned = (start + offset) % FUNCTION_ALIGNMENT == 0;
        bool follows_breakpoints = offset >= 2 && code[offset - 1] == BREAKPOINT && code[offset - 2] == BREAKPOINT;
        if (is_aligned && follows_breakpoints)
            return offset;
        if (!can_end_with_exit(code, offset) && !can_end_with_call(code, offset))
            continue;
        if (is_aligned || has_padding_prefix(code + offset, size - offset) ||
            has_prologue_prefix(code + offset, size - offset))
            return offset;
    }
    return size;
}

static uint64_t compute_symbol_size(const struct pe_image *image, const symbol_table *starts, uint64_t start,
                                    bool is_complete)
{
    const struct elf_segment *section = pe_file_find_section(image->file, start);
    if (!section)
        return 0;
    uint64_t end = MIN(symbol_table_find_next_start(starts, start), section->address + section->memory_size);
    const struct pe_function *function = pe_image_find_function(image, start);
    if (function)
        return MIN(end, function->end) - start;
    size_t next_index = ARRAY_UPPER_BOUND(&image->functions, start);
    if (next_index < image->functions.count)
        end = MIN(end, image->functions.items[next_index].range_start);
    if (is_complete)
        return end - start;
    bool is_x86 = image->file->coff_machine == PE_MACHINE_I386 || image->file->coff_machine == PE_MACHINE_X86_64;
    return is_x86 ? infer_function_size(image, start, end - start) : 1;
}

void pe_compute_symbol_sizes(const struct pe_image *image, symbol_table *starts, bool is_complete, symbol_table *table)
{
    symbol_table_sort(starts);
    ARRAY_EACH(start, starts) {
        struct symbol symbol = *start;
        bool is_alias = table->count && ARRAY_LAST(table).address == symbol.address;
        symbol.size =
            is_alias ? ARRAY_LAST(table).size : compute_symbol_size(image, starts, symbol.address, is_complete);
        ARRAY_PUSH(table, symbol);
    }
}

const struct symbol *pe_find_symbol(const struct pe_image *image, const symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    const struct pe_function *function = symbol ? nullptr : pe_image_find_function(image, address);
    return function ? symbol_table_find(table, function->entry_point) : symbol;
}
