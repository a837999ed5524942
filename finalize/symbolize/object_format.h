// The symbolization operations that differ between binary formats.
#pragma once

#include "finalize/symbolize/loops/code_image.h"
#include "finalize/symbolize/symbolize_request.h"

struct object_format {
    // The address in `file` of a location's offset. False if the file has no code there.
    bool (*translate_offset)(const struct module *module, const struct elf_file *file, uint64_t offset,
                             uint64_t *translate_offset);
    // Resolves the lookups. Only for workers.
    void (*symbolize)(const struct symbolize_request *request, struct symbolization *symbolization);
    // Fills in the bytes and the tables of an image that has its file. Only for workers.
    bool (*open_code)(const struct symbolize_request *request, struct symbolization *symbolization,
                      struct code_image *image);
    // Copies up to `size` bytes of the code at an address, and returns their count.
    size_t (*read_code)(const struct elf_file *file, uint64_t translate_offset, void *bytes, size_t size);
};

// nullptr for a module whose code is in no such file.
const struct object_format *get_object_format(const struct module *module);
