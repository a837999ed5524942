#include "reporter/query/aggregate.h"

#include <assert.h>
#include <math.h>

constexpr int DENSE_WIDTH_LIMIT = 32;
constexpr int BATCH_SIZE = 256;

// If the subset has no time classes or no attribute sums, the value types that need them stay zero.
static bool value_type_includes_group(const struct value_type *value_type, const struct subset_side *side,
                                      uint32_t sample_group)
{
    if (value_type->time_class)
        return side->time_class_by_total && sample_group_get_time_class(side, sample_group) == value_type->time_class;
    return value_type->sum_ordinal <= side->sum_count;
}

void value_types_accumulate(const struct value_types *value_types, const struct subset *subset, enum diff_side side,
                            uint32_t sample_group, struct sample_sum sample_sum, struct sample_sum *sums)
{
    uint32_t event = sample_group_get_context(&subset->sides[side], sample_group)->event;
    double ns_per_count = subset->sides[side].loaded_profile->profile.events.rows[event].ns_per_count;
    const uint32_t *traits = value_types->traits_by_context[side];
    uint32_t missing_traits =
        traits ? ~traits[sample_group_get_context_id(&subset->sides[side], sample_group)] : UINT32_MAX;
    ARRAY_EACH(value_type_id, &value_types->value_types_by_event[side][event]) {
        const struct value_type *value_type = &value_types->list.items[*value_type_id];
        if ((value_type->traits & missing_traits) ||
            !value_type_includes_group(value_type, &subset->sides[side], sample_group))
            continue;
        struct sample_sum increment =
            value_type->sum_ordinal
                ? *sample_group_get_attribute_sum(&subset->sides[side], sample_group, value_type->sum_ordinal - 1)
                : sample_sum;
        if (value_type->counts_samples)
            increment.value = increment.sample_count;
        if (value_type->is_time && ns_per_count != 1)
            increment.value = (uint64_t)fmin((double)sample_sum.value * ns_per_count + 0.5, 0x1p63);
        assert(sums);
        sample_sum_add(&sums[side * value_types->list.count + *value_type_id], increment);
    }
}

static void accumulate_sample_group(const struct aggregate *aggregate, enum diff_side side, uint32_t sample_group,
                                    struct sample_sum *sums)
{
    struct sample_sum sample_sum = aggregate->subset->sides[side].sample_groups.rows[sample_group].sample_sum;
    value_types_accumulate(aggregate->value_types, aggregate->subset, side, sample_group, sample_sum, sums);
}

HOT_INLINE uint32_t add_node(struct aggregate *aggregate, struct node node)
{
    uint32_t previous_count = aggregate->nodes.count, id = ID_INTERN(&aggregate->nodes, &node);
    if (id == previous_count && (!aggregate->is_sparse || id == AGGREGATE_ROOT)) {
        ARRAY_RESERVE(&aggregate->self_sums, aggregate->self_sums.count + aggregate->width);
        memset(aggregate->self_sums.items + aggregate->self_sums.count, 0,
               aggregate->width * sizeof(struct sample_sum));
        aggregate->self_sums.count += aggregate->width;
    }
    return id;
}

// Resolving a sample group to its node reads several large tables, and each read is a likely cache miss. So each step
// is a short loop over a batch of groups, in which the misses overlap.
struct batch {
    struct subset_side *side;
    uint32_t sample_groups[BATCH_SIZE];
    size_t count;
    uint32_t *node_by_group;
};

// Sets node_by_group for each sample group of the batch.
typedef void node_resolver(struct aggregate *aggregate, const struct batch *batch, void *context);

static void assign_groups_to_nodes(struct aggregate *aggregate, enum diff_side side_index, node_resolver *resolve_nodes,
                                   void *context)
{
    struct subset_side *side = &aggregate->subset->sides[side_index];
    uint32_t *nodes = aggregate->node_by_group[side_index] = id_map_create(side->sample_groups.count);
    const uint32_t *traits = aggregate->value_types->traits_by_context[side_index];
    struct batch batch = {.side = side, .node_by_group = nodes};
    for (uint32_t id = 0; id < side->sample_groups.count;) {
        for (batch.count = 0; id < side->sample_groups.count && batch.count < BATCH_SIZE; id++) {
            const id_list *value_types =
                &aggregate->value_types->value_types_by_event[side_index][sample_group_get_context(side, id)->event];
            if (side->sample_groups.rows[id].sample_sum.sample_count && value_types->count &&
                (!traits || traits[sample_group_get_context_id(side, id)]))
                batch.sample_groups[batch.count++] = id;
        }
        resolve_nodes(aggregate, &batch, context);
        for (size_t i = 0; i < batch.count && !aggregate->is_sparse; i++)
            accumulate_sample_group(aggregate, side_index, batch.sample_groups[i],
                                    aggregate->self_sums.items + nodes[batch.sample_groups[i]] * aggregate->width);
    }
}

struct row_lookup {
    bool has_code;
    uint32_t *row_by_stack; // nullptr if the row depends on more than the stack.
};

// Returns the cache slot for the group's row: its stack's if the stack determines the row, and otherwise the group's.
static uint32_t *get_row_cache_slot(const struct row_lookup *lookup, const struct batch *batch, uint32_t sample_group)
{
    const struct total *total =
        &batch->side->loaded_profile->profile.totals.rows[batch->side->sample_groups.rows[sample_group].total];
    bool is_keyed_by_stack = lookup->row_by_stack && !total->uncharged_frames;
    return is_keyed_by_stack ? &lookup->row_by_stack[total->stack] : &batch->node_by_group[sample_group];
}

static void resolve_flat_nodes(struct aggregate *aggregate, const struct batch *batch, void *context)
{
    const struct row_lookup *lookup = context;
    uint32_t uncached_groups[BATCH_SIZE] = {};
    struct sample_ref sample_refs[BATCH_SIZE];
    uint64_t keys[BATCH_SIZE];
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        uncached_groups[count] = batch->sample_groups[i];
        count += *get_row_cache_slot(lookup, batch, batch->sample_groups[i]) == NO_ID;
    }
    for (size_t i = 0; i < count; i++)
        sample_refs[i] = subset_get_sample_ref(batch->side, uncached_groups[i], lookup->has_code);
    for (size_t i = 0; i < count; i++)
        keys[i] = grouping_list_get_key(&aggregate->frame_keys, &sample_refs[i]);
    for (size_t i = 0; i < count; i++)
        ID_PREFETCH(&aggregate->nodes, &(struct node){keys[i], AGGREGATE_ROOT});
    for (size_t i = 0; i < count; i++)
        *get_row_cache_slot(lookup, batch, uncached_groups[i]) =
            add_node(aggregate, (struct node){keys[i], AGGREGATE_ROOT, 0, sample_refs[i], false});
    for (size_t i = 0; i < batch->count; i++)
        batch->node_by_group[batch->sample_groups[i]] = *get_row_cache_slot(lookup, batch, batch->sample_groups[i]);
}

static void aggregate_flat_rows(struct aggregate *aggregate, enum diff_side side)
{
    size_t code_key_count = grouping_list_filter(&aggregate->frame_keys, true).count;
    struct row_lookup lookup = {.has_code = code_key_count > 0};
    // A wait and a CPU sample with the same stack are attributed to different frames.
    bool has_states = measure_traits[aggregate->subset->measure].selected_states;
    if (code_key_count && code_key_count == aggregate->frame_keys.count && !has_states)
        lookup.row_by_stack = id_map_create(aggregate->subset->sides[side].loaded_profile->profile.stacks.count);
    assign_groups_to_nodes(aggregate, side, resolve_flat_nodes, &lookup);
    free(lookup.row_by_stack);
}

// A callsite's grouping key, and the node that it last resolved to, which is valid only under `root_node`.
struct callsite_cache_entry {
    uint64_t key;
    uint32_t root_node, node;
};

struct stack_resolver {
    struct callsite_cache_entry *cache_entries;
    id_list path;
    bool collapses_recursion;
};

static uint32_t resolve_stack_node(struct aggregate *aggregate, struct subset_side *side, uint32_t sample_group,
                                   struct stack_resolver *resolver)
{
    const struct callsite *callsites = side->callsites.callsites.items;
    uint32_t callsite = side->callsites.callsite_by_total[side->sample_groups.rows[sample_group].total],
             root_node = AGGREGATE_ROOT;
    struct sample_ref sample_ref = subset_get_sample_ref(side, sample_group, false);
    for (uint32_t i = 0; i < aggregate->root_keys.count; i++) {
        uint64_t key = grouping_get_key(aggregate->root_keys.items[i], &sample_ref);
        root_node = add_node(aggregate, (struct node){key, root_node, i + 1, sample_ref, false});
    }
    for (; callsite != NO_ID && resolver->cache_entries[callsite].root_node != root_node;
         callsite = callsites[callsite].caller)
        ARRAY_PUSH(&resolver->path, callsite);
    uint32_t node = callsite == NO_ID ? root_node : resolver->cache_entries[callsite].node;
    while (resolver->path.count) {
        callsite = resolver->path.items[--resolver->path.count];
        sample_ref.location = callsites[callsite].location;
        sample_ref.frame = callsites[callsite].frame;
        uint64_t key = resolver->cache_entries[callsite].key;
        if (!resolver->collapses_recursion || node == root_node || key != aggregate->nodes.rows[node].key)
            node = add_node(aggregate, (struct node){key, node, 0, sample_ref, callsites[callsite].is_inlined});
        resolver->cache_entries[callsite] = (struct callsite_cache_entry){key, root_node, node};
    }
    return node;
}

// Most stacks add one frame to a resolved stack, so the hash slots of their nodes can be prefetched.
static void resolve_stack_nodes(struct aggregate *aggregate, const struct batch *batch, void *context)
{
    struct stack_resolver *resolver = context;
    const struct callsite_tree *tree = &batch->side->callsites;
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t leaf = tree->callsite_by_total[batch->side->sample_groups.rows[batch->sample_groups[i]].total];
        uint32_t caller = leaf == NO_ID ? NO_ID : tree->callsites.items[leaf].caller;
        if (caller != NO_ID)
            ID_PREFETCH(&aggregate->nodes,
                        &(struct node){resolver->cache_entries[leaf].key, resolver->cache_entries[caller].node});
    }
    for (size_t i = 0; i < batch->count; i++)
        batch->node_by_group[batch->sample_groups[i]] =
            resolve_stack_node(aggregate, batch->side, batch->sample_groups[i], resolver);
}

static struct callsite_cache_entry *create_callsite_cache(const struct callsite_tree *tree,
                                                          const struct grouping_list *frame_keys)
{
    struct callsite_cache_entry *cache_entries = NEW_ARRAY(struct callsite_cache_entry, tree->callsites.count);
    for (size_t id = 0; id < tree->callsites.count; id++) {
        struct sample_ref sample_ref = {tree->loaded_profile, tree->callsites.items[id].location,
                                        tree->callsites.items[id].frame, NO_ID, NO_ID};
        cache_entries[id] = (struct callsite_cache_entry){grouping_list_get_key(frame_keys, &sample_ref), NO_ID, NO_ID};
    }
    return cache_entries;
}

static void aggregate_stacks(struct aggregate *aggregate, enum diff_side side)
{
    struct callsite_tree *tree = &aggregate->subset->sides[side].callsites;
    const struct grouping_list *frame_keys = &aggregate->frame_keys;
    callsite_tree_build(tree);
    // In a tree of modules or files, consecutive frames within one module or file collapse into one node.
    bool is_coarse =
        grouping_list_contains(frame_keys, BY_MODULE) || grouping_list_contains(frame_keys, BY_SOURCE_FILE);
    struct stack_resolver resolver = {.cache_entries = create_callsite_cache(tree, frame_keys),
                                      .collapses_recursion = frame_keys->count == 1 && is_coarse};
    assign_groups_to_nodes(aggregate, side, resolve_stack_nodes, &resolver);
    free(resolver.cache_entries);
    free(resolver.path.items);
}

void aggregate_link_children(struct aggregate *aggregate)
{
    aggregate->first_child = id_map_create(aggregate->nodes.count);
    aggregate->next_sibling = id_map_create(aggregate->nodes.count);
    for (uint32_t id = aggregate->nodes.count - 1; id > AGGREGATE_ROOT; id--) {
        uint32_t parent = aggregate->nodes.rows[id].parent;
        aggregate->next_sibling[id] = aggregate->first_child[parent];
        aggregate->first_child[parent] = id;
    }
}

static void compute_tree_totals(struct aggregate *aggregate)
{
    size_t width = aggregate->width;
    aggregate->totals = NEW_ARRAY(struct sample_sum, aggregate->self_sums.count);
    for (uint32_t id = aggregate->nodes.count - 1; id > AGGREGATE_ROOT; id--) {
        sample_sums_add(aggregate->totals + id * width, aggregate_get_self(aggregate, id), width);
        sample_sums_add(aggregate->totals + aggregate->nodes.rows[id].parent * width,
                        aggregate_get_total(aggregate, id), width);
    }
}

static void link_sample_groups(struct aggregate *aggregate, enum diff_side side)
{
    uint32_t count = aggregate->subset->sides[side].sample_groups.count;
    uint32_t *first_groups = aggregate->first_group[side] = id_map_create(aggregate->nodes.count);
    uint32_t *next_groups = aggregate->next_group[side] = id_map_create(count);
    for (uint32_t sample_group = 0; sample_group < count; sample_group++) {
        uint32_t node = aggregate->node_by_group[side][sample_group];
        if (node == NO_ID)
            continue;
        next_groups[sample_group] = first_groups[node];
        first_groups[node] = sample_group;
        accumulate_sample_group(aggregate, side, sample_group, aggregate->totals);
    }
}

static void compute_flat_totals(struct aggregate *aggregate)
{
    aggregate->totals = NEW_ARRAY(struct sample_sum, aggregate->width);
    if (aggregate->is_sparse) {
        for (enum diff_side side = 0; side < aggregate->subset->profile_set->profile_count; side++)
            link_sample_groups(aggregate, side);
        return;
    }
    AGGREGATE_EACH_CHILD(row, aggregate, AGGREGATE_ROOT)
        sample_sums_add(aggregate->totals, aggregate_get_self(aggregate, row), aggregate->width);
}

struct error *query_run(const struct subset *subset, const struct query *query, struct aggregate *aggregate)
{
    size_t side_count = subset->profile_set->profile_count, width = side_count * query->value_types->list.count;
    bool is_flat = query->shape == QUERY_FLAT;
    assert(subset->has_attribute_keys || !grouping_list_is_per_sample(&query->grouping));
    *aggregate = (struct aggregate){.subset = subset,
                                    .value_types = query->value_types,
                                    .frame_keys = query->grouping,
                                    .width = width,
                                    .is_sparse = is_flat && width > DENSE_WIDTH_LIMIT};
    struct grouping_list code_keys = grouping_list_filter(&query->grouping, true);
    if (!is_flat) {
        aggregate->root_keys = grouping_list_filter(&query->grouping, false);
        aggregate->frame_keys = code_keys.count ? code_keys : GROUPED_BY(BY_FUNCTION);
    }
    TRY(profile_set_load_tables(subset->profile_set, !is_flat || grouping_list_needs_code(&query->grouping)));
    add_node(aggregate, (struct node){.parent = NO_ID});
    for (enum diff_side side = 0; side < side_count; side++) {
        if (is_flat)
            aggregate_flat_rows(aggregate, side);
        else
            aggregate_stacks(aggregate, side);
    }
    aggregate_link_children(aggregate);
    if (is_flat)
        compute_flat_totals(aggregate);
    else
        compute_tree_totals(aggregate);
    return nullptr;
}

const struct sample_sum *aggregate_get_self(const struct aggregate *aggregate, uint32_t node)
{
    if (!aggregate->is_sparse)
        return aggregate->self_sums.items + node * aggregate->width;
    struct sample_sum *sums = memset(aggregate->self_sums.items, 0, aggregate->width * sizeof *sums);
    for (enum diff_side side = 0; side < aggregate->subset->profile_set->profile_count; side++)
        for (uint32_t id = aggregate->first_group[side][node]; id != NO_ID; id = aggregate->next_group[side][id])
            accumulate_sample_group(aggregate, side, id, sums);
    return sums;
}

void aggregate_append_label(const struct aggregate *aggregate, uint32_t id, struct strbuf *out)
{
    const struct node *node = &aggregate->nodes.rows[id];
    if (id == AGGREGATE_ROOT)
        strbuf_append(out, "Total");
    else if (node->level)
        grouping_list_append_label(&(struct grouping_list){{aggregate->root_keys.items[node->level - 1]}, 1},
                                   &node->sample_ref, out);
    else
        grouping_list_append_label(&aggregate->frame_keys, &node->sample_ref, out);
}

uint64_t *aggregate_compute_path_keys(const struct aggregate *aggregate)
{
    uint64_t *keys = NEW_ARRAY(uint64_t, aggregate->nodes.count);
    for (uint32_t id = AGGREGATE_ROOT + 1; id < aggregate->nodes.count; id++)
        keys[id] = hash_combine(keys[aggregate->nodes.rows[id].parent], aggregate->nodes.rows[id].key);
    return keys;
}

void aggregate_release(struct aggregate *aggregate)
{
    id_table_release(&aggregate->nodes.table);
    free(aggregate->self_sums.items);
    free(aggregate->totals);
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        free(aggregate->node_by_group[side]);
        free(aggregate->first_group[side]);
        free(aggregate->next_group[side]);
    }
    free(aggregate->first_child);
    free(aggregate->next_sibling);
}
