#include "finalize/object/elf/synthetic_elf.h"

#include "base/os/file.h"

#include <sys/mman.h>
#include <unistd.h>

// Returns the file offset of the appended bytes, or 0 if the write failed.
static uint64_t append_aligned_bytes(int fd, const void *bytes, size_t size)
{
    constexpr int ALIGNMENT = 8;
    off_t end = lseek(fd, 0, SEEK_END),
          start = MAX((end + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, (off_t)sizeof(Elf64_Ehdr));
    return lseek(fd, start, SEEK_SET) == start && file_write(fd, bytes, size) ? (uint64_t)start : 0;
}

static void convert_byte_order(void *items, size_t size, Elf_Type type, unsigned byte_order)
{
    Elf_Data data = {.d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = size};
    elf64_xlatetof(&data, &data, byte_order);
}

bool synthetic_elf_write(struct synthetic_elf *elf_file, uint16_t machine, struct synthetic_section *sections,
                         size_t count)
{
    if (elf_file->fd <= 0 && (elf_file->fd = memfd_create("draft", MFD_CLOEXEC)) < 0)
        return false;
    SCOPED(array) ARRAY(Elf64_Shdr) headers = {};
    SCOPED_STRBUF(names);
    strbuf_append_char(&names, '\0');
    ARRAY_PUSH(&headers, (Elf64_Shdr){});
    for (struct synthetic_section *section = sections; section < sections + count; section++) {
        size_t size = cursor_get_remaining(&section->bytes);
        if (!section->offset && !(section->offset = append_aligned_bytes(elf_file->fd, section->bytes.next, size)))
            return false;
        ARRAY_PUSH(&headers, (Elf64_Shdr){.sh_name = (uint32_t)names.length,
                                          .sh_type = SHT_PROGBITS,
                                          .sh_addr = section->address,
                                          .sh_offset = section->offset,
                                          .sh_size = size});
        strbuf_append_bytes(&names, section->name, strlen(section->name) + 1);
    }
    uint64_t names_offset = append_aligned_bytes(elf_file->fd, names.bytes, names.length);
    ARRAY_PUSH(&headers, (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names_offset, .sh_size = names.length});
    unsigned char byte_order = (count && sections->bytes.is_swapped) != HOST_IS_BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB;
    elf_version(EV_CURRENT);
    convert_byte_order(headers.items, headers.count * sizeof(Elf64_Shdr), ELF_T_SHDR, byte_order);
    Elf64_Ehdr elf_header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, byte_order, EV_CURRENT},
                             .e_type = ET_DYN,
                             .e_machine = machine,
                             .e_version = EV_CURRENT,
                             .e_shoff =
                                 append_aligned_bytes(elf_file->fd, headers.items, headers.count * sizeof(Elf64_Shdr)),
                             .e_ehsize = sizeof elf_header,
                             .e_shentsize = sizeof(Elf64_Shdr),
                             .e_shnum = (uint16_t)headers.count,
                             .e_shstrndx = (uint16_t)(headers.count - 1)};
    convert_byte_order(&elf_header, sizeof elf_header, ELF_T_EHDR, byte_order);
    return names_offset && elf_header.e_shoff && lseek(elf_file->fd, 0, SEEK_SET) == 0 &&
           file_write(elf_file->fd, &elf_header, sizeof elf_header);
}

Elf *synthetic_elf_open(uint16_t machine, struct synthetic_section *sections, size_t count)
{
    struct synthetic_elf elf_file = {};
    bool is_written = synthetic_elf_write(&elf_file, machine, sections, count);
    SCOPED(descriptor) int fd = elf_file.fd;
    Elf *elf = is_written ? elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, nullptr) : nullptr;
    return elf && elf_cntl(elf, ELF_C_FDREAD) == 0 ? elf : nullptr;
}
