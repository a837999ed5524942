#include "base/os/elf_file.h"

#include "base/cursor.h"
#include "base/id_table.h"
#include "base/os/file.h"

#include <errno.h>
#include <gelf.h>

constexpr int SEGMENT_LIMIT = 256;
constexpr int SMALL_SECTION_LIMIT = 1 << 16;
constexpr int RECORDED_ID_DIGITS = 40;

static const char *intern_hex(struct cursor bytes, struct string_pool *strings)
{
    SCOPED_STRBUF(hex);
    strbuf_append_hex(&hex, bytes.next, cursor_get_remaining(&bytes));
    return string_pool_add(strings, hex.bytes);
}

static struct cursor read_padded_field(struct cursor *notes, uint32_t size)
{
    struct cursor field = cursor_read_slice(notes, size);
    cursor_skip(notes, -size % 4);
    return field;
}

const char *find_build_id_in_notes(const void *bytes, size_t size, struct string_pool *strings)
{
    for (struct cursor notes = cursor_create(bytes, size, false); cursor_get_remaining(&notes);) {
        uint32_t name_size = cursor_read_u32(&notes), id_size = cursor_read_u32(&notes), type = cursor_read_u32(&notes);
        struct cursor name = read_padded_field(&notes, name_size), id = read_padded_field(&notes, id_size);
        if (type == NT_GNU_BUILD_ID && string_equals(cursor_read_string(&name), "GNU"))
            return intern_hex(id, strings);
    }
    return string_pool_add(strings, "");
}

uint64_t elf_file_hash_code(const struct elf_file *file)
{
    constexpr size_t BLOCK_SIZE = 1 << 18;
    struct stat status;
    SCOPED(descriptor) int fd = file->has_code ? file_open_regular(file->path, &status) : -1;
    SCOPED(memory) char *block = NEW_ARRAY(char, BLOCK_SIZE);
    uint64_t hash = 0;
    for (size_t i = 0; fd >= 0 && i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        uint64_t end = segment->is_executable ? add_saturating(segment->offset, segment->file_size) : 0;
        // Stripping changes the ELF header, which the first segment may contain.
        for (uint64_t offset = MAX(segment->offset, sizeof(Elf64_Ehdr)); offset < end; offset += BLOCK_SIZE) {
            size_t size = MIN(BLOCK_SIZE, end - offset);
            if (file_read_at(fd, block, size, offset) != size)
                return 0;
            uint64_t words[] = {hash, segment->address, hash128_compute(block, size).low};
            hash = hash128_compute(words, sizeof words).low;
        }
    }
    return hash;
}

bool is_same_build_id(const char *a, const char *b)
{
    size_t common_length = MIN(strlen(a), strlen(b));
    const char *remainder = a[common_length] ? a + common_length : b + common_length;
    return common_length && strncmp(a, b, common_length) == 0 &&
           (common_length == RECORDED_ID_DIGITS || !remainder[strspn(remainder, "0")]);
}

static void read_notes(struct elf_file *file, const Elf_Data *notes, struct string_pool *strings)
{
    if (notes && !*file->build_id)
        file->build_id = find_build_id_in_notes(notes->d_buf, notes->d_buf ? notes->d_size : 0, strings);
}

static void read_segments(Elf *elf, struct elf_file *file, struct string_pool *strings)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    count = MIN(count, SEGMENT_LIMIT);
    struct elf_segment *segments = arena_allocate(&strings->arena, count * sizeof *segments);
    file->segments = segments;
    GElf_Phdr header;
    for (size_t i = 0; i < count && gelf_getphdr(elf, (int)i, &header); i++) {
        if (header.p_type == PT_NOTE && header.p_filesz < SMALL_SECTION_LIMIT && !*file->build_id)
            read_notes(file, elf_getdata_rawchunk(elf, (int64_t)header.p_offset, header.p_filesz, ELF_T_NHDR), strings);
        if (header.p_type == PT_LOAD)
            segments[file->segment_count++] = (struct elf_segment){header.p_offset, header.p_vaddr, header.p_filesz,
                                                                   header.p_memsz, header.p_flags & PF_X};
    }
}

// Older versions of `perf inject --jit` write files that have code but no segments.
static void add_text_segment(const GElf_Shdr *text, struct elf_file *file, struct string_pool *strings)
{
    struct elf_segment *segment = arena_allocate(&strings->arena, sizeof *segment);
    *segment = (struct elf_segment){text->sh_offset, text->sh_addr, text->sh_size, text->sh_size, true};
    file->segments = segment;
    file->segment_count = 1;
}

// DWARF 5 puts this section both in the shared file and in those that refer to it.
static void read_supplementary_link(struct cursor content, struct elf_file *file, struct string_pool *strings)
{
    cursor_skip(&content, 2); // The version.
    bool is_shared_file = cursor_read_u8(&content);
    const char *link = string_pool_add(strings, cursor_read_string(&content));
    const char *checksum = intern_hex(cursor_read_slice(&content, cursor_read_varint(&content)), strings);
    if (is_shared_file) {
        file->build_id = checksum;
    } else {
        file->alternate_link = link;
        file->alternate_id = checksum;
    }
}

static struct cursor get_section_content(Elf_Scn *section, const GElf_Shdr *header, bool is_swapped)
{
    bool is_compressed = header->sh_flags & SHF_COMPRESSED;
    const Elf_Data *data = is_compressed && elf_compress(section, 0, 0) < 0 ? nullptr : elf_getdata(section, nullptr);
    return cursor_create(data ? data->d_buf : nullptr, data && data->d_buf ? data->d_size : 0, is_swapped);
}

static void read_link(Elf_Scn *section, const GElf_Shdr *header, const char *name, bool is_swapped,
                      struct elf_file *file, struct string_pool *strings)
{
    if (string_equals(name, ".gnu_debuglink")) {
        struct cursor content = get_section_content(section, header, is_swapped);
        file->debug_link = string_pool_add(strings, cursor_read_string(&content));
        file->debug_link_crc = cursor_read_u32_at(content, -(strlen(file->debug_link) + 1) % 4);
    } else if (string_equals(name, ".gnu_debugaltlink")) {
        struct cursor content = get_section_content(section, header, is_swapped);
        file->alternate_link = string_pool_add(strings, cursor_read_string(&content));
        file->alternate_id = intern_hex(content, strings);
    } else if (string_equals(name, ".debug_sup")) {
        read_supplementary_link(get_section_content(section, header, is_swapped), file, strings);
    }
}

static void read_sections(Elf *elf, bool is_swapped, GElf_Shdr *text, struct elf_file *file,
                          struct string_pool *strings)
{
    size_t names_index = 0;
    elf_getshdrstrndx(elf, &names_index);
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(elf, names_index, header.sh_name);
        if (!name)
            continue;
        if (header.sh_type == SHT_NOBITS) {
            file->has_code &= !string_equals(name, ".text");
            continue;
        }
        if (string_equals(name, ".text"))
            *text = header;
        file->has_symbols |= header.sh_type == SHT_SYMTAB;
        file->has_debug_info |= string_equals(name, ".debug_info") || string_equals(name, ".zdebug_info");
        if (header.sh_size >= SMALL_SECTION_LIMIT)
            continue;
        if (header.sh_type == SHT_NOTE && !*file->build_id)
            read_notes(file, elf_getdata(section, nullptr), strings);
        read_link(section, &header, name, is_swapped, file, strings);
    }
}

struct elf_file *elf_file_probe(const char *path, struct string_pool *strings)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return nullptr;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, nullptr);
    GElf_Ehdr header;
    struct elf_file *file = nullptr;
    if (elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, &header)) {
        file = arena_allocate(&strings->arena, sizeof *file);
        file->path = file->display_path = string_pool_add(strings, path);
        file->build_id = file->debug_link = file->alternate_link = file->alternate_id = string_pool_add(strings, "");
        file->machine = header.e_machine;
        file->bits = header.e_ident[EI_CLASS] == ELFCLASS32 ? 32 : 64;
        file->is_relocatable = header.e_type == ET_REL;
        file->has_code = true;
        file->is_truncated =
            add_saturating(header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize) > (uint64_t)status.st_size;
        GElf_Shdr text = {};
        read_sections(elf, (header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN, &text, file, strings);
        read_segments(elf, file, strings);
        if (!file->segment_count && text.sh_size && !file->is_relocatable)
            add_text_segment(&text, file, strings);
    }
    elf_end(elf);
    errno = ENOEXEC;
    return file;
}
