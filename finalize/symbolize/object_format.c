#include "finalize/symbolize/object_format.h"

#include "base/os/file.h"
#include "base/os/pe_file.h"
#include "finalize/symbolize/elf_symbolizer.h"
#include "finalize/symbolize/pe_symbolizer.h"

static size_t read_segment_code(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    struct stat status;
    SCOPED(descriptor) int fd = file->has_code ? file_open_regular(file->path, &status) : -1;
    for (size_t i = 0; fd >= 0 && i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        uint64_t distance = address - segment->address;
        if (segment->is_executable && distance < segment->file_size)
            return file_read_at(fd, bytes, MIN(size, segment->file_size - distance), segment->offset + distance);
    }
    return 0;
}

static const struct object_format elf_format = {
    .translate_offset = translate_code_offset,
    .symbolize = elf_symbolize_addresses,
    .open_code = elf_open_code,
    .read_code = read_segment_code,
};

static const struct object_format pe_format = {
    .translate_offset = pe_offset_to_address,
    .symbolize = pe_symbolize_addresses,
    .open_code = pe_open_code,
    .read_code = read_segment_code,
};

static const struct object_format *const formats[BINARY_FORMAT_COUNT] = {[BINARY_ELF] = &elf_format,
                                                                         [BINARY_PE] = &pe_format};

const struct object_format *get_object_format(const struct module *module)
{
    return formats[module_traits[module->kind].binary_format];
}
