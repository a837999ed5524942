#include "finalize/import/result/archive.h"

#include "base/os/atomic_file.h"
#include "base/os/file.h"
#include "base/os/path.h"
#include "schema/model/merge.h"

#include <unistd.h>

[[nodiscard]] static struct error *archive_file(const char *source_path, const char *directory, const char *name,
                                                struct file_access access)
{
    SCOPED(memory) char *path = path_join(directory, name);
    struct stat status;
    if (file_is_same(source_path, path) && stat(path, &status) == 0 &&
        !(status.st_mode & 0066 & ~file_access_get_mode_for_path(access, path)))
        return nullptr;
    SCOPED(descriptor) int fd = file_open_regular(source_path, &status);
    if (fd < 0)
        return error_new_errno("cannot archive %s", source_path);
    TRY(directory_create(directory));
    remove_stale_temp_files(directory);
    return file_replace(path, fd, source_path, access);
}

struct error *archive_raw_file(const struct archive_target *archive, const char *fingerprint, const char *path,
                               const char *name)
{
    SCOPED(memory) char *root = archive_get_entry_directory(archive->directory, fingerprint);
    SCOPED(memory) char *target = path_join(root, name);
    SCOPED(memory) char *directory = path_get_directory(target);
    return archive_file(path, directory, path_get_basename(target), archive->access);
}

struct copied_symbol_map {
    const char *source_path;
    const char *copy_path;
};

typedef ID_TABLE(struct copied_symbol_map, copy_path) copied_symbol_maps;

// All kernel modules share one large kallsyms file, so later copies are hard links if the file system supports them.
[[nodiscard]] static struct error *copy_symbol_map(const char *source_path, const char *directory, const char *name,
                                                   copied_symbol_maps *copied_maps, struct string_pool *strings,
                                                   struct file_access access)
{
    const char *path = string_pool_format(strings, "%s/%s", directory, name);
    const struct copied_symbol_map *first_copy =
        ID_ROW(copied_maps, &(struct copied_symbol_map){string_pool_add(strings, source_path), path});
    TRY(directory_create(directory));
    return first_copy->copy_path != path && link(first_copy->copy_path, path) == 0
               ? nullptr
               : archive_file(source_path, directory, name, access);
}

// Excludes guessed symbol maps and unverified ones of the running kernel, since an archived file is trusted later.
static bool is_archivable(const struct symbol_map *symbol_map, const struct module *module)
{
    if (symbol_map->is_guessed)
        return false;
    bool is_unresolved = !*module->symbols.problem && !module->symbols.verification;
    return !symbol_map->is_live || symbol_map->verification == VERIFIED_BY_BUILD_ID || is_unresolved ||
           string_equals(module->symbols.binary_file, symbol_map->display_path);
}

[[nodiscard]] static struct error *copy_symbol_maps(const struct module *module, const struct module_files *files,
                                                    const char *directory, copied_symbol_maps *copied_maps,
                                                    struct string_pool *strings, struct file_access access)
{
    size_t map_index = 0;
    for (const struct symbol_map *symbol_map = files->symbol_maps;
         symbol_map < files->symbol_maps + files->symbol_map_count; symbol_map++) {
        if (!is_archivable(symbol_map, module))
            continue;
        SCOPED(memory) char *name = archive_format_symbol_map_name(map_index++);
        TRY(copy_symbol_map(symbol_map->path, directory, name, copied_maps, strings, access));
    }
    return nullptr;
}

static char *make_archived_name(const struct split_file *file)
{
    if (file->unit_id == PDB_UNIT_ID)
        return string_copy(ARCHIVED_PDB);
    return file->unit_id == DWP_UNIT_ID ? string_copy(ARCHIVED_PACKAGE) : archive_format_dwo_name(file->unit_id);
}

struct error *archive_modules(const struct archive_target *archive, const struct profile *profile,
                              struct symbolizer *symbolizer)
{
    SCOPED(id_table) copied_symbol_maps copied_maps = {};
    TRY(directory_create(archive->directory));
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        const struct module *module = &profile->modules.rows[id];
        const struct module_files *files = locator_find_files(symbolizer->locator, module);
        SCOPED(memory) char *directory = archive_get_entry_directory(archive->directory, module->identity);
        if (files->binary)
            TRY(archive_file(files->binary->path, directory, ARCHIVED_BINARY, archive->access));
        if (files->debug && files->debug != files->binary)
            TRY(archive_file(files->debug->path, directory, ARCHIVED_DEBUG, archive->access));
        if (files->alternate)
            TRY(archive_file(files->alternate->path, directory, ARCHIVED_ALTERNATE, archive->access));
        TRY(copy_symbol_maps(module, files, directory, &copied_maps, &symbolizer->strings, archive->access));
    }
    ARRAY_EACH(split_entry, &symbolizer->split_files) {
        SCOPED(memory) char *directory = archive_get_entry_directory(archive->directory, split_entry->identity);
        SCOPED(memory) char *name = make_archived_name(&split_entry->file);
        if (file_exists(directory))
            TRY(archive_file(split_entry->file.path, directory, name, archive->access));
    }
    return nullptr;
}

void archive_locate_files(const struct profile *profile, struct symbolizer *symbolizer)
{
    SCOPED_VALUE(profile) struct profile scratch_profile = {};
    SCOPED_VALUE(merge_map) struct merge_map map = {};
    profile_merge_code(&scratch_profile, profile, &map);
    symbolizer_run(symbolizer, &scratch_profile);
}
