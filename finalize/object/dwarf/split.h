// Split DWARF: a unit's DIEs in a .dwo file, an object file or a .dwp package. Every source other than an uncompressed
// .dwo file is converted to one, since libdw may not support it.
#pragma once

#include "finalize/object/dwarf/die.h"
#include "finalize/object/elf/synthetic_elf.h"
#include "finalize/object/module_files.h"
#include "finalize/object/symbolization.h"

struct split_source {
    const char *path;
    Elf *elf;
    int error_number; // An errno, if it could not be opened.
    bool is_plain_dwo, is_listed;
    uint64_t strings_offset; // In the synthetic ELF file. All units of a package share the string section.
};

// Lists the candidate paths for the .dwo file `name` of a unit, and for the .dwp package, most likely first.
struct split_file_locator {
    void (*list_paths)(const void *context, const char *name, const char *directory, uint64_t unit_id,
                       string_list *paths);
    const void *context;
};

// Zero-initialize it and set the first two members.
struct split_reader {
    struct split_file_locator locator;
    struct symbolization *symbolization;
    ID_TABLE(struct split_source, elf) sources;
    struct synthetic_elf synthetic_elf;
};

// Sets `root` to the split unit of `skeleton`. On failure, stores the error in the symbolization and returns false.
bool split_unit_open(struct split_reader *reader, Dwarf_Die *skeleton, Dwarf_Die *root);
void split_reader_release(struct split_reader *reader);
