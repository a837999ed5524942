#include "finalize/locate/debug_file_locator.h"

#include "base/os/pe_file.h"
#include "finalize/locate/search.h"

static const struct binary_search {
    file_prober *probe; // Runs outside the workers, so it reads only headers and maps nothing.
    void (*search)(struct search *search);
} binary_searches[BINARY_FORMAT_COUNT] = {[BINARY_ELF] = {elf_file_probe, search_elf_files},
                                          [BINARY_PE] = {pe_file_probe, search_pe_files}};

struct debug_file_locator *debug_file_locator_create(const struct search_options *options)
{
    struct debug_file_locator *locator = NEW(struct debug_file_locator);
    locator->options = options;
    locator->search_dirs = (struct search_index){.strings = &locator->strings, .temp_dir = options->temp_dir};
    locator->bundles = locator->search_dirs;
    return locator;
}

void locator_build_index(struct debug_file_locator *locator)
{
    search_index_find_by_name(locator_get_directory_index(locator), "");
}

static void register_module(struct debug_file_locator *locator, const struct module *module)
{
    struct string_pool *strings = &locator->strings;
    const char *id = string_pool_add(strings, module->build_id);
    if (module->kind == MODULE_ANONYMOUS)
        ID_INTERN(&locator->pids, &module->pid);
    if (module->kind == MODULE_KERNEL && *id) {
        struct kernel_entry *kernel =
            ID_ROW(&locator->kernels, &(struct kernel_entry){string_pool_add(strings, module->host),
                                                             string_pool_add(strings, module->kernel_release), id});
        kernel->build_id = kernel->build_id == id ? id : "";
    }
    if (module->kind == MODULE_FILE && *id) {
        struct build_entry *build = ID_ROW(&locator->builds, &(struct build_entry){id, NO_ID});
        uint32_t old_count = locator->copies.count;
        if (ID_INTERN(&locator->copies, &(struct recorded_copy){id, string_pool_add(strings, module->path),
                                                                build->last_copy}) == old_count)
            build->last_copy = old_count;
    }
}

void locator_register_profile(struct debug_file_locator *locator, const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->modules.count; id++)
        register_module(locator, &profile->modules.rows[id]);
    for (uint32_t id = 0; id < profile->processes.count; id++)
        ID_INTERN(&locator->pids, &profile->processes.rows[id].pid);
}

// A directory or a bundle that could not be read completely may have contained the file.
static void report_unreadable_path(struct search *search, const struct search_index *index)
{
    if (index->unread_path)
        search_reject_file(search, index->unread_path, KIND_NAME(BINARY_UNREADABLE), index->unread_reason);
}

const struct module_files *locator_find_files(struct debug_file_locator *locator, const struct module *module)
{
    struct located_module *located_module =
        ID_ROW(&locator->located_modules,
               &(struct located_module){string_pool_add(&locator->strings, module->identity), nullptr});
    if (located_module->files)
        return located_module->files;
    struct module_files *files = located_module->files = arena_allocate(&locator->strings.arena, sizeof *files);
    struct module target_module = *module;
    target_module.path = locator_strip_deleted_suffix(locator, module->path);
    target_module.name = locator_strip_deleted_suffix(locator, module->name);
    struct search search = {.locator = locator,
                            .module = &target_module,
                            .was_deleted = target_module.path != module->path,
                            .files = files,
                            .rejection = &files->rejection};
    const struct binary_search *format = &binary_searches[module_traits[module->kind].binary_format];
    if (format->search) {
        search.probe = format->probe;
        format->search(&search);
    } else if (module->kind == MODULE_ANONYMOUS || module->kind == MODULE_JIT_DUMP) {
        search_jit_maps(&search);
    } else {
        files->tried_paths = "";
        return files;
    }
    if (module_is_kernel_code(module)) {
        search.rejection = &files->rejection;
        search_kallsyms(&search);
    }
    if (!files->debug || !files->debug->has_debug_info) {
        search.rejection = module_files_get_primary(files) ? &files->debug_rejection : &files->rejection;
        report_unreadable_path(&search, &locator->search_dirs);
        report_unreadable_path(&search, &locator->bundles);
    }
    files->tried_paths = string_pool_add(&locator->strings, search.tried_paths.bytes);
    strbuf_release(&search.tried_paths);
    return files;
}

const struct module_files *locator_get_cached_files(struct debug_file_locator *locator, const struct module *module)
{
    uint32_t id = ID_FIND(&locator->located_modules,
                          &(struct located_module){string_pool_add(&locator->strings, module->identity), nullptr});
    return id == NO_ID ? nullptr : locator->located_modules.rows[id].files;
}

void debug_file_locator_destroy(struct debug_file_locator *locator)
{
    if (!locator)
        return;
    search_index_release(&locator->search_dirs);
    search_index_release(&locator->bundles);
    id_table_release(&locator->probed_files.table);
    id_table_release(&locator->located_modules.table);
    id_table_release(&locator->copies.table);
    id_table_release(&locator->builds.table);
    id_table_release(&locator->kernels.table);
    id_table_release(&locator->pids.table);
    string_pool_release(&locator->strings);
    free(locator);
}
