#include "finalize/object/dwarf/split.h"

#include "base/os/file.h"
#include "finalize/object/dwarf/package.h"
#include "finalize/object/elf/elf_image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

constexpr int DESCRIPTOR_PATH_SIZE = 24;

static bool has_unit(int fd, uint64_t expected_id)
{
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    uint64_t id = 0;
    for (Dwarf_CU *unit = nullptr;
         id != expected_id && dwarf && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, nullptr, nullptr) == 0;)
        dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    dwarf_end(dwarf);
    return id == expected_id;
}

static struct cursor get_debug_section_bytes(Elf *elf, const char *section_suffix)
{
    GElf_Shdr header;
    return elf_image_get_section_bytes(elf, elf_image_find_debug_section(elf, section_suffix, &header));
}

static bool has_section(Elf *elf, const char *section_suffix)
{
    GElf_Shdr header;
    return elf_image_find_debug_section(elf, section_suffix, &header);
}

static struct split_source *get_split_source(struct split_reader *reader, const char *path)
{
    uint32_t previous_count = reader->sources.count;
    struct split_source *source =
        ID_ROW(&reader->sources,
               &(struct split_source){.path = string_pool_add(&reader->symbolization->tables.strings, path)});
    if (reader->sources.count > previous_count) {
        source->elf = elf_image_open(path);
        source->error_number = errno;
        source->is_plain_dwo = source->elf && !elf_image_decompress_sections(source->elf, DWARF_FOR_SYMBOLIZATION) &&
                               !has_section(source->elf, "info") && !has_section(source->elf, "cu_index");
    }
    return source;
}

// GCC emits one section of the same name per type unit. The compilation unit is in the last one.
static struct cursor get_last_section_bytes(Elf *elf, const char *section_suffix)
{
    Elf_Scn *last_section = nullptr;
    GElf_Shdr header;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = strstr(elf_image_get_section_name(elf, &header), "debug_");
        if (name && string_equals(name + strlen("debug_"), section_suffix) && header.sh_type != SHT_NOBITS)
            last_section = section;
    }
    return elf_image_get_section_bytes(elf, last_section);
}

// Returns a descriptor of an uncompressed .dwo file with the source's unit `id`, if any, or -1 with errno set.
static int open_as_dwo(struct split_reader *reader, struct split_source *source, uint64_t id)
{
    static const char *const names[] = {".debug_str.dwo",  ".debug_info.dwo",        ".debug_abbrev.dwo",
                                        ".debug_line.dwo", ".debug_str_offsets.dwo", ".debug_rnglists.dwo"};
    struct stat status;
    if (source->is_plain_dwo)
        return file_open_regular(source->path, &status);
    struct synthetic_section sections[COUNT_OF(names)];
    struct cursor index = get_debug_section_bytes(source->elf, "cu_index");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *section_suffix = names[i] + strlen(".debug_");
        sections[i] =
            (struct synthetic_section){.name = names[i], .bytes = get_last_section_bytes(source->elf, section_suffix)};
        if (i > 0 && cursor_get_remaining(&index) &&
            !dwp_find_contribution(index, id, section_suffix, &sections[i].bytes)) {
            errno = 0;
            return -1;
        }
    }
    sections->offset = source->strings_offset;
    if (!synthetic_elf_write(&reader->synthetic_elf, EM_NONE, sections, COUNT_OF(sections)))
        return -1;
    source->strings_offset = sections->offset;
    return fcntl(reader->synthetic_elf.fd, F_DUPFD_CLOEXEC, 0);
}

static void record_used_file(struct split_reader *reader, struct split_source *source, uint64_t id)
{
    if (!source->is_listed)
        ARRAY_PUSH(&reader->symbolization->split_files,
                   (struct split_file){has_section(source->elf, "cu_index") ? DWP_UNIT_ID : id, source->path});
    source->is_listed = true;
}

// Returns a descriptor, or -1. `rejection_reason` receives the reason why the first existing file was rejected.
static int open_split_file(struct split_reader *reader, const string_list *paths, uint64_t id,
                           struct strbuf *rejection_reason)
{
    ARRAY_EACH(path, paths) {
        struct split_source *source = get_split_source(reader, *path);
        int fd = source->elf ? open_as_dwo(reader, source, id) : -1;
        int error_number = !source->elf ? source->error_number : fd < 0 ? errno : 0;
        if (fd >= 0 && has_unit(fd, id)) {
            record_used_file(reader, source, id);
            return fd;
        }
        descriptor_cleanup(&fd);
        const char *reason = error_number ? describe_open_failure(error_number, &reader->symbolization->tables.strings)
                                          : "is of another build, or damaged";
        if (reason && !rejection_reason->length)
            strbuf_appendf(rejection_reason, "%s %s", *path, reason);
    }
    return -1;
}

// libdw opens the path in the skeleton's DW_AT_dwo_name and has no override. So during the call that string, which is
// in a private mapping, is overwritten with the /proc/self/fd path of the selected file.
static bool link_unit(Dwarf_Die *skeleton, char *name, int fd, Dwarf_Die *root)
{
    char original_name[DESCRIPTOR_PATH_SIZE], fd_path[DESCRIPTOR_PATH_SIZE];
    size_t size = (size_t)snprintf(fd_path, sizeof fd_path, "/proc/self/fd/%d", fd) + 1;
    memcpy(original_name, name, size);
    memcpy(name, fd_path, size);
    bool is_linked =
        dwarf_cu_info(skeleton->cu, nullptr, nullptr, nullptr, root, nullptr, nullptr, nullptr) == 0 && root->addr;
    memcpy(name, original_name, size);
    return is_linked;
}

bool split_unit_open(struct split_reader *reader, Dwarf_Die *skeleton, Dwarf_Die *root)
{
    Dwarf_Attribute value;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &value));
    name = name ? name : dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &value));
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &value));
    uint64_t id = 0;
    if (!name || dwarf_cu_info(skeleton->cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr))
        return false;
    SCOPED(array) string_list paths = {};
    SCOPED_STRBUF(rejection_reason);
    reader->locator.list_paths(reader->locator.context, name, directory ? directory : "", id, &paths);
    SCOPED(descriptor) int fd = open_split_file(reader, &paths, id, &rejection_reason);
    if (fd >= 0 && link_unit(skeleton, (char *)name, fd, root))
        return true;
    if (fd >= 0 || !rejection_reason.length) {
        strbuf_resize(&rejection_reason, 0);
        strbuf_appendf(&rejection_reason, "%s %s", name,
                       fd >= 0 ? "was found, but libdw cannot open it" : "was not found");
    }
    symbolization_set_error(
        reader->symbolization, KIND_NAME(LINES_ONLY),
        "Its split debug file %s, so it has lines only, and no inlined functions. Pass the folder that has "
        "its .dwo files or its .dwp package with -search-dir.",
        rejection_reason.bytes);
    return false;
}

void split_reader_release(struct split_reader *reader)
{
    id_table_release(&reader->sources.table);
    if (reader->synthetic_elf.fd > 0)
        close(reader->synthetic_elf.fd);
}
