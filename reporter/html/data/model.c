#include "reporter/html/data/model.h"

#include <math.h>

constexpr double WEIGHT_SCALE = 0x1p32;

// Rounded up, so that every node with a sample has a nonzero weight.
static uint64_t compute_node_weight(const struct aggregate *tree, uint32_t node)
{
    const struct sample_sum *node_total = aggregate_get_total(tree, node),
                            *grand_total = aggregate_get_total(tree, AGGREGATE_ROOT);
    uint64_t weight = 0;
    for (size_t i = 0; i < tree->width; i++)
        if (node_total[i].sample_count)
            weight +=
                1 + (uint64_t)floor(WEIGHT_SCALE * (double)node_total[i].value / (double)MAX(grand_total[i].value, 1));
    return weight;
}

static uint32_t intern_function(struct page_model *model, const struct node *node)
{
    struct grouping_list grouping = node->level ? model->root_keys : model->row_keys;
    if (node->level)
        grouping.count = node->level;
    struct page_function function = {.key = grouping_list_get_key(&grouping, &node->sample_ref),
                                     .sample_ref = node->sample_ref,
                                     .level = node->level};
    return ID_INTERN(&model->functions, &function);
}

static uint32_t intern_line(struct page_model *model, const struct node *node, uint64_t weight)
{
    struct page_line line = {intern_function(model, node), NO_ID, 0, model->has_lines && node->is_inlined};
    model->functions.rows[line.function].weight += weight;
    if (model->has_lines && !node->level && sample_ref_get_file(&node->sample_ref) != NO_ID) {
        uint64_t key = grouping_get_key(&groupings[BY_SOURCE_FILE], &node->sample_ref);
        line.file = ID_INTERN(&model->files, &(struct page_file){key, node->sample_ref, 0});
        line.number = sample_ref_get_frame(&node->sample_ref)->line;
        model->files.rows[line.file].weight += weight;
    }
    return ID_INTERN(&model->lines, &line);
}

// Returns the stack id of each node of `tree`. The caller frees the array.
static uint32_t *add_stacks(struct page_model *model, const struct aggregate *tree)
{
    uint32_t *stack_of_node = NEW_ARRAY(uint32_t, tree->nodes.count);
    for (uint32_t id = AGGREGATE_ROOT + 1; id < tree->nodes.count; id++) {
        const struct node *node = &tree->nodes.rows[id];
        uint64_t weight = compute_node_weight(tree, id);
        struct page_stack stack = {.caller = stack_of_node[node->parent], .line = intern_line(model, node, weight)};
        stack_of_node[id] = ID_INTERN(&model->stacks, &stack);
        model->stacks.rows[stack_of_node[id]].weight += weight;
    }
    return stack_of_node;
}

static uint32_t intern_track(struct page_model *model, struct sample_ref sample_ref)
{
    uint64_t key = grouping_get_key(groupings[BY_THREAD].diff_substitute, &sample_ref);
    if (!report_context_is_diff(model->context)) {
        struct grouping_list task = {{&groupings[BY_PROCESS_ID], &groupings[BY_PROCESS], &groupings[BY_THREAD]}, 3};
        key = grouping_list_get_key(&task, &sample_ref);
    }
    return ID_INTERN(&model->tracks, &(struct page_track){key, sample_ref, 0});
}

static void add_index_map(struct page_model *model, const struct measure_source *source, enum diff_side side_index,
                          const uint32_t *node_of_sample_group, const uint32_t *stack_of_node)
{
    struct subset_side *side = &source->context->subset.sides[side_index];
    struct sample_index_map index_map = {source, side_index, id_map_create(side->sample_groups.count),
                                         id_map_create(side->sample_groups.count)};
    SCOPED(memory) uint32_t *track_of_thread = id_map_create(side->loaded_profile->profile.threads.count);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        if (node_of_sample_group[id] == NO_ID)
            continue;
        uint32_t *track = &track_of_thread[sample_group_get_context(side, id)->thread];
        if (*track == NO_ID)
            *track = intern_track(model, subset_get_sample_ref(side, id, false));
        index_map.track_of_sample_group[id] = *track;
        index_map.stack_of_sample_group[id] = stack_of_node ? stack_of_node[node_of_sample_group[id]] : PAGE_ROOT;
        model->tracks.rows[*track].sample_count += side->sample_groups.rows[id].sample_sum.sample_count;
        model->stacks.rows[index_map.stack_of_sample_group[id]].is_sampled = true;
    }
    ARRAY_PUSH(&model->index_maps, index_map);
}

[[nodiscard]] static struct error *add_measure_source(struct page_model *model, const struct measure_source *source)
{
    SCOPED_VALUE(aggregate) struct aggregate tree = {};
    SCOPED(memory) uint32_t *stack_of_node = nullptr;
    if (model->measures.list.items[source->first_measure].use == USE_STATE) {
        TRY(report_context_query_rows(source->context, (struct grouping_list){}, &tree));
    } else {
        struct grouping_list grouping = model->row_keys;
        if (model->has_lines)
            grouping_list_add(&grouping, &groupings[BY_SOURCE_LINE]);
        TRY(report_context_query_stacks(source->context, grouping, &tree));
        stack_of_node = add_stacks(model, &tree);
    }
    for (enum diff_side side = 0; side < page_get_side_count(model); side++)
        add_index_map(model, source, side, tree.node_by_group[side], stack_of_node);
    return nullptr;
}

static struct page_function *get_stack_function(const struct page_model *model, uint32_t stack)
{
    return &model->functions.rows[model->lines.rows[model->stacks.rows[stack].line].function];
}

static void count_truncated_stacks(struct page_model *model, const struct sample_index_map *index_map)
{
    const struct subset_side *side = &index_map->source->context->subset.sides[index_map->side];
    const struct profile *profile = &side->loaded_profile->profile;
    SCOPED(memory) struct stack_prefix *stack_prefixes = compute_stack_prefixes(profile);
    SCOPED(memory) bool *is_truncated = NEW_ARRAY(bool, model->stacks.count);
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        const struct sample_group *sample_group = &side->sample_groups.rows[id];
        uint32_t stack = index_map->stack_of_sample_group[id];
        if (stack == NO_ID || stack == PAGE_ROOT)
            continue;
        enum stack_termination termination =
            stack_prefix_get_termination(stack_prefixes[profile->totals.rows[sample_group->total].stack]);
        uint64_t sample_count = index_map->source->first_measure ? 0 : sample_group->sample_sum.sample_count;
        get_stack_function(model, stack)->self_sample_count += sample_count;
        if (termination != TERMINATION_COMPLETE) {
            get_stack_function(model, stack)->truncated_sample_counts[termination] += sample_count;
            is_truncated[stack] = true;
        }
    }
    for (uint32_t id = model->stacks.count - 1; id > PAGE_ROOT; id--) {
        uint32_t caller = model->stacks.rows[id].caller;
        is_truncated[caller] |= is_truncated[id];
        if (caller == PAGE_ROOT || get_stack_function(model, caller)->level)
            get_stack_function(model, id)->is_truncated_stack_root |=
                is_truncated[id] && !get_stack_function(model, id)->level;
    }
}

static void choose_groupings(struct page_model *model)
{
    model->row_keys = model->context->grouping;
    if (!grouping_list_filter(&model->row_keys, true).count)
        grouping_list_add(&model->row_keys, &groupings[BY_FUNCTION]);
    model->root_keys = grouping_list_filter(&model->row_keys, false);
    model->frame_keys = grouping_list_filter(&model->row_keys, true);
    for (size_t i = 0; i < model->frame_keys.count; i++)
        model->has_lines |= model->frame_keys.items[i]->has_aliases;
}

struct error *page_model_build(const struct report_context *context, struct page_model *model)
{
    model->context = context;
    choose_groupings(model);
    for (uint32_t id = 0; id < PAGE_FIXED_COUNT; id++) {
        ID_INTERN(&model->functions, &(struct page_function){.key = hash_combine(id, PAGE_FIXED_COUNT)});
        ID_INTERN(&model->lines, &(struct page_line){id, NO_ID, 0});
    }
    ID_INTERN(&model->stacks, &(struct page_stack){.caller = NO_ID, .line = PAGE_ROOT});
    TRY(page_measures_collect(context, &model->measures));
    ARRAY_EACH(source, &model->measures.sources)
        TRY(add_measure_source(model, source));
    ARRAY_EACH(index_map, &model->index_maps)
        if (loaded_profile_has_stacks(context->profile_set.profiles[index_map->side]))
            count_truncated_stacks(model, index_map);
    return nullptr;
}

void page_model_release(struct page_model *model)
{
    ARRAY_EACH(index_map, &model->index_maps) {
        free(index_map->stack_of_sample_group);
        free(index_map->track_of_sample_group);
    }
    free(model->index_maps.items);
    id_table_release(&model->functions.table);
    id_table_release(&model->files.table);
    id_table_release(&model->lines.table);
    id_table_release(&model->stacks.table);
    id_table_release(&model->tracks.table);
    page_measures_release(&model->measures);
}
