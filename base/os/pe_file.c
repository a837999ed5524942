#include "base/os/pe_file.h"

#include "base/os/file.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>

constexpr int DOS_MAGIC = 0x5a4d;
constexpr int DOS_HEADER_SIZE = 64;
constexpr int DOS_PE_HEADER_OFFSET = 60;
constexpr int PE_MAGIC = 0x4550;
constexpr int FILE_HEADER_SIZE = 24;
constexpr int OPTIONAL_MAGIC_32 = 0x10b;
constexpr int OPTIONAL_MAGIC_64 = 0x20b;
constexpr int DIRECTORY_EXPORTS = 0;
constexpr int DIRECTORY_FUNCTIONS = 3;
constexpr int DIRECTORY_DEBUG = 6;
constexpr int SECTION_HEADER_SIZE = 40;
constexpr int SECTION_NAME_SIZE = 8;
constexpr int SECTION_IS_EXECUTABLE = 0x20000000;
constexpr int SYMBOL_SIZE = 18;
constexpr int DEBUG_ENTRY_SIZE = 28;
constexpr int DEBUG_CODEVIEW = 2;
constexpr int CODEVIEW_MAGIC = 0x53445352;
constexpr int SECTION_LIMIT = 1024;
constexpr int LONG_NAME_LIMIT = 64;
constexpr int SMALL_READ_LIMIT = 4096;

struct header_parser {
    int fd;
    uint64_t file_size;
    struct pe_file *file;
    struct string_pool *strings;
    struct arena buffers;
    struct pe_directory debug;
    uint32_t link_time, checksum;
};

// The cursor is shorter than `size` at the end of the file.
static struct cursor read_range(struct header_parser *header_parser, uint64_t offset, size_t size)
{
    void *bytes = arena_allocate(&header_parser->buffers, size + 1);
    return pe_cursor_create(bytes, file_read_at(header_parser->fd, bytes, size, offset));
}

static uint16_t get_elf_machine(uint16_t coff_machine)
{
    switch (coff_machine) {
    case PE_MACHINE_I386:
        return EM_386;
    case PE_MACHINE_X86_64:
        return EM_X86_64;
    case PE_MACHINE_ARM64:
        return EM_AARCH64;
    default:
        return EM_NONE;
    }
}

static struct pe_directory read_data_directory(struct cursor directories, uint32_t number)
{
    if (number >= cursor_read_u32(&directories))
        return (struct pe_directory){};
    struct cursor entry = cursor_seek(directories, (uint64_t)number * 8);
    return (struct pe_directory){cursor_read_u32_at(entry, 0), cursor_read_u32_at(entry, 4)};
}

static bool read_optional_header(struct header_parser *header_parser, struct cursor header)
{
    struct pe_file *file = header_parser->file;
    uint16_t magic = cursor_read_u16_at(header, 0);
    bool is_64_bit = magic == OPTIONAL_MAGIC_64;
    file->common.bits = is_64_bit ? 64 : 32;
    file->base = is_64_bit ? cursor_read_u64_at(header, 24) : cursor_read_u32_at(header, 28);
    file->image_size = cursor_read_u32_at(header, 56);
    header_parser->checksum = cursor_read_u32_at(header, 64);
    struct cursor directories = cursor_seek(header, is_64_bit ? 108 : 92);
    file->exports = read_data_directory(directories, DIRECTORY_EXPORTS);
    file->functions = read_data_directory(directories, DIRECTORY_FUNCTIONS);
    header_parser->debug = read_data_directory(directories, DIRECTORY_DEBUG);
    // base + RVA + size must not overflow.
    bool is_base_valid = file->base < UINT64_MAX - 2 * (uint64_t)UINT32_MAX;
    return (is_64_bit || magic == OPTIONAL_MAGIC_32) && !directories.overrun && is_base_valid;
}

// A longer name than the field holds is "/OFFSET" into the strings that follow the symbols.
static const char *read_section_name(struct header_parser *header_parser, const uint8_t *field)
{
    const struct pe_file *file = header_parser->file;
    const char *name = string_pool_add_bytes(header_parser->strings, field, SECTION_NAME_SIZE);
    if (*name != '/' || !file->symbols_offset)
        return name;
    uint64_t names_offset = file->symbols_offset + (uint64_t)file->symbol_count * SYMBOL_SIZE;
    struct cursor long_name =
        read_range(header_parser, names_offset + (uint32_t)strtoul(name + 1, nullptr, 10), LONG_NAME_LIMIT);
    return string_pool_add(header_parser->strings, cursor_read_string(&long_name));
}

static struct elf_segment parse_section_header(const struct pe_file *file, struct cursor header)
{
    uint32_t loaded_size = cursor_read_u32_at(header, 8), stored_size = cursor_read_u32_at(header, 16);
    struct elf_segment segment = {.offset = cursor_read_u32_at(header, 20),
                                  .address = file->base + cursor_read_u32_at(header, 12),
                                  .memory_size = loaded_size ? loaded_size : stored_size,
                                  .is_executable = cursor_read_u32_at(header, 36) & SECTION_IS_EXECUTABLE};
    // What is stored is padded to the file's alignment.
    segment.file_size = segment.offset ? MIN(stored_size, segment.memory_size) : 0;
    return segment;
}

static void read_debug_link(struct header_parser *header_parser, const struct elf_segment *section)
{
    struct elf_file *common = &header_parser->file->common;
    struct cursor link = read_range(header_parser, section->offset, MIN(section->file_size, SMALL_READ_LIMIT));
    common->debug_link = string_pool_add(header_parser->strings, cursor_read_string(&link));
    size_t padding = -(strlen(common->debug_link) + 1) % 4;
    common->debug_link_crc = cursor_read_u32_at(link, padding);
}

static void read_sections(struct header_parser *header_parser, uint64_t offset, size_t count)
{
    struct pe_file *file = header_parser->file;
    struct elf_file *common = &file->common;
    struct cursor table = read_range(header_parser, offset, count * SECTION_HEADER_SIZE);
    struct elf_segment *sections = arena_allocate(&header_parser->strings->arena, count * sizeof *sections);
    file->section_names = arena_allocate(&header_parser->strings->arena, count * sizeof *file->section_names);
    common->segments = sections;
    common->segment_count = cursor_get_remaining(&table) / SECTION_HEADER_SIZE;
    common->is_truncated = common->segment_count < count;
    for (size_t i = 0; i < common->segment_count; i++) {
        struct cursor header = cursor_read_slice(&table, SECTION_HEADER_SIZE);
        const char *name = file->section_names[i] = read_section_name(header_parser, header.next);
        sections[i] = parse_section_header(file, header);
        if (!sections[i].file_size)
            continue;
        common->is_truncated |= sections[i].offset + sections[i].file_size > header_parser->file_size;
        common->has_code |= sections[i].is_executable;
        common->has_debug_info |= string_equals(name, ".debug_info");
        if (string_equals(name, ".gnu_debuglink") && !*common->debug_link)
            read_debug_link(header_parser, &sections[i]);
    }
}

// A GUID is written as three numbers and then eight bytes.
static const char *format_symbol_store_key(struct cursor guid, uint32_t age, struct string_pool *strings)
{
    SCOPED_STRBUF(key);
    strbuf_appendf(&key, "%08" PRIX32, cursor_read_u32(&guid));
    for (int i = 0; i < 2; i++)
        strbuf_appendf(&key, "%04X", cursor_read_u16(&guid));
    while (cursor_get_remaining(&guid))
        strbuf_appendf(&key, "%02X", cursor_read_u8(&guid));
    return string_pool_format(strings, "%s%" PRIX32, key.bytes, age);
}

static void read_pdb_reference(struct header_parser *header_parser, struct cursor record)
{
    struct pdb_reference *pdb = &header_parser->file->pdb;
    uint32_t magic = cursor_read_u32(&record);
    struct cursor guid = cursor_read_slice(&record, PE_GUID_SIZE);
    uint32_t age = cursor_read_u32(&record);
    if (magic != CODEVIEW_MAGIC || record.overrun)
        return;
    memcpy(pdb->guid, guid.next, PE_GUID_SIZE);
    pdb->age = age;
    pdb->key = format_symbol_store_key(guid, age, header_parser->strings);
    pdb->path = string_pool_add_bytes(header_parser->strings, record.next, cursor_get_remaining(&record));
}

static void read_debug_directory(struct header_parser *header_parser)
{
    const struct pe_file *file = header_parser->file;
    uint64_t address = file->base + header_parser->debug.rva;
    const struct elf_segment *section = pe_file_find_section(file, address);
    if (!section || address - section->address >= section->file_size)
        return;
    struct cursor entries = read_range(header_parser, section->offset + (address - section->address),
                                       MIN(header_parser->debug.size, SMALL_READ_LIMIT));
    while (cursor_get_remaining(&entries) >= DEBUG_ENTRY_SIZE && !*file->pdb.key) {
        struct cursor entry = cursor_read_slice(&entries, DEBUG_ENTRY_SIZE);
        uint32_t type = cursor_read_u32_at(entry, 12), size = cursor_read_u32_at(entry, 16),
                 offset = cursor_read_u32_at(entry, 24);
        if (type == DEBUG_CODEVIEW)
            read_pdb_reference(header_parser, read_range(header_parser, offset, MIN(size, SMALL_READ_LIMIT)));
    }
}

// No recording has this id. It tells builds apart, so that a result is not named from two of them.
static const char *make_build_id(const struct header_parser *header_parser)
{
    const struct pe_file *file = header_parser->file;
    if (*file->pdb.key)
        return file->pdb.key;
    return string_pool_format(header_parser->strings, "%08" PRIX32 "%08" PRIX32 "%08" PRIX32, header_parser->link_time,
                              file->image_size, header_parser->checksum);
}

static bool read_headers(struct header_parser *header_parser)
{
    struct pe_file *file = header_parser->file;
    struct cursor dos = read_range(header_parser, 0, DOS_HEADER_SIZE);
    uint64_t offset = cursor_read_u32_at(dos, DOS_PE_HEADER_OFFSET);
    struct cursor header = read_range(header_parser, offset, FILE_HEADER_SIZE);
    if (cursor_read_u16_at(dos, 0) != DOS_MAGIC || cursor_read_u32(&header) != PE_MAGIC)
        return false;
    file->coff_machine = cursor_read_u16(&header);
    file->common.machine = get_elf_machine(file->coff_machine);
    uint16_t section_count = cursor_read_u16(&header);
    header_parser->link_time = cursor_read_u32(&header);
    file->symbols_offset = cursor_read_u32(&header);
    file->symbol_count = cursor_read_u32(&header);
    file->common.has_symbols = file->symbols_offset && file->symbol_count;
    uint16_t optional_size = cursor_read_u16(&header);
    offset += FILE_HEADER_SIZE;
    if (section_count > SECTION_LIMIT ||
        !read_optional_header(header_parser, read_range(header_parser, offset, optional_size)))
        return false;
    read_sections(header_parser, offset + optional_size, section_count);
    read_debug_directory(header_parser);
    file->common.build_id = make_build_id(header_parser);
    return true;
}

struct elf_file *pe_file_probe(const char *path, struct string_pool *strings)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return nullptr;
    struct pe_file *file = arena_allocate(&strings->arena, sizeof *file);
    struct elf_file *common = &file->common;
    const char *empty_string = string_pool_add(strings, "");
    common->path = common->display_path = string_pool_add(strings, path);
    common->debug_link = common->alternate_link = common->alternate_id = file->pdb.path = file->pdb.key = empty_string;
    struct header_parser header_parser = {
        .fd = fd, .file_size = (uint64_t)status.st_size, .file = file, .strings = strings};
    bool is_image = read_headers(&header_parser);
    arena_release(&header_parser.buffers);
    errno = ENOEXEC;
    return is_image ? common : nullptr;
}

const struct elf_segment *pe_file_find_section(const struct pe_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->common.segment_count; i++) {
        const struct elf_segment *section = &file->common.segments[i];
        if (address - section->address < section->memory_size)
            return section;
    }
    return nullptr;
}
