#include "finalize/object/elf/elf_symbols.h"

#include "base/compression/decompress.h"
#include "base/strbuf.h"
#include "finalize/object/elf/go_table.h"

constexpr int MINI_DEBUG_INFO_LIMIT = 1 << 30;

struct symbol_reader {
    Elf *elf;
    Elf_Data *entries;
    GElf_Shdr header;
    int next_index;
};

static bool symbol_reader_open(Elf *elf, uint32_t type, struct symbol_reader *reader)
{
    *reader = (struct symbol_reader){.elf = elf};
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &reader->header);)
        if (reader->header.sh_type == type)
            return (reader->entries = elf_getdata(section, nullptr));
    return false;
}

// Returns the next symbol's name, or nullptr at the end of the table.
static const char *symbol_reader_read_next(struct symbol_reader *reader, GElf_Sym *entry)
{
    if (!gelf_getsym(reader->entries, reader->next_index++, entry))
        return nullptr;
    const char *name = elf_strptr(reader->elf, reader->header.sh_link, entry->st_name);
    return name ? name : "";
}

uint64_t elf_find_symbol_address(const void *elf, const char *symbol_name)
{
    struct symbol_reader reader;
    GElf_Sym entry;
    if (symbol_reader_open((Elf *)elf, SHT_SYMTAB, &reader))
        for (const char *name; (name = symbol_reader_read_next(&reader, &entry));)
            if (string_equals(name, symbol_name))
                return entry.st_value;
    return 0;
}

// The kernel loads a module's first code section at the module's address. The others' addresses vary by version.
static size_t find_first_code_section(Elf *elf)
{
    GElf_Shdr header, text_header;
    Elf_Scn *text_section = elf_image_find_section(elf, ".text", &text_header);
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
        if ((header.sh_flags & SHF_EXECINSTR) && header.sh_size)
            return section == text_section || header.sh_type == SHT_NOBITS ? elf_ndxscn(section) : SHN_UNDEF;
    return SHN_UNDEF;
}

static bool is_code_symbol(unsigned kind, const char *name)
{
    if (!*name || string_starts_with(name, ".L"))
        return false;
    return kind == STT_FUNC || kind == STT_GNU_IFUNC || (kind == STT_NOTYPE && !is_mapping_symbol(name));
}

static void add_code_symbols(Elf *elf, uint32_t type, const symbol_table *bounds, symbol_table *table)
{
    struct symbol_reader reader;
    GElf_Ehdr elf_header;
    GElf_Sym entry;
    if (!gelf_getehdr(elf, &elf_header) || !symbol_reader_open(elf, type, &reader))
        return;
    size_t only_section = elf_header.e_type == ET_REL ? find_first_code_section(elf) : SHN_UNDEF;
    for (const char *name; (name = symbol_reader_read_next(&reader, &entry));) {
        unsigned kind = GELF_ST_TYPE(entry.st_info), binding = GELF_ST_BIND(entry.st_info);
        GElf_Shdr section;
        if (!is_code_symbol(kind, name) || (elf_header.e_type == ET_REL && entry.st_shndx != only_section) ||
            !gelf_getshdr(elf_getscn(elf, entry.st_shndx), &section) || !(section.sh_flags & SHF_EXECINSTR))
            continue;
        struct symbol symbol = {.address = elf_header.e_machine == EM_ARM ? entry.st_value & ~UINT64_C(1)
                                                                          : entry.st_value, // Bit 0 flags Thumb code.
                                .size = entry.st_size,
                                .name = name,
                                .is_local = binding == STB_LOCAL,
                                .is_weak = binding == STB_WEAK,
                                .is_label = !entry.st_size};
        const struct symbol *fde_range = symbol.is_label ? symbol_table_find(bounds, symbol.address) : nullptr;
        // A symbol without a size extends to the next symbol, which only .symtab is certain to contain.
        if (fde_range)
            symbol.size = fde_range->address + fde_range->size - symbol.address;
        else if (symbol.is_label && type == SHT_SYMTAB && symbol.address - section.sh_addr < section.sh_size)
            symbol.size = MIN(section.sh_addr + section.sh_size, symbol_table_find_next_start(bounds, symbol.address)) -
                          symbol.address;
        ARRAY_PUSH(table, symbol);
    }
}

// MiniDebugInfo is a compressed ELF file with a symbol table, in the .gnu_debugdata section of a stripped binary.
static Elf *open_mini_debug_info(Elf *binary, struct arena *arena)
{
    GElf_Shdr header;
    SCOPED_STRBUF(image);
    struct cursor compressed_data =
        elf_image_get_section_bytes(binary, elf_image_find_section(binary, ".gnu_debugdata", &header));
    if (!cursor_get_remaining(&compressed_data) ||
        decompress_buffer(compressed_data.next, cursor_get_remaining(&compressed_data),
                          (struct bounded_strbuf){&image, MINI_DEBUG_INFO_LIMIT}) != DECOMPRESS_END)
        return nullptr;
    return elf_memory(arena_copy(arena, image.bytes, image.length), image.length);
}

// Renames mold's PLT symbols from "name$plt" and "name$pltgot" to "name@plt".
static void normalize_plt_names(symbol_table *table, struct arena *arena)
{
    ARRAY_EACH(symbol, table) {
        const char *suffix = symbol->is_local ? strrchr(symbol->name, '$') : nullptr;
        if (suffix && (string_equals(suffix, "$plt") || string_equals(suffix, "$pltgot")))
            symbol->name = arena_format(arena, "%.*s@plt", (int)(suffix - symbol->name), symbol->name);
    }
}

static void sort_and_bound_labels(symbol_table *table)
{
    symbol_table_sort(table);
    ARRAY_EACH(symbol, table)
        if (symbol->is_label)
            symbol->size = MIN(symbol->size, symbol_table_find_next_start(table, symbol->address) - symbol->address);
}

void elf_read_symbols(Elf *binary, Elf *debug_elf, const symbol_table *bounds, struct arena *arena, symbol_table *table)
{
    add_code_symbols(debug_elf ? debug_elf : binary, SHT_SYMTAB, bounds, table);
    add_code_symbols(binary, SHT_DYNSYM, bounds, table);
    normalize_plt_names(table, arena);
    sort_and_bound_labels(table);
    elf_add_plt_stubs(binary, arena, table);
    symbol_table_sort(table);
}

void elf_read_fallback_symbols(Elf *binary, Elf *debug_elf, const symbol_table *bounds, struct arena *arena,
                               symbol_table *table)
{
    if (debug_elf && debug_elf != binary)
        add_code_symbols(binary, SHT_SYMTAB, bounds, table);
    add_code_symbols(open_mini_debug_info(binary, arena), SHT_SYMTAB, bounds, table);
    if (table->count) // MiniDebugInfo omits the exported functions, which must bound its labels.
        add_code_symbols(binary, SHT_DYNSYM, bounds, table);
    elf_add_go_functions(binary, table);
    sort_and_bound_labels(table);
}

static void add_variables(Elf *elf, uint32_t type, symbol_table *table)
{
    struct symbol_reader reader;
    GElf_Sym entry;
    GElf_Shdr section;
    if (!symbol_reader_open(elf, type, &reader))
        return;
    for (const char *name; (name = symbol_reader_read_next(&reader, &entry));)
        if (GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_size &&
            gelf_getshdr(elf_getscn(elf, entry.st_shndx), &section) && (section.sh_flags & SHF_ALLOC))
            ARRAY_PUSH(table, (struct symbol){.address = entry.st_value,
                                              .size = entry.st_size,
                                              .name = name,
                                              .is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                              .is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK});
}

void elf_read_variables(Elf *binary, Elf *debug_elf, symbol_table *table)
{
    add_variables(debug_elf, SHT_SYMTAB, table);
    if (!table->count)
        add_variables(binary, SHT_SYMTAB, table);
    add_variables(binary, SHT_DYNSYM, table);
    symbol_table_sort(table);
}
