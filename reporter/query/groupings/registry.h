// All groupings that a command line may name: the built-in ones in their order, those of attributes, and then
// tracepoint fields.
#pragma once

#include "reporter/query/grouping.h"

struct grouping_registry {
    ARRAY(const struct grouping *) groupings;
    size_t named_field_count;
    struct arena arena;
};

// Returns the grouping name for one of perf's sort keys, or `name` unchanged.
const char *resolve_grouping_alias(const char *name);
struct grouping_registry grouping_registry_create(void);
// Adds the tracepoint fields that `arguments` start with, such as "field:fd" and "field:fd!=1". It does not check
// whether a recording has them.
[[nodiscard]] struct error *grouping_registry_add_named_fields(struct grouping_registry *registry,
                                                               const string_list *arguments);
void grouping_registry_add_recorded_fields(struct grouping_registry *registry,
                                           const struct loaded_profile *loaded_profile);
// Returns nullptr if no grouping has `name`.
const struct grouping *grouping_registry_find(const struct grouping_registry *registry, const char *name);
void grouping_registry_list_names(const struct grouping_registry *registry, string_list *names);
void grouping_registry_release(struct grouping_registry *registry);
