#include "reporter/query/groupings/registry.h"

#include "reporter/query/groupings/hardware.h"
#include "reporter/query/groupings/syscall.h"
#include "reporter/query/groupings/waits.h"

constexpr int NAMED_FIELD_LIMIT = 24;

const char *resolve_grouping_alias(const char *name)
{
    static const char *const aliases[][2] = {
        {"sym", "function"},         {"symbol", "function"},          {"dso", "module"},
        {"comm", "command"},         {"pid", "process-id"},           {"tid", "thread-id"},
        {"srcline", "source-line"},  {"srcfile", "source-file"},      {"socket", "package"},
        {"addr", "address"},         {"symoff", "address"},           {"symbol_daddr", "data-address"},
        {"mem", "memory-level"},     {"dcacheline", "cache-line"},    {"symbol_from", "function"},
        {"dso_from", "module"},      {"srcline_from", "source-line"}, {"symbol_to", "target-function"},
        {"dso_to", "target-module"}, {"srcline_to", "target-line"}};
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (string_equals(name, aliases[i][0]))
            return aliases[i][1];
    return name;
}

static void add_attribute(struct grouping_registry *registry, const char *name)
{
    struct attribute attribute = attribute_from_name(arena_copy_string(&registry->arena, name));
    struct grouping grouping = {attribute.name, attribute.title, .is_per_sample = attribute.is_per_sample,
                                .attribute = attribute.name};
    ARRAY_PUSH(&registry->groupings,
               memcpy(arena_allocate(&registry->arena, sizeof grouping), &grouping, sizeof grouping));
}

struct grouping_registry grouping_registry_create(void)
{
    struct grouping_registry registry = {};
    for (size_t i = 0; i < GROUPING_COUNT; i++)
        ARRAY_PUSH(&registry.groupings, &groupings[i]);
    for (size_t i = 0; i < builtin_attribute_count; i++)
        if (!builtin_attributes[i].is_internal)
            add_attribute(&registry, builtin_attributes[i].attribute.name);
    for (size_t i = 0; i < WAIT_GROUPING_COUNT; i++)
        ARRAY_PUSH(&registry.groupings, &wait_groupings[i]);
    ARRAY_PUSH(&registry.groupings, &syscall_grouping);
    for (size_t i = 0; i < HARDWARE_GROUPING_COUNT; i++)
        ARRAY_PUSH(&registry.groupings, &hardware_groupings[i]);
    return registry;
}

struct error *grouping_registry_add_named_fields(struct grouping_registry *registry, const string_list *arguments)
{
    ARRAY_EACH(argument, arguments) {
        SCOPED(memory) char *name = string_format("%.*s", (int)strcspn(*argument, "!= "), *argument);
        if (!string_starts_with(name, FIELD_PREFIX) || grouping_registry_find(registry, name))
            continue;
        if (++registry->named_field_count > NAMED_FIELD_LIMIT)
            return error_new_usage("at most %d fields can be named at once; %s exceeds that limit", NAMED_FIELD_LIMIT,
                                   name);
        add_attribute(registry, name);
    }
    return nullptr;
}

void grouping_registry_add_recorded_fields(struct grouping_registry *registry,
                                           const struct loaded_profile *loaded_profile)
{
    for (uint32_t id = 0; id < loaded_profile->profile.attributes.count; id++) {
        const char *name = loaded_profile->profile.attributes.rows[id].name;
        if (string_starts_with(name, FIELD_PREFIX) && !grouping_registry_find(registry, name))
            add_attribute(registry, name);
    }
}

const struct grouping *grouping_registry_find(const struct grouping_registry *registry, const char *name)
{
    ARRAY_EACH(grouping, &registry->groupings)
        if (string_equals((*grouping)->name, name))
            return *grouping;
    return nullptr;
}

void grouping_registry_list_names(const struct grouping_registry *registry, string_list *names)
{
    ARRAY_EACH(grouping, &registry->groupings)
        ARRAY_PUSH(names, (*grouping)->name);
}

void grouping_registry_release(struct grouping_registry *registry)
{
    array_cleanup(&registry->groupings);
    arena_release(&registry->arena);
}
