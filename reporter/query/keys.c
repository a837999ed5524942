// Row keys of modules, files and functions: hashes of full paths and full names.
#include "reporter/query/loaded_profile.h"

#include "reporter/query/match/jit_match.h"
#include "schema/model/jit_identity.h"

uint64_t hash_string(const char *text)
{
    return hash128_compute(text, strlen(text)).low;
}

uint64_t hash_combine(uint64_t a, uint64_t b)
{
    return hash128_compute((uint64_t[]){a, b}, 2 * sizeof a).low;
}

const char *module_get_display_path(const struct module *module)
{
    return module_traits[module->kind].has_display_path && !module_is_injected_jit(module) ? module->path : "";
}

// The properties shared by all functions that have one key.
struct function_group {
    uint64_t key;
    uint64_t min_start_address;
    const char *aliases; // A result of format 1 has none.
};

static void set_function_keys(struct loaded_profile *loaded_profile)
{
    struct profile *profile = &loaded_profile->profile;
    SCOPED(id_table) ID_TABLE(struct function_group, min_start_address) function_groups = {};
    loaded_profile->function_keys = NEW_ARRAY(uint64_t, profile->functions.count);
    loaded_profile->name_keys = NEW_ARRAY(uint64_t, profile->functions.count);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.rows[id];
        uint64_t name_key = hash_combine(hash_string(function->name), hash_string(function->full_name));
        loaded_profile->name_keys[id] =
            hash_combine(name_key, hash_combine(function->file == NO_ID ? 0 : loaded_profile->file_keys[function->file],
                                                function->discriminator));
    }
    loaded_profile_match_jit_functions(loaded_profile);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.rows[id];
        loaded_profile->function_keys[id] =
            hash_combine(loaded_profile->name_keys[id], loaded_profile->module_keys[function->module]);
        struct function_group *group =
            ID_ROW(&function_groups, &(struct function_group){loaded_profile->function_keys[id], UINT64_MAX, ""});
        group->min_start_address = MIN(group->min_start_address, function->start_address);
        if (strlen(function->aliases) > strlen(group->aliases))
            group->aliases = function->aliases;
    }
    for (uint32_t id = 0; function_groups.count < profile->functions.count && id < profile->functions.count; id++) {
        const struct function_group *group =
            ID_ROW(&function_groups, &(struct function_group){.key = loaded_profile->function_keys[id]});
        profile->functions.rows[id].start_address = group->min_start_address;
        profile->functions.rows[id].aliases = group->aliases;
    }
}

void loaded_profile_compute_keys(struct loaded_profile *loaded_profile)
{
    const struct profile *profile = &loaded_profile->profile;
    loaded_profile->module_keys = NEW_ARRAY(uint64_t, profile->modules.count);
    loaded_profile->file_keys = NEW_ARRAY(uint64_t, profile->files.count);
    for (uint32_t id = 0; id < profile->modules.count; id++)
        loaded_profile->module_keys[id] =
            hash_combine(hash_string(profile->modules.rows[id].name),
                         hash_string(module_get_display_path(&profile->modules.rows[id])));
    for (uint32_t id = 0; id < profile->files.count; id++)
        loaded_profile->file_keys[id] = hash_string(profile->files.rows[id].path);
    set_function_keys(loaded_profile);
}
