// The pclntab has a header, a sorted list of (entry address, record offset) pairs that ends with one more address, and
// the records. Each record starts with its entry address and the offset of its name.
#include "finalize/object/elf/go_table.h"

#include "finalize/object/elf/elf_image.h"

// After 8 bytes the header has pointer-sized words, starting with the function count. These are word indexes; 0 means
// that the word is absent, and offsets are then relative to the start of the table.
static const struct table_version {
    uint32_t magic;
    uint8_t text_word, names_word, list_word;
} versions[] = {{0xfffffffb, 0, 0, 0}, {0xfffffffa, 0, 2, 6}, {0xfffffff0, 2, 3, 7}, {0xfffffff1, 2, 3, 7}};

// runtime.moduledata starts with the addresses of the pclntab and of its name table.
constexpr int HEADER_SIZE = 8;
constexpr int WORD_SIZE_OFFSET = 7;
constexpr int MODULE_TEXT_WORD = 22;

struct pclntab_header {
    const struct table_version *version;
    struct cursor bytes;
    size_t word_size;
};

static uint64_t read_word(struct cursor *bytes, size_t size)
{
    return size == 8 ? cursor_read_u64(bytes) : cursor_read_u32(bytes);
}

static uint64_t read_indexed_word(struct cursor words, size_t index, size_t size)
{
    cursor_skip(&words, index * size);
    return read_word(&words, size);
}

static uint64_t read_header_word(const struct pclntab_header *header, size_t index)
{
    return read_indexed_word(cursor_seek(header->bytes, HEADER_SIZE), index, header->word_size);
}

static bool read_header(struct cursor bytes, struct pclntab_header *header)
{
    struct cursor size_field = cursor_seek(bytes, WORD_SIZE_OFFSET);
    *header = (struct pclntab_header){.bytes = bytes, .word_size = cursor_read_u8(&size_field)};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (cursor_read_u32_at(bytes, 0) == versions[i].magic)
            header->version = &versions[i];
    return header->version && !cursor_read_u16_at(bytes, 4) && (header->word_size == 4 || header->word_size == 8);
}

static struct cursor get_subtable(const struct pclntab_header *header, size_t word_index)
{
    return word_index ? cursor_seek(header->bytes, read_header_word(header, word_index)) : header->bytes;
}

bool go_table_read(struct cursor bytes, uint64_t text_address, symbol_table *table)
{
    struct pclntab_header header;
    if (!read_header(bytes, &header))
        return false;
    const struct table_version *version = header.version;
    uint64_t base = !version->text_word ? 0
                    : text_address      ? text_address
                                        : read_header_word(&header, version->text_word);
    size_t field_size = version->text_word ? 4 : header.word_size, initial_count = table->count;
    struct cursor names = get_subtable(&header, version->names_word),
                  records = get_subtable(&header, version->list_word);
    struct cursor function_list = version->list_word ? records : cursor_seek(bytes, HEADER_SIZE + header.word_size);
    bool is_valid = base || !version->text_word;
    uint64_t entry = read_word(&function_list, field_size);
    for (uint64_t remaining_count = read_header_word(&header, 0); remaining_count && is_valid; remaining_count--) {
        struct cursor record = cursor_seek(records, read_word(&function_list, field_size));
        uint64_t end = read_word(&function_list, field_size), record_entry = read_word(&record, field_size);
        struct cursor name = cursor_seek(names, cursor_read_u32(&record));
        ARRAY_PUSH(table,
                   (struct symbol){.address = base + entry, .size = end - entry, .name = cursor_read_string(&name)});
        is_valid = !function_list.overrun && !record.overrun && !name.overrun && record_entry == entry && end >= entry;
        entry = end;
    }
    table->count = is_valid ? table->count : initial_count;
    return table->count > initial_count;
}

// Returns the text start address from runtime.moduledata, or 0. Go 1.26 omits it from the pclntab header.
static uint64_t find_text_address(Elf *elf, const struct pclntab_header *header, uint64_t table_address)
{
    size_t size = header->word_size;
    uint64_t names_address = table_address + read_header_word(header, header->version->names_word);
    GElf_Shdr section;
    for (Elf_Scn *data = nullptr; (data = elf_nextscn(elf, data)) && gelf_getshdr(data, &section);) {
        if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_WRITE))
            continue;
        for (struct cursor words = elf_image_get_section_bytes(elf, data); cursor_get_remaining(&words);
             cursor_skip(&words, size))
            if (read_indexed_word(words, 0, size) == table_address &&
                read_indexed_word(words, 1, size) == names_address)
                return read_indexed_word(words, MODULE_TEXT_WORD, size);
    }
    return 0;
}

// Scans the whole section, since an external linker may merge the pclntab with other data.
static bool add_section_functions(Elf *elf, const char *name, symbol_table *table)
{
    GElf_Shdr section;
    struct pclntab_header header;
    struct cursor bytes = elf_image_get_section_bytes(elf, elf_image_find_section(elf, name, &section));
    for (uint64_t offset = 0; offset < cursor_get_remaining(&bytes); offset += 4) {
        if (!read_header(cursor_seek(bytes, offset), &header))
            continue;
        bool is_text_address_missing =
            header.version->text_word && !read_header_word(&header, header.version->text_word);
        if (go_table_read(header.bytes,
                          is_text_address_missing ? find_text_address(elf, &header, section.sh_addr + offset) : 0,
                          table))
            return true;
    }
    return false;
}

void elf_add_go_functions(Elf *binary, symbol_table *table)
{
    GElf_Shdr section;
    if (!add_section_functions(binary, ".gopclntab", table) &&
        !add_section_functions(binary, ".data.rel.ro.gopclntab", table) &&
        elf_image_find_section(binary, ".go.buildinfo", &section))
        add_section_functions(binary, ".data.rel.ro", table);
}
