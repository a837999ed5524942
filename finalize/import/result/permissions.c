#include "finalize/import/result/permissions.h"

#include "base/os/directory_walk.h"

struct input_walk {
    struct file_access *access;
    const struct raw_input *input;
};

static bool restrict_to_member(void *context, const char *path)
{
    struct input_walk *walk = context;
    struct file_access restricted_access = *walk->access;
    file_access_restrict(&restricted_access, path);
    // The membership test is slow, so it runs only for a file that changes the access level.
    if (restricted_access.level != walk->access->level && input_reads_file(walk->input, path))
        *walk->access = restricted_access;
    return walk->access->level != ACCESS_OWNER;
}

void restrict_access_to_input(struct file_access *access, const struct raw_input *input)
{
    // The mode of a pipe is 0600, as is that of the file that perf would have written.
    file_access_restrict(access, string_equals(input->name, "-") ? "/proc/self/fd/0" : input->name);
    if (input->kind == INPUT_STREAM)
        return;
    ARRAY_EACH(path, &input->files)
        file_access_restrict(access, *path);
    if (input_is_directory(input)) {
        directory_walk(&input->files, restrict_to_member, &(struct input_walk){access, input});
        return;
    }
    SCOPED(array) archived_file_list files = {};
    SCOPED_VALUE(arena) struct arena arena = {};
    error_destroy(input_list_archived_files(input, &arena, &files));
    ARRAY_EACH(file, &files)
        file_access_restrict(access, file->path);
}

// A member of a bundle is read from a private scratch file, and its `display_path` starts with the bundle's path.
static void restrict_to_symbol_file(struct file_access *access, const char *display_path,
                                    const struct input_set *input_set)
{
    if (file_access_restrict(access, display_path))
        return;
    ARRAY_EACH(bundle, &input_set->search_options.bundles)
        if (string_starts_with(display_path, *bundle))
            file_access_restrict(access, *bundle);
}

static void restrict_to_module_files(struct file_access *access, const struct module_files *files,
                                     const struct input_set *input_set)
{
    const struct elf_file *objects[] = {files->binary, files->debug, files->alternate};
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        if (objects[i])
            restrict_to_symbol_file(access, objects[i]->display_path, input_set);
    for (size_t i = 0; i < files->symbol_map_count; i++)
        restrict_to_symbol_file(access, files->symbol_maps[i].display_path, input_set);
}

void restrict_access_to_symbol_files(struct file_access *access, const struct profile *profile,
                                     const struct input_set *input_set)
{
    SCOPED_VALUE(string_pool) struct string_pool strings = {};
    SCOPED(id_table) ID_SET(const char *) identities = {};
    struct debug_file_locator *locator = input_set->symbolizer.locator;
    for (uint32_t id = 0; id < profile->modules.count && access->level != ACCESS_OWNER; id++) {
        const struct module *module = &profile->modules.rows[id];
        // A jitdump is read during the import, which a batch runs in another process.
        const struct module_files *files = module->kind == MODULE_JIT_DUMP ? locator_find_files(locator, module)
                                                                           : locator_get_cached_files(locator, module);
        if (files)
            restrict_to_module_files(access, files, input_set);
        ID_INTERN(&identities, &(const char *){string_pool_add(&strings, module->identity)});
    }
    ARRAY_EACH(split, &input_set->symbolizer.split_files)
        if (ID_FIND(&identities, &(const char *){string_pool_add(&strings, split->identity)}) != NO_ID)
            file_access_restrict(access, split->file.path);
}
