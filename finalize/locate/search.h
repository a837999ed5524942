// Internals of the debug file locator: its state, and the search for one module.
#pragma once

#include "finalize/locate/debug_file_locator.h"
#include "finalize/locate/search_index.h"
#include "schema/store/archive_names.h"

// nullptr with errno set, to ENOEXEC if the file is of another format. The result lives in `strings`.
typedef struct elf_file *file_prober(const char *path, struct string_pool *strings);

struct probed_file {
    const char *path;
    file_prober *probe;
    struct elf_file *file;
    int error_number; // An errno.
};

struct located_module {
    const char *identity;
    struct module_files *files;
};

struct recorded_copy {
    const char *build_id, *path;
    uint32_t previous; // The next copy of the same build, or NO_ID.
};

struct build_entry {
    const char *build_id;
    uint32_t last_copy;
};

struct kernel_entry {
    const char *host, *release;
    const char *build_id; // Empty where several kernels fit.
};

struct debug_file_locator {
    const struct search_options *options;
    struct string_pool strings;
    struct search_index search_dirs, bundles;
    const char *vdso_copy;
    bool is_indexed, has_read_bundles;
    ID_TABLE(struct probed_file, file) probed_files;
    ID_TABLE(struct located_module, files) located_modules;
    ID_TABLE(struct recorded_copy, previous) copies;
    ID_TABLE(struct build_entry, last_copy) builds;
    ID_TABLE(struct kernel_entry, build_id) kernels;
    ID_SET(int32_t) pids;
};

struct search {
    struct debug_file_locator *locator;
    const struct module *module;
    file_prober *probe; // That of the module's format.
    bool was_deleted;   // While it ran. The module's path lacks the " (deleted)" suffix.
    struct module_files *files;
    struct rejection_reason *rejection; // That for the kind of file being sought.
    struct strbuf tried_paths;
};

struct search_index *locator_get_directory_index(struct debug_file_locator *locator);
struct search_index *locator_get_bundle_index(struct debug_file_locator *locator);
// Unpacks a compressed file. nullptr with errno set if there is no such file of that format. `display_path` may be
// nullptr.
const struct elf_file *search_probe_file(struct search *search, const char *path, const char *display_path);
const char *locator_strip_deleted_suffix(struct debug_file_locator *locator, const char *path);
// The directory for a build id in perf's cache, or nullptr.
const char *locator_get_cache_directory(struct debug_file_locator *locator, const char *build_id);
const char *search_get_archive_path(struct search *search, const char *archive, const char *name);
PRINTF_LIKE(2) void search_record_attempt(struct search *search, const char *format, ...);
// Records why a file was rejected. Only the first reason is reported to the user.
void search_reject_file(struct search *search, const char *path, const char *kind, const char *reason);

// Rejects a file that could not be opened, unless errno says that it does not exist.
void search_reject_unreadable(struct search *search, const char *path);

void search_elf_files(struct search *search);
void search_pe_files(struct search *search);
void search_kallsyms(struct search *search);
void search_jit_maps(struct search *search);
