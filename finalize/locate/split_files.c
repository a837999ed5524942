#include "finalize/locate/split_files.h"

#include "base/os/path.h"
#include "finalize/locate/search.h"

// A package is named for the binary, or for its debug file, and may lie beside either.
static void list_packages(struct search *search, const struct module_files *files, string_list *paths)
{
    struct debug_file_locator *locator = search->locator;
    const char *recorded_path = locator_strip_deleted_suffix(locator, search->module->path),
               *sysroot = locator->options->sysroot;
    const char *stems[] = {files->debug->display_path, module_files_get_primary(files)->display_path, recorded_path};
    SCOPED(memory) char *debug_directory = path_get_directory(files->debug->display_path);
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        const char *path = string_pool_format(&locator->strings, "%s.dwp", stems[i]);
        indexed_files matching_files =
            search_index_find_by_name(locator_get_directory_index(locator), path_get_basename(path));
        ARRAY_EACH(file, &matching_files)
            ARRAY_PUSH(paths, file->path);
        if (sysroot && stems[i] == recorded_path)
            ARRAY_PUSH(paths, string_pool_format(&locator->strings, "%s/%s", sysroot, path));
        ARRAY_PUSH(paths, path);
        ARRAY_PUSH(paths, string_pool_format(&locator->strings, "%s/%s", debug_directory, path_get_basename(path)));
    }
    ARRAY_EACH(archive, &locator->options->archives)
        ARRAY_PUSH(paths, search_get_archive_path(search, *archive, ARCHIVED_PACKAGE));
}

void list_split_file_candidates(struct debug_file_locator *locator, const struct module *module,
                                const struct module_files *files, const char *name, const char *directory,
                                uint64_t unit_id, string_list *paths)
{
    struct search search = {.locator = locator, .module = module};
    struct string_pool *strings = &locator->strings;
    SCOPED(memory) char *archived_name = archive_format_dwo_name(unit_id);
    ARRAY_EACH(archive, &locator->options->archives)
        ARRAY_PUSH(paths, search_get_archive_path(&search, *archive, archived_name));
    indexed_files matching_files =
        search_index_find_by_name(locator_get_directory_index(locator), path_get_basename(name));
    ARRAY_EACH(file, &matching_files)
        ARRAY_PUSH(paths, file->path);
    SCOPED(memory) char *recorded_path = path_join(*name == '/' ? "" : directory, name);
    if (locator->options->sysroot)
        ARRAY_PUSH(paths, string_pool_format(strings, "%s/%s", locator->options->sysroot, recorded_path));
    ARRAY_PUSH(paths, string_pool_add(strings, recorded_path));
    SCOPED(memory) char *debug_directory = path_get_directory(files->debug->path);
    ARRAY_PUSH(paths, string_pool_format(strings, "%s/%s", debug_directory, name));
    ARRAY_PUSH(paths, string_pool_format(strings, "%s/%s", debug_directory, path_get_basename(name)));
    list_packages(&search, files, paths);
}
