// The search for symbol maps: the kernel's, and those of just-in-time compilers.
#include "finalize/locate/search.h"

#include "base/os/file.h"
#include "base/os/path.h"
#include "finalize/locate/running_system.h"
#include "finalize/object/jit.h"

#include <inttypes.h>

// Returns the added map, or nullptr.
static struct symbol_map *add_symbol_map(struct search *search, const char *path, const char *display_path,
                                         enum verification verification)
{
    struct module_files *files = search->files;
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    if (fd < 0)
        search_reject_unreadable(search, display_path);
    if (fd < 0 || files->symbol_map_count == SYMBOL_MAP_LIMIT)
        return nullptr;
    files->symbol_maps[files->symbol_map_count] =
        (struct symbol_map){.path = path, .display_path = display_path, .verification = verification};
    return &files->symbol_maps[files->symbol_map_count++];
}

static bool add_archived_maps(struct search *search, enum verification verification)
{
    size_t old_count = search->files->symbol_map_count;
    ARRAY_EACH(archive, &search->locator->options->archives) {
        for (size_t position = 0; position < SYMBOL_MAP_LIMIT; position++) {
            SCOPED(memory) char *name = archive_format_symbol_map_name(position);
            const char *path = search_get_archive_path(search, *archive, name);
            if (!add_symbol_map(search, path, path, verification))
                break;
        }
        if (search->files->symbol_map_count > old_count)
            return true;
    }
    return false;
}

static bool add_indexed_kallsyms(struct search *search, struct search_index *index, const char *kernel_id,
                                 enum verification verification)
{
    indexed_files candidates = search_index_find_by_build_id(index, kernel_id);
    ARRAY_EACH(file, &candidates)
        if (string_equals(path_get_basename(file->display_path), "kallsyms") &&
            add_symbol_map(search, file->path, file->display_path, verification))
            return true;
    return false;
}

// A kernel's list has its modules too.
static const char *get_kernel_build_id(struct debug_file_locator *locator, const struct module *module)
{
    if (module->kind == MODULE_KERNEL)
        return module->build_id;
    struct kernel_entry key = {string_pool_add(&locator->strings, module->host),
                               string_pool_add(&locator->strings, module->kernel_release), nullptr};
    uint32_t kernel = ID_FIND(&locator->kernels, &key);
    return kernel == NO_ID ? "" : locator->kernels.rows[kernel].build_id;
}

static void add_kallsyms_by_build_id(struct search *search)
{
    struct debug_file_locator *locator = search->locator;
    const char *id = get_kernel_build_id(locator, search->module), *cache = locator_get_cache_directory(locator, id);
    const char *cached_path = string_pool_format(&locator->strings, "%s/kallsyms", cache ? cache : "");
    enum verification verification = search->module->kind == MODULE_KERNEL ? VERIFIED_BY_BUILD_ID : VERIFIED_BY_SHAPE;
    add_indexed_kallsyms(search, locator_get_directory_index(locator), id, verification);
    if (cache)
        add_symbol_map(search, cached_path, cached_path, verification);
    add_indexed_kallsyms(search, locator_get_bundle_index(locator), id, verification);
}

void search_kallsyms(struct search *search)
{
    struct debug_file_locator *locator = search->locator;
    const struct module *module = search->module;
    const char *user_path = locator->options->kallsyms;
    // A module's file has the addresses of its first section only, and may have been chosen by name alone.
    if (user_path && add_symbol_map(search, user_path, user_path, VERIFIED_BY_SHAPE))
        search->files->has_priority_map = module->kind == MODULE_KERNEL_MODULE;
    if (add_archived_maps(search, MAX(module->symbols.verification, VERIFIED_BY_SHAPE)))
        return;
    // The cached list may be from a boot that had another build of a module, so the running one comes first there.
    if (module->kind == MODULE_KERNEL)
        add_kallsyms_by_build_id(search);
    enum verification verification = verify_running_kernel(module, &locator->strings);
    struct symbol_map *live_map =
        verification ? add_symbol_map(search, "/proc/kallsyms", "/proc/kallsyms", verification) : nullptr;
    if (live_map)
        live_map->is_live = true;
    else if (!search->files->symbol_map_count && !search->files->debug)
        search_record_attempt(search, "/proc/kallsyms (not shown to be the recording's kernel)");
    if (module->kind == MODULE_KERNEL_MODULE)
        add_kallsyms_by_build_id(search);
}

// A later process with the same id writes to the same name.
static bool is_from_a_later_process(const struct module *module, const char *path)
{
    struct stat status;
    SCOPED(descriptor) int fd = file_open_regular(path, &status);
    return fd >= 0 && module->recorded_until_ns &&
           (uint64_t)file_get_birth_time_ns(fd) > module->recorded_until_ns + NANOSECONDS_PER_SECOND;
}

// Links can lead to one file by several paths.
static bool are_several_files(indexed_files files)
{
    ARRAY_EACH(file, &files)
        if (file != files.items && !file_is_same(files.items->path, file->path))
            return true;
    return false;
}

static bool add_jit_file(struct search *search, const char *recorded_path)
{
    struct debug_file_locator *locator = search->locator;
    indexed_files copies =
        search_index_find_by_name(locator_get_directory_index(locator), path_get_basename(recorded_path));
    if (are_several_files(copies)) {
        search_reject_file(search, copies.items->path, KIND_NAME(AMBIGUOUS_BINARY),
                           "is one of several files with that name");
        return false;
    }
    if (copies.count)
        return add_symbol_map(search, copies.items->path, copies.items->path, VERIFIED_BY_SHAPE);
    if (locator->options->sysroot) {
        const char *sysroot_path =
            string_pool_format(&locator->strings, "%s/%s", locator->options->sysroot, recorded_path);
        if (add_symbol_map(search, sysroot_path, sysroot_path, VERIFIED_BY_SHAPE))
            return true;
    }
    search_record_attempt(search, "%s", recorded_path);
    if (!file_exists(recorded_path))
        return false;
    if (may_be_current_host(search->module->host) && !is_from_a_later_process(search->module, recorded_path))
        return add_symbol_map(search, recorded_path, recorded_path, VERIFIED_BY_SHAPE);
    search_reject_file(search, recorded_path, KIND_NAME(REBUILT), "was written by another process with the same id");
    return false;
}

static bool add_perf_map(struct search *search, int32_t pid)
{
    return add_jit_file(search, string_pool_format(&search->locator->strings, "/tmp/perf-%" PRId32 ".map", pid));
}

// The map of a pid that no recorded process has, whose code lies where this module's does.
static bool is_orphan_map(struct search *search, const char *path)
{
    SCOPED(memory)
    char *stem = string_format("%.*s", (int)strcspn(path_get_basename(path), "."), path_get_basename(path));
    uint32_t pid;
    return string_ends_with(path, ".map") && path_parse_number_suffix(stem, "perf-", &pid) &&
           ID_FIND(&search->locator->pids, &(int32_t){(int32_t)pid}) == NO_ID &&
           jit_map_is_within_range(path, search->module->text_start, search->module->text_end);
}

// A process in a pid namespace names its map for a pid that the recording does not know it by.
static void add_orphan_map(struct search *search)
{
    struct debug_file_locator *locator = search->locator;
    SCOPED(array) indexed_files orphan_maps = {};
    ARRAY_EACH(file, &locator_get_directory_index(locator)->by_name)
        if (string_starts_with(file->key, "perf-") && is_orphan_map(search, file->path))
            ARRAY_PUSH(&orphan_maps, *file);
    SCOPED(array) string_list names = {};
    const char *directory = locator->options->sysroot
                                ? string_pool_format(&locator->strings, "%s/tmp", locator->options->sysroot)
                                : nullptr;
    if (directory && !orphan_maps.count)
        error_destroy(directory_list(directory, &locator->strings.arena, &names));
    ARRAY_EACH(name, &names) {
        const char *path = string_pool_format(&locator->strings, "%s/%s", directory, *name);
        if (is_orphan_map(search, path))
            ARRAY_PUSH(&orphan_maps, (struct indexed_file){.path = path});
    }
    if (!orphan_maps.count)
        return;
    if (are_several_files(orphan_maps)) {
        search_reject_file(search, orphan_maps.items->path, KIND_NAME(AMBIGUOUS_BINARY),
                           "is one of several maps of other pids that fit");
    } else {
        struct symbol_map *list =
            add_symbol_map(search, orphan_maps.items->path, orphan_maps.items->path, VERIFIED_BY_SHAPE);
        if (list)
            list->is_guessed = true;
    }
}

// Files are named for a pid, so each program that has it writes over those of the one before.
static void reject_maps_of_reused_pid(struct search *search)
{
    if (search->files->symbol_map_count)
        search_reject_file(search, search->files->symbol_maps->display_path, KIND_NAME(JIT_MAP_SHARED),
                           "belongs to a later program that had the same pid");
    search->files->symbol_map_count = 0;
}

void search_jit_maps(struct search *search)
{
    const struct module *module = search->module;
    const char *dump = string_pool_add(&search->locator->strings, module->path);
    bool is_anonymous = module->kind == MODULE_ANONYMOUS, is_inherited = is_anonymous && module->ancestor_pid;
    if (add_archived_maps(search, VERIFIED_BY_SHAPE))
        return;
    if (*dump && !is_inherited)
        add_jit_file(search, dump);
    if (!is_anonymous || !module->pid)
        return;
    add_perf_map(search, module->pid);
    if (module->is_superseded)
        reject_maps_of_reused_pid(search);
    if (is_inherited) {
        if (*dump)
            add_jit_file(search, dump);
        add_perf_map(search, module->ancestor_pid);
    }
    if (!search->files->symbol_map_count && !search->rejection->text)
        add_orphan_map(search);
}
