#include "schema/model/merge.h"

#include "base/strbuf.h"
#include "schema/model/frame_copier.h"
#include "schema/model/tables.h"

// A total order, so that the better symbol origin of a module wins whichever is merged first.
static int compare_origins(const struct symbol_origin *a, const struct symbol_origin *b)
{
    int order = COMPARE(a->verification != VERIFIED_NONE, b->verification != VERIFIED_NONE);
    order = order ? order : COMPARE(*a->debug_file != 0, *b->debug_file != 0);
    order = order ? order : COMPARE(!*a->problem, !*b->problem);
    order = order ? order : COMPARE(a->verification, b->verification);
    order = order ? order : strcmp(b->binary_file, a->binary_file);
    order = order ? order : strcmp(a->tried_paths, b->tried_paths);
    return order ? order : strcmp(a->problem, b->problem);
}

void profile_upgrade_symbol_origin(struct profile *profile, uint32_t module, const struct symbol_origin *candidate)
{
    const struct symbol_origin *current_origin = &profile->modules.rows[module].symbols;
    bool is_current_empty = !current_origin->verification && !*current_origin->problem,
         is_candidate_empty = !candidate->verification && !*candidate->problem;
    if (is_current_empty || (!is_candidate_empty && compare_origins(candidate, current_origin) > 0))
        profile_set_symbol_origin(profile, module, *candidate);
}

void profile_merge_code(struct profile *target, const struct profile *source, struct merge_map *map)
{
    SCOPED_VALUE(frame_copier) struct frame_copier copier = frame_copier_create(target, source);
    for (uint32_t id = 0; id < source->modules.count; id++) {
        copier.modules[id] = profile_add_module(target, source->modules.rows[id]);
        profile_upgrade_symbol_origin(target, copier.modules[id], &source->modules.rows[id].symbols);
    }
    map->locations = id_map_create(source->locations.count);
    for (uint32_t id = 0; id < source->locations.count; id++) {
        const struct location *location = &source->locations.rows[id];
        struct location unsymbolized_location = location_strip_symbols(location, copier.modules[location->module]);
        map->locations[id] = ID_INTERN(&target->locations, &unsymbolized_location);
        frame_copier_upgrade_location(&copier, map->locations[id], location);
        // The names are equal, but a function's lowest copy may be one that only this profile sampled.
        if (location->level == target->locations.rows[map->locations[id]].level)
            frame_copier_copy_frame(&copier, location->frame, copier.modules[location->module]);
    }
}

void profile_import_symbols(struct profile *profile, struct profile *symbolized_profile)
{
    SCOPED_VALUE(frame_copier) struct frame_copier copier = frame_copier_create(profile, symbolized_profile);
    SCOPED(memory) uint32_t *modules = id_map_create(profile->modules.count);
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        struct module key = {.identity =
                                 string_pool_add(&symbolized_profile->strings, profile->modules.rows[id].identity)};
        if ((modules[id] = ID_FIND(&symbolized_profile->modules, &key)) != NO_ID)
            profile_upgrade_symbol_origin(profile, id, &symbolized_profile->modules.rows[modules[id]].symbols);
    }
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        struct location key = profile->locations.rows[id];
        key.module = modules[key.module];
        uint32_t location_id = ID_FIND(&symbolized_profile->locations, &key);
        if (location_id != NO_ID)
            frame_copier_upgrade_location(&copier, id, &symbolized_profile->locations.rows[location_id]);
    }
}

// Appends a table whose rows belong to one input each. A row that refers to a dropped row is dropped.
static void append_table(struct profile *target, const struct profile *source, enum table_id id, const bool *is_skipped,
                         uint32_t *maps[TABLE_COUNT])
{
    const struct table_schema *schema = &table_schemas[id];
    const struct id_table *rows = profile_get_table(source, id);
    SCOPED(memory) char *row = memory_allocate_zeroed(1, schema->row_size);
    maps[id] = id_map_create(rows->count);
    for (uint32_t i = 0; i < rows->count; i++) {
        bool is_retained = !is_skipped || !is_skipped[i];
        memcpy(row, (const char *)rows->rows + i * schema->row_size, schema->row_size);
        for (const struct field *field = schema->fields; field < schema->fields + schema->field_count; field++) {
            uint32_t *reference = (uint32_t *)(row + field->offset);
            if (field_is_reference(field) && *reference != NO_ID)
                is_retained &= (*reference = maps[field->range][*reference]) != NO_ID;
        }
        if (is_retained) {
            profile_intern_row_strings(target, id, row);
            maps[id][i] = id_table_append(profile_get_table(target, id), row, schema->row_size);
        }
    }
}

// Returns the id in `target` of each label of `source`.
static uint32_t *merge_labels(struct profile *target, const struct profile *source, const uint32_t *stacks)
{
    SCOPED(memory) uint32_t *attributes = id_map_create(source->attributes.count);
    uint32_t *labels = id_map_create(source->labels.count);
    for (uint32_t id = 0; id < source->attributes.count; id++)
        attributes[id] = profile_add_attribute(target, source->attributes.rows[id]);
    for (uint32_t id = 0; id < source->labels.count; id++) {
        struct label label = source->labels.rows[id];
        label.previous = id_map_get(labels, label.previous);
        if (source->attributes.rows[label.attribute].kind == ATTRIBUTE_STACK)
            label.number = label.number < source->stacks.count ? stacks[label.number] : NO_ID;
        label.attribute = attributes[label.attribute];
        labels[id] = profile_add_label(target, label);
    }
    return labels;
}

void profile_merge(struct profile *target, const struct profile *source, const bool *is_skipped, struct merge_map *map)
{
    static const enum table_id appended_tables[] = {TABLE_EVENT, TABLE_PROCESS, TABLE_THREAD, TABLE_CONTEXT,
                                                    TABLE_DIAGNOSTIC};
    uint32_t *maps[TABLE_COUNT] = {};
    profile_merge_code(target, source, map);
    SCOPED(memory) uint32_t *stacks = id_map_create(source->stacks.count);
    for (uint32_t id = 0; id < source->stacks.count; id++) {
        struct stack stack = source->stacks.rows[id];
        stacks[id] = ID_INTERN(&target->stacks,
                               &(struct stack){id_map_get(stacks, stack.caller), map->locations[stack.location]});
    }

    append_table(target, source, TABLE_INPUT, is_skipped, maps);
    maps[TABLE_LABEL] = merge_labels(target, source, stacks);
    for (size_t i = 0; i < COUNT_OF(appended_tables); i++)
        append_table(target, source, appended_tables[i], nullptr, maps);
    map->totals = id_map_create(source->totals.count);
    for (uint32_t id = 0; id < source->totals.count; id++) {
        struct total total = source->totals.rows[id];
        total.context = maps[TABLE_CONTEXT][total.context];
        total.stack = stacks[total.stack];
        if (total.context != NO_ID) // The context is new, so the row is too.
            map->totals[id] = ID_APPEND(&target->totals, &total);
    }
    map->inputs = TAKE(maps[TABLE_INPUT]);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        free(maps[i]);
}

enum row_usage : uint8_t { USED_BY_RETAINED_INPUT = 1, USED_BY_REMOVED_INPUT = 2 };

static enum row_usage get_event_usage(const struct profile *profile, uint32_t event, const bool *is_removed)
{
    return is_removed[profile->events.rows[event].input] ? USED_BY_REMOVED_INPUT : USED_BY_RETAINED_INPUT;
}

// Returns the row_usage bits of each stack.
static uint8_t *compute_stack_usage(const struct profile *profile, const bool *is_removed)
{
    uint8_t *usage = NEW_ARRAY(uint8_t, profile->stacks.count);
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        usage[total->stack] |= get_event_usage(profile, profile->contexts.rows[total->context].event, is_removed);
    }
    for (uint32_t id = 0; id < profile->contexts.count; id++) {
        const struct context *context = &profile->contexts.rows[id];
        for (uint32_t label_id = context->labels; label_id != NO_ID;
             label_id = profile->labels.rows[label_id].previous) {
            const struct label *label = &profile->labels.rows[label_id];
            if (profile->attributes.rows[label->attribute].kind == ATTRIBUTE_STACK &&
                label->number < profile->stacks.count)
                usage[label->number] |= get_event_usage(profile, context->event, is_removed);
        }
    }
    for (uint32_t id = profile->stacks.count; id-- > 0;) {
        usage[id] = usage[id] ? usage[id] : USED_BY_RETAINED_INPUT;
        if (profile->stacks.rows[id].caller != NO_ID)
            usage[profile->stacks.rows[id].caller] |= usage[id];
    }
    return usage;
}

void profile_copy_without_inputs(struct profile *target, const struct profile *source, const bool *is_removed,
                                 struct merge_map *map)
{
    SCOPED(memory) uint8_t *stack_usage = compute_stack_usage(source, is_removed);
    SCOPED(memory) uint8_t *location_usage = NEW_ARRAY(uint8_t, source->locations.count);
    SCOPED(memory) bool *skips_stack = NEW_ARRAY(bool, source->stacks.count);
    SCOPED(memory) bool *skips_location = NEW_ARRAY(bool, source->locations.count);
    for (uint32_t id = 0; id < source->stacks.count; id++) {
        skips_stack[id] = stack_usage[id] == USED_BY_REMOVED_INPUT;
        location_usage[source->stacks.rows[id].location] |= stack_usage[id];
    }
    for (uint32_t id = 0; id < source->locations.count; id++)
        skips_location[id] = location_usage[id] == USED_BY_REMOVED_INPUT;
    const bool *is_skipped[TABLE_COUNT] = {
        [TABLE_INPUT] = is_removed, [TABLE_LOCATION] = skips_location, [TABLE_STACK] = skips_stack};
    uint32_t *maps[TABLE_COUNT] = {};
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        append_table(target, source, id, is_skipped[id], maps);
    for (struct label *label = target->labels.rows; label && label < target->labels.rows + target->labels.count;
         label++)
        if (target->attributes.rows[label->attribute].kind == ATTRIBUTE_STACK)
            label->number = label->number < source->stacks.count ? maps[TABLE_STACK][label->number] : NO_ID;
    *map = (struct merge_map){TAKE(maps[TABLE_INPUT]), TAKE(maps[TABLE_TOTAL]), TAKE(maps[TABLE_LOCATION])};
    for (size_t i = 0; i < TABLE_COUNT; i++)
        free(maps[i]);
}

void merge_map_release(struct merge_map *map)
{
    free(map->inputs);
    free(map->totals);
    free(map->locations);
    *map = (struct merge_map){};
}
