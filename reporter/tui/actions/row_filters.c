#include "reporter/tui/actions/row_filters.h"

// The caller frees it.
static char *format_literal_pattern(const char *key, const char *name)
{
    SCOPED_STRBUF(pattern);
    strbuf_append(&pattern, key);
    for (; *name; name++) {
        if (strchr("*?\\", *name))
            strbuf_append_char(&pattern, '\\');
        strbuf_append_char(&pattern, *name);
    }
    return strbuf_detach(&pattern);
}

static void add_literal_pattern(struct navigation_target *target, string_list *patterns, const char *key,
                                const char *name)
{
    SCOPED(memory) char *pattern = format_literal_pattern(key, name);
    ARRAY_EACH(existing_pattern, patterns)
        if (string_equals(*existing_pattern, pattern))
            return;
    navigation_target_append_value(target, patterns, pattern);
}

static bool has_name_or_alias(const struct function *function, const char *name)
{
    size_t length = strlen(name);
    for (const char *alias = function->aliases, *end; (end = strchr(alias, '\n')); alias = end + 1)
        if ((size_t)(end - alias) == length && memcmp(alias, name, length) == 0)
            return true;
    return string_equals(function->name, name) || string_equals(function->full_name, name);
}

// Whether a function other than the sample's has `name`, optionally only in modules with the same name as its module.
static bool is_ambiguous_name(const struct profile_set *profile_set, const struct sample_ref *sample_ref,
                              const char *name, bool requires_same_module)
{
    uint64_t key = grouping_get_key(&groupings[BY_FUNCTION], sample_ref);
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct loaded_profile *loaded_profile = profile_set->profiles[side];
        for (uint32_t id = 0; id < loaded_profile->profile.functions.count; id++) {
            const struct function *other_function = &loaded_profile->profile.functions.rows[id];
            if (loaded_profile->function_keys[id] == key || !has_name_or_alias(other_function, name))
                continue;
            if (!requires_same_module ||
                string_equals(loaded_profile->profile.modules.rows[other_function->module].name,
                              sample_ref_get_module(sample_ref)->name))
                return true;
        }
    }
    return false;
}

void add_source_function_pattern(struct navigation_target *target, const struct profile_set *profile_set,
                                 const struct sample_ref *sample_ref)
{
    const struct function *function = sample_ref_get_function(sample_ref);
    const char *name =
        is_ambiguous_name(profile_set, sample_ref, function->name, false) ? function->full_name : function->name;
    struct cell file = get_function_file_cell(sample_ref);
    add_literal_pattern(target, &target->options.table.source_objects, "function=", name);
    if (is_ambiguous_name(profile_set, sample_ref, name, false)) {
        SCOPED(memory) char *module = format_group_filter(&groupings[BY_MODULE], sample_ref);
        navigation_target_append_value(target, &target->options.table.source_objects, module);
    }
    if (is_ambiguous_name(profile_set, sample_ref, name, true) && file.kind == CELL_TEXT)
        add_literal_pattern(target, &target->options.table.source_objects, "source-file=", file.text);
}

void add_source_file_pattern(struct navigation_target *target, const struct sample_ref *sample_ref)
{
    SCOPED(memory) char *file = format_group_filter(&groupings[BY_SOURCE_FILE], sample_ref);
    navigation_target_append_value(target, &target->options.table.source_objects, file);
}

// -hide and -root match the names as recorded, which may differ between the two sides of a comparison.
void add_function_patterns(struct navigation_target *target, string_list *patterns, const char *key,
                           const struct profile_set *profile_set, const struct sample_ref *sample_ref)
{
    uint64_t function_key = grouping_get_key(&groupings[BY_FUNCTION], sample_ref);
    bool needs_full_name = is_ambiguous_name(profile_set, sample_ref, sample_ref_get_function(sample_ref)->name, false);
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct loaded_profile *loaded_profile = profile_set->profiles[side],
                                    *recorded_profile = loaded_profile->unmatched_profile
                                                            ? loaded_profile->unmatched_profile
                                                            : loaded_profile;
        for (uint32_t id = 0; id < loaded_profile->profile.functions.count; id++) {
            const struct function *function = &recorded_profile->profile.functions.rows[id];
            if (loaded_profile->function_keys[id] == function_key)
                add_literal_pattern(target, patterns, key, needs_full_name ? function->full_name : function->name);
        }
    }
}

// A comparison uses base names, because paths differ between two builds.
static bool is_path_required(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    if (sample_ref->loaded_profile->unmatched_profile)
        return false;
    for (uint32_t id = 0; grouping == &groupings[BY_MODULE] && id < profile->modules.count; id++) {
        const struct module *other_module = &profile->modules.rows[id], *row_module = sample_ref_get_module(sample_ref);
        if (string_equals(other_module->name, row_module->name) && !string_equals(other_module->path, row_module->path))
            return true;
    }
    return grouping == &groupings[BY_SOURCE_FILE];
}

char *format_group_filter(const struct grouping *grouping, const struct sample_ref *sample_ref)
{
    SCOPED(memory) char *key = string_format("%s=", grouping->name);
    SCOPED_STRBUF(name);
    struct cell cell = is_path_required(grouping, sample_ref) ? grouping->get_alternate_cell(sample_ref) : UNKNOWN_CELL;
    if (cell.kind == CELL_UNKNOWN)
        cell = grouping_get_cell(grouping, sample_ref);
    cell_append_text(&name, &cell, NUMBERS_MACHINE_READABLE);
    return format_literal_pattern(key, strbuf_get_string(&name));
}

static bool is_include_filter(const struct grouping_registry *registry, const char *filter,
                              const struct grouping *grouping)
{
    SCOPED(array) conditions parsed_conditions = {};
    SCOPED(error) struct error *err = filter_parse_conditions(registry, &(string_list){&filter, 1}, &parsed_conditions);
    return !err && string_equals(parsed_conditions.items->grouping->name, grouping->name) &&
           !parsed_conditions.items->is_negated && !parsed_conditions.items->is_on_any_frame;
}

void remove_filters(struct navigation_target *target, const struct grouping_registry *registry,
                    const struct grouping *grouping, struct strbuf *removed_filters)
{
    string_list old_filters = target->options.query.filters;
    target->options.query.filters = (string_list){};
    ARRAY_EACH(filter, &old_filters) {
        if (!is_include_filter(registry, *filter, grouping))
            navigation_target_append_value(target, &target->options.query.filters, *filter);
        else if (removed_filters)
            strbuf_appendf(removed_filters, "%s\n", *filter);
    }
}

void add_selected_row_filters(struct navigation_target *target, const struct browser_query *query,
                              const struct selected_row *selected_row, bool uses_code_keys)
{
    struct grouping_list grouping_subset = grouping_list_filter(&selected_row->grouping, uses_code_keys);
    for (size_t i = 0; i < grouping_subset.count; i++) {
        SCOPED(memory) char *filter = format_group_filter(grouping_subset.items[i], &selected_row->sample_ref);
        remove_filters(target, query->context.registry, grouping_subset.items[i], nullptr);
        navigation_target_append_value(target, &target->options.query.filters, filter);
    }
}
