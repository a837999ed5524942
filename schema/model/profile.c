#include "schema/model/profile.h"
#include "base/strbuf.h"
#include "schema/model/tables.h"

const struct module_traits module_traits[MODULE_KIND_COUNT] = {
    [MODULE_UNMAPPED] = {.is_system_code = true},
    [MODULE_FILE] = {.binary_format = BINARY_ELF,
                     .has_named_data = true,
                     .has_display_path = true,
                     .is_symbolized_from_files = true,
                     .has_unwinding_rules = true},
    [MODULE_VDSO] = {.binary_format = BINARY_ELF,
                     .is_system_code = true,
                     .is_symbolized_from_files = true,
                     .has_unwinding_rules = true},
    [MODULE_KERNEL] = {.binary_format = BINARY_ELF,
                       .has_named_data = true,
                       .is_kernel_code = true,
                       .is_system_code = true,
                       .is_symbolized_from_files = true},
    [MODULE_KERNEL_MODULE] = {.binary_format = BINARY_ELF,
                              .is_kernel_code = true,
                              .is_system_code = true,
                              .has_display_path = true,
                              .is_symbolized_from_files = true},
    [MODULE_BPF] = {.is_system_code = true, .is_symbolized_from_files = true},
    [MODULE_ANONYMOUS] = {.is_symbolized_from_files = true},
    [MODULE_JIT_DUMP] = {},
    [MODULE_WINDOWS] = {.binary_format = BINARY_PE,
                        .has_display_path = true,
                        .is_symbolized_from_files = true,
                        .has_unwinding_rules = true},
    [MODULE_ELF_LOADED] = {.binary_format = BINARY_ELF,
                           .has_named_data = true,
                           .has_display_path = true,
                           .is_symbolized_from_files = true},
    [MODULE_NAMED] = {.has_display_path = true},
    [MODULE_GUEST] = {.is_symbolized_from_files = true},
    [MODULE_STACK_END] = {.is_system_code = true},
    [MODULE_ELF_IMAGE] = {.binary_format = BINARY_ELF,
                          .has_named_data = true,
                          .has_display_path = true,
                          .is_symbolized_from_files = true,
                          .has_unwinding_rules = true},
};

void profile_release(struct profile *profile)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        id_table_release(profile_get_table(profile, id));
    string_pool_release(&profile->strings);
}

uint32_t profile_add_input(struct profile *profile, struct input input)
{
    profile_intern_row_strings(profile, TABLE_INPUT, &input);
    return ID_APPEND(&profile->inputs, &input);
}

uint32_t profile_add_attribute(struct profile *profile, struct attribute attribute)
{
    profile_intern_row_strings(profile, TABLE_ATTRIBUTE, &attribute);
    return ID_INTERN(&profile->attributes, &attribute);
}

uint32_t profile_add_label(struct profile *profile, struct label label)
{
    profile_intern_row_strings(profile, TABLE_LABEL, &label);
    return ID_INTERN(&profile->labels, &label);
}

// Which of two descriptions of one module to keep must not depend on which came first.
static int compare_descriptions(const struct module *a, const struct module *b)
{
    int order = strcmp(a->path, b->path);
    order = order ? order : strcmp(a->host, b->host);
    return order ? order : COMPARE(a->inode, b->inode);
}

// A time of 0 is not known.
static uint64_t get_earliest_nonzero(uint64_t a, uint64_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

uint32_t profile_add_module(struct profile *profile, struct module module)
{
    profile_intern_row_strings(profile, TABLE_MODULE, &module);
    uint32_t id = ID_INTERN(&profile->modules, &module);
    struct module *existing_row = &profile->modules.rows[id];
    struct module merged_row = compare_descriptions(&module, existing_row) < 0 ? module : *existing_row;
    merged_row.symbols = existing_row->symbols;
    merged_row.checksum = *existing_row->checksum ? existing_row->checksum : module.checksum;
    merged_row.is_superseded = module.is_superseded || existing_row->is_superseded;
    merged_row.text_start = module.text_end && existing_row->text_end
                                ? MIN(module.text_start, existing_row->text_start)
                                : MAX(module.text_start, existing_row->text_start);
    merged_row.text_end = MAX(module.text_end, existing_row->text_end);
    merged_row.recorded_from_ns = get_earliest_nonzero(module.recorded_from_ns, existing_row->recorded_from_ns);
    merged_row.recorded_until_ns = get_earliest_nonzero(module.recorded_until_ns, existing_row->recorded_until_ns);
    *existing_row = merged_row;
    return id;
}

void profile_set_symbol_origin(struct profile *profile, uint32_t module, struct symbol_origin source)
{
    profile->modules.rows[module].symbols = source;
    profile_intern_row_strings(profile, TABLE_MODULE, &profile->modules.rows[module]);
}

uint32_t profile_add_file(struct profile *profile, const char *path, const char *md5)
{
    struct file file = {path, md5};
    profile_intern_row_strings(profile, TABLE_FILE, &file);
    uint32_t id = ID_INTERN(&profile->files, &file);
    if (strcmp(file.md5, profile->files.rows[id].md5) > 0)
        profile->files.rows[id].md5 = file.md5;
    return id;
}

static bool has_line(const char *lines, const char *line, size_t size)
{
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        if ((size_t)(end + 1 - lines) == size && memcmp(lines, line, size) == 0)
            return true;
    return false;
}

void profile_add_aliases(struct profile *profile, uint32_t id, const char *aliases)
{
    struct function *function = &profile->functions.rows[id];
    SCOPED_STRBUF(all_aliases);
    strbuf_append(&all_aliases, function->aliases);
    for (const char *end; (end = strchr(aliases, '\n')); aliases = end + 1)
        if (!has_line(strbuf_get_string(&all_aliases), aliases, (size_t)(end + 1 - aliases)))
            strbuf_append_bytes(&all_aliases, aliases, (size_t)(end + 1 - aliases));
    function->aliases = string_pool_add(&profile->strings, all_aliases.bytes);
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
    const char *aliases = TAKE(function.aliases);
    profile_intern_row_strings(profile, TABLE_FUNCTION, &function);
    uint32_t id = ID_INTERN(&profile->functions, &function);
    if (aliases && *aliases)
        profile_add_aliases(profile, id, aliases);
    struct function *existing_row = &profile->functions.rows[id];
    existing_row->start_address = MIN(existing_row->start_address, function.start_address);
    if (strcmp(function.folded_names, existing_row->folded_names) > 0)
        existing_row->folded_names = function.folded_names;
    existing_row->start_line = MAX(existing_row->start_line, function.start_line);
    return id;
}

void profile_add_diagnostic(struct profile *profile, struct diagnostic diagnostic)
{
    profile_intern_row_strings(profile, TABLE_DIAGNOSTIC, &diagnostic);
    ID_APPEND(&profile->diagnostics, &diagnostic);
}

void profile_add_diagnostics(struct profile *profile, uint32_t input, const struct diagnostics *list)
{
    ARRAY_EACH(entry, &list->entries)
        profile_add_diagnostic(profile, (struct diagnostic){entry->kind->name, entry->subject, entry->detail, input,
                                                            entry->kind->severity, entry->count});
}

uint32_t profile_add_location(struct profile *profile, uint32_t module, uint64_t offset, bool is_return)
{
    struct location location = make_unsymbolized_location(module, offset, is_return);
    return ID_INTERN(&profile->locations, &location);
}

uint32_t profile_add_total(struct profile *profile, struct total total)
{
    uint32_t id =
        ID_INTERN(&profile->totals, &(struct total){total.context, total.stack, total.uncharged_frames, 0, 0});
    struct total *existing_row = &profile->totals.rows[id];
    existing_row->samples = add_saturating(existing_row->samples, total.samples);
    existing_row->count = add_saturating(existing_row->count, total.count);
    return id;
}
