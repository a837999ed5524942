// The files that were located for one module, and the reasons why others were rejected.
#pragma once

#include "base/array.h"
#include "base/os/elf_file.h"
#include "schema/model/profile.h"

struct verification_result {
    enum verification verification; // VERIFIED_NONE rejects the file.
    const char *rejection_kind;
    const char *warning; // Evidence against a file that is still used, or nullptr.
};

// A kallsyms file, a perf map or a jitdump.
struct symbol_map {
    const char *path, *display_path;
    enum verification verification;
    bool is_live;    // It is /proc/kallsyms.
    bool is_guessed; // It is named for another pid, and was chosen by its addresses.
};

constexpr int SYMBOL_MAP_LIMIT = 8;

// Why the best candidate was rejected: its path and then the reason. nullptr if none was rejected.
struct rejection_reason {
    const char *kind, *text;
};

struct module_files {
    // Any may be nullptr. `debug` may be the binary itself; `alternate` is dwz's shared file.
    const struct elf_file *binary, *debug, *alternate;
    struct verification_result verification_result; // Of those files.
    // For a PE image, the files that have its PDB's name, likeliest first. None is checked yet.
    const char **pdbs;
    size_t pdb_count;
    // Each names what the ELF files and the lists before it leave unnamed.
    struct symbol_map symbol_maps[SYMBOL_MAP_LIMIT];
    size_t symbol_map_count;
    bool has_priority_map; // It comes even before the ELF files.
    struct rejection_reason rejection, debug_rejection, alternate_rejection;
    const char *tried_paths;
};

// The file whose segments and build id stand for the module, or nullptr.
static inline const struct elf_file *module_files_get_primary(const struct module_files *files)
{
    return files->binary ? files->binary : files->debug;
}

// Why a file that exists could not be opened, from errno. nullptr if errno says that there is no such file.
const char *describe_open_failure(int error_number, struct string_pool *strings);
