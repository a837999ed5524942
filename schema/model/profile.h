// Adding to a profile, whose rows are described in row_types.h.
#pragma once

#include "schema/model/row_types.h"

extern const struct module_traits module_traits[MODULE_KIND_COUNT];

static inline bool module_is_kernel_code(const struct module *module)
{
    return module_traits[module->kind].is_kernel_code;
}

void profile_release(struct profile *profile);

// These copy the row's strings into the profile, and take nullptr for the empty string.
uint32_t profile_add_input(struct profile *profile, struct input input);
uint32_t profile_add_attribute(struct profile *profile, struct attribute attribute);
uint32_t profile_add_label(struct profile *profile, struct label label);
uint32_t profile_add_module(struct profile *profile, struct module module);
uint32_t profile_add_file(struct profile *profile, const char *path, const char *md5);
uint32_t profile_add_function(struct profile *profile, struct function function);
void profile_add_aliases(struct profile *profile, uint32_t function, const char *aliases);
void profile_set_symbol_origin(struct profile *profile, uint32_t module, struct symbol_origin source);
void profile_add_diagnostic(struct profile *profile, struct diagnostic diagnostic);
void profile_add_diagnostics(struct profile *profile, uint32_t input, const struct diagnostics *list);

uint32_t profile_add_location(struct profile *profile, uint32_t module, uint64_t offset, bool is_return);
uint32_t profile_add_total(struct profile *profile, struct total total);

static inline const struct location *profile_get_leaf(const struct profile *profile, const struct total *total)
{
    return &profile->locations.rows[profile->stacks.rows[total->stack].location];
}

static inline uint32_t profile_get_total_input(const struct profile *profile, const struct total *total)
{
    return profile->events.rows[profile->contexts.rows[total->context].event].input;
}

static inline enum event_role profile_get_total_role(const struct profile *profile, const struct total *total)
{
    return profile->events.rows[profile->contexts.rows[total->context].event].role;
}

// "" for NO_ID.
static inline const char *profile_get_file_path(const struct profile *profile, uint32_t file)
{
    return file == NO_ID ? "" : profile->files.rows[file].path;
}
