#include "finalize/object/elf/elf_image.h"

#include "base/compression/zlib_block.h"
#include "base/os/file.h"
#include "base/os/parallel.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

// PADDING_SIZE of padding let a string at the end of a section be replaced by a longer one.
constexpr int COMPRESSED_WITH_ZSTD = 2;
constexpr int PADDING_SIZE = 64;
constexpr int ZLIB_EXPANSION_LIMIT = 1032;
constexpr int ZSTD_EXPANSION_LIMIT = 1 << 15;
constexpr int HUGE_PAGE_SIZE = 2 << 20;

Elf *elf_image_open(const char *path)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        return nullptr;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, nullptr);
    bool is_open = elf_kind(elf) == ELF_K_ELF && elf_cntl(elf, ELF_C_FDREAD) == 0;
    errno = ENOEXEC;
    return is_open ? elf : nullptr;
}

const char *elf_image_get_section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t name_table_index = 0;
    elf_getshdrstrndx(elf, &name_table_index);
    const char *name = elf_strptr(elf, name_table_index, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_image_find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, header);)
        if (header->sh_type != SHT_NOBITS && string_equals(elf_image_get_section_name(elf, header), name))
            return section;
    return nullptr;
}

Elf_Scn *elf_image_find_debug_section(Elf *elf, const char *suffix, GElf_Shdr *header)
{
    SCOPED(memory) char *name = string_format(".debug_%s", suffix);
    SCOPED(memory) char *compressed_name = string_format(".zdebug_%s", suffix);
    Elf_Scn *section = elf_image_find_section(elf, name, header);
    return section ? section : elf_image_find_section(elf, compressed_name, header);
}

struct cursor elf_image_get_section_bytes(Elf *elf, Elf_Scn *section)
{
    const Elf_Data *data = section ? elf_rawdata(section, nullptr) : nullptr;
    const char *identification = elf_getident(elf, nullptr);
    bool is_byte_swapped = identification && (identification[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    return cursor_create(data ? data->d_buf : nullptr, data && data->d_buf ? data->d_size : 0, is_byte_swapped);
}

// Sections are decompressed here because libelf's zlib is slower, and it has no zstd support before 0.189.
struct decompression_job {
    Elf_Scn *section;
    GElf_Chdr header;
    struct cursor compressed_data;
    void *decompressed_data; // nullptr if decompression failed.
};

static void *decompress_section(void *item)
{
    struct decompression_job *job = item;
    const void *compressed_data = job->compressed_data.next;
    size_t compressed_size = cursor_get_remaining(&job->compressed_data), size = job->header.ch_size;
    if (size / (job->header.ch_type == ELFCOMPRESS_ZLIB ? ZLIB_EXPANSION_LIMIT : ZSTD_EXPANSION_LIMIT) >
        compressed_size)
        return nullptr;
    void *decompressed_data =
        mmap(nullptr, size + PADDING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (decompressed_data == MAP_FAILED)
        exit_out_of_memory();
    if (size > HUGE_PAGE_SIZE)
        madvise(decompressed_data, size, MADV_HUGEPAGE);
    bool is_complete = false;
    if (job->header.ch_type == COMPRESSED_WITH_ZSTD) {
        is_complete = ZSTD_decompress(decompressed_data, size, compressed_data, compressed_size) == size;
    } else if (job->header.ch_type == ELFCOMPRESS_ZLIB) {
        is_complete = zlib_block_inflate(compressed_data, compressed_size, decompressed_data, size);
    }
    // Release the pages of the compressed data.
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE), alignment_gap = -(uintptr_t)compressed_data % page_size;
    if (compressed_size > alignment_gap)
        madvise((char *)compressed_data + alignment_gap, (compressed_size - alignment_gap) / page_size * page_size,
                MADV_DONTNEED);
    job->decompressed_data = is_complete ? decompressed_data : nullptr;
    return nullptr;
}

static void hide_section(Elf_Scn *section)
{
    GElf_Shdr header;
    gelf_getshdr(section, &header);
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section, &header);
}

static void install_section_data(const struct decompression_job *job)
{
    Elf_Data *descriptors[] = {elf_getdata(job->section, nullptr), elf_rawdata(job->section, nullptr)};
    GElf_Shdr header;
    if (!job->decompressed_data || !descriptors[0] || !descriptors[1]) {
        hide_section(job->section);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        descriptors[i]->d_buf = job->decompressed_data;
        descriptors[i]->d_size = job->header.ch_size;
        descriptors[i]->d_type = ELF_T_BYTE;
    }
    gelf_getshdr(job->section, &header);
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    gelf_update_shdr(job->section, &header);
}

static bool is_section_needed(const char *suffix, enum dwarf_purpose purpose)
{
    static const char *const symbolization_sections[] = {"info",   "abbrev",   "line",  "str",     "addr",
                                                         "ranges", "rnglists", "types", "cu_index"};
    if (purpose == DWARF_FOR_UNWINDING)
        return string_equals(suffix, "frame");
    for (size_t i = 0; i < COUNT_OF(symbolization_sections); i++)
        if (string_starts_with(suffix, symbolization_sections[i]))
            return true;
    return false;
}

// Returns false if the section is not compressed. GNU's .zdebug format starts with "ZLIB" and a big-endian size.
static bool prepare_decompression(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, struct decompression_job *job)
{
    *job = (struct decompression_job){.section = section, .compressed_data = elf_image_get_section_bytes(elf, section)};
    if (header->sh_flags & SHF_COMPRESSED) {
        cursor_skip(&job->compressed_data, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
        return gelf_getchdr(section, &job->header);
    }
    const uint8_t *magic = cursor_skip(&job->compressed_data, strlen("ZLIB"));
    job->compressed_data.is_swapped = !HOST_IS_BIG_ENDIAN;
    job->header = (GElf_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = cursor_read_u64(&job->compressed_data)};
    return string_starts_with(elf_image_get_section_name(elf, header), ".zdebug_") && magic &&
           memcmp(magic, "ZLIB", strlen("ZLIB")) == 0;
}

bool elf_image_decompress_sections(Elf *elf, enum dwarf_purpose purpose)
{
    constexpr int COMPRESSED_SECTION_LIMIT = 16;
    struct decompression_job jobs[COMPRESSED_SECTION_LIMIT];
    size_t count = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_image_get_section_name(elf, &header), *suffix = strstr(name, "debug_");
        if (string_equals(name, ".gnu_debugaltlink") ||
            (suffix && !is_section_needed(suffix + strlen("debug_"), purpose))) {
            hide_section(section);
        } else if (suffix && count < COMPRESSED_SECTION_LIMIT) {
            count += prepare_decompression(elf, section, &header, &jobs[count]);
        }
    }
    if (count)
        parallel_run(decompress_section, jobs, count, sizeof *jobs);
    for (size_t i = 0; i < count; i++)
        install_section_data(&jobs[i]);
    return count;
}

Dwarf *elf_image_open_dwarf(Elf *elf, enum dwarf_purpose purpose)
{
    elf_image_decompress_sections(elf, purpose);
    return dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
}
