#include "reporter/reports/hardware/trip_counts.h"

#include "reporter/query/groupings/waits.h"
#include "schema/model/hardware_labels.h"
#include "schema/model/loops.h"

enum trip_value_type { VALUE_ITERATIONS, VALUE_ENTRIES };

// Rule of three: an event with no occurrence in N trials has a probability below 3/N, at 95% confidence.
constexpr double RULE_VALUE_THREE = 3.0;

uint32_t add_trip_count_value_types(struct report_context *context)
{
    bool has_runs = false;
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        has_runs |= loaded_profile_find_attribute(context->profile_set.profiles[side], LABEL_BRANCH_RUN_END) != NO_ID;
    if (!has_runs || grouping_list_contains(&context->grouping, BY_SOURCE_LINE) ||
        grouping_list_contains(&context->grouping, BY_ADDRESS))
        return 0;
    uint32_t first =
        value_types_add_without_events(&context->value_types, &context->profile_set, (struct value_type){});
    value_types_add_without_events(&context->value_types, &context->profile_set, (struct value_type){});
    return first;
}

// A loop's header, or a location.
struct code_point {
    uint64_t address;
    uint32_t id;
};

typedef ARRAY(struct code_point) code_points;

// By address.
struct module_points {
    code_points headers, locations;
};

struct trip_sum {
    uint64_t key;
    uint64_t iteration_count, entry_count;
};

struct trip_counter {
    const struct loaded_profile *loaded_profile;
    struct grouping_list context_keys;
    struct module_points *modules;
    ID_TABLE(struct trip_sum, iteration_count) sums;
};

static void trip_counter_release(struct trip_counter *counter)
{
    for (uint32_t id = 0; id < counter->loaded_profile->profile.modules.count; id++) {
        free(counter->modules[id].headers.items);
        free(counter->modules[id].locations.items);
    }
    free(counter->modules);
    id_table_release(&counter->sums.table);
}

static struct module_points *list_code_points(const struct profile *profile)
{
    struct module_points *modules = NEW_ARRAY(struct module_points, profile->modules.count);
    for (uint32_t id = 0; id < profile->functions.count; id++) {
        const struct function *function = &profile->functions.rows[id];
        if (function->loop.depth && function->loop.header)
            ARRAY_PUSH(&modules[function->module].headers, (struct code_point){function->loop.header, id});
    }
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.rows[id];
        if (!location->is_data && !location->is_return)
            ARRAY_PUSH(&modules[location->module].locations, (struct code_point){location->address, id});
    }
    for (uint32_t id = 0; id < profile->modules.count; id++) {
        ARRAY_SORT_BY_FIRST(&modules[id].headers);
        ARRAY_SORT_BY_FIRST(&modules[id].locations);
    }
    return modules;
}

static uint32_t get_physical_function(const struct profile *profile, const struct location *location)
{
    const struct frame *frame = &profile->frames.rows[location->frame];
    while (frame->inlined_into != NO_ID)
        frame = &profile->frames.rows[frame->inlined_into];
    return frame->function;
}

// Returns the last location executed in the loop's function before `header`, or nullptr if there is none. A call can
// return directly to a header; the predecessor is then the last location below `header`.
static const struct location *find_header_predecessor(const struct trip_counter *counter, const struct location *source,
                                                      const struct location *target, uint64_t header)
{
    const struct profile *profile = &counter->loaded_profile->profile;
    if (target->address < header)
        return target;
    if (get_physical_function(profile, source) == get_physical_function(profile, target))
        return source;
    const code_points *locations = &counter->modules[target->module].locations;
    size_t preceding_count = ARRAY_UPPER_BOUND(locations, header - 1);
    return preceding_count ? &profile->locations.rows[locations->items[preceding_count - 1].id] : nullptr;
}

static const struct location *get_labelled_location(const struct sample_ref *sample_ref, const char *attribute)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    uint32_t stack = sample_ref_get_label_stack(sample_ref, attribute);
    return stack == NO_ID ? nullptr : &profile->locations.rows[profile->stacks.rows[stack].location];
}

static void count_branch(struct trip_counter *counter, struct subset_side *side, uint32_t sample_group)
{
    const struct profile *profile = &counter->loaded_profile->profile;
    struct sample_ref sample_ref = subset_get_sample_ref(side, sample_group, false);
    const struct location *source =
        profile_get_leaf(profile, &profile->totals.rows[side->sample_groups.rows[sample_group].total]);
    const struct location *target = get_labelled_location(&sample_ref, LABEL_BRANCH_TARGET);
    const struct location *end = get_labelled_location(&sample_ref, LABEL_BRANCH_RUN_END);
    if (!target || !end)
        return;
    const code_points *headers = &counter->modules[target->module].headers;
    uint64_t taken_count = side->sample_groups.rows[sample_group].sample_sum.sample_count;
    for (size_t i = ARRAY_UPPER_BOUND(headers, end->address);
         i-- > 0 && headers->items[i].address >= target->address;) {
        struct code_point header = headers->items[i];
        const struct location *predecessor = find_header_predecessor(counter, source, target, header.address);
        uint64_t key = hash_combine(counter->loaded_profile->function_keys[header.id],
                                    grouping_list_get_key(&counter->context_keys, &sample_ref));
        struct trip_sum *sum = ID_ROW(&counter->sums, &(struct trip_sum){key});
        sum->iteration_count += taken_count;
        sum->entry_count += predecessor && location_is_in_loop(profile, predecessor, header.id) ? 0 : taken_count;
    }
}

static void count_side(struct subset *branches, enum diff_side side_index, uint32_t first_value_type,
                       struct aggregate *rows)
{
    struct subset_side *side = &branches->sides[side_index];
    SCOPED_VALUE(trip_counter)
    struct trip_counter counter = {side->loaded_profile, grouping_list_filter(&rows->frame_keys, false),
                                   list_code_points(&side->loaded_profile->profile)};
    for (uint32_t id = 0; id < side->sample_groups.count; id++)
        if (side->sample_groups.rows[id].sample_sum.sample_count)
            count_branch(&counter, side, id);
    AGGREGATE_EACH_CHILD(row, rows, AGGREGATE_ROOT) {
        const struct sample_ref *sample_ref = &rows->nodes.rows[row].sample_ref;
        uint64_t key = hash_combine(grouping_get_key(&groupings[BY_FUNCTION], sample_ref),
                                    grouping_list_get_key(&counter.context_keys, sample_ref));
        uint32_t id = ID_FIND(&counter.sums, &(struct trip_sum){key});
        if (id == NO_ID)
            continue;
        struct sample_sum *sums =
            rows->self_sums.items + row * rows->width + side_index * rows->value_types->list.count + first_value_type;
        sums[VALUE_ITERATIONS].value = counter.sums.rows[id].iteration_count;
        sums[VALUE_ENTRIES].value = counter.sums.rows[id].entry_count;
    }
}

struct error *compute_trip_counts(const struct report_context *context, uint32_t first_value_type,
                                  struct aggregate *rows)
{
    SCOPED_VALUE(subset) struct subset branches = {};
    SCOPED(array) conditions context_conditions = {};
    // The branch that enters a loop can be anywhere, so code filters apply to rows, not to branches.
    ARRAY_EACH(condition, &context->conditions)
        if (!condition->grouping->is_code)
            ARRAY_PUSH(&context_conditions, *condition);
    struct selection selection = {context_conditions.items, context_conditions.count, .span = context->subset.span,
                                  .stack_mode = STACK_AS_RECORDED, .measure = MEASURE_BRANCHES};
    TRY(subset_create(&context->profile_set, &selection, &branches));
    for (enum diff_side side = 0; side < context->profile_set.profile_count; side++)
        count_side(&branches, side, first_value_type, rows);
    return nullptr;
}

static struct cell compute_average_cell(const void *, size_t first, const struct sample_sum *sums)
{
    uint64_t iteration_count = sums[first + VALUE_ITERATIONS].value, entry_count = sums[first + VALUE_ENTRIES].value;
    return entry_count ? REAL_CELL(CELL_RATIO, (double)iteration_count / (double)entry_count) : EMPTY_CELL;
}

static struct cell compute_lower_bound_cell(const void *, size_t first, const struct sample_sum *sums)
{
    uint64_t bound = (uint64_t)((double)sums[first + VALUE_ITERATIONS].value / RULE_VALUE_THREE);
    return bound && !sums[first + VALUE_ENTRIES].value ? COUNT_CELL(CELL_COUNT, bound) : EMPTY_CELL;
}

static struct cell compute_iterations_cell(const void *, size_t first, const struct sample_sum *sums)
{
    uint64_t iteration_count = sums[first + VALUE_ITERATIONS].value;
    return iteration_count ? COUNT_CELL(CELL_COUNT, iteration_count) : EMPTY_CELL;
}

static struct cell compute_entries_cell(const void *, size_t first, const struct sample_sum *sums)
{
    return sums[first + VALUE_ITERATIONS].value ? COUNT_CELL(CELL_COUNT, sums[first + VALUE_ENTRIES].value)
                                                : EMPTY_CELL;
}

void add_trip_count_columns(struct table_builder *builder, uint32_t first_value_type)
{
    struct metric_column metric_column = {METRIC_COLUMN_DERIVED, .unit = CELL_RATIO,
                                          .derive_variant = compute_average_cell, .variant_index = first_value_type};
    table_builder_add_metric_column(builder, "Average Loop Trip Count", "Trips", 0, metric_column);
    metric_column.unit = CELL_COUNT;
    metric_column.derive_variant = compute_lower_bound_cell;
    table_builder_add_metric_column(builder, "Loop Trip Count Lower Bound", "At Least", 0, metric_column);
    metric_column.derive_variant = compute_iterations_cell;
    table_builder_add_metric_column(builder, "Sampled Iteration Count", "Iterations",
                                    COLUMN_OPTIONAL | COLUMN_NO_TRUNCATION, metric_column);
    metric_column.derive_variant = compute_entries_cell;
    table_builder_add_metric_column(builder, "Sampled Loop Entry Count", "Entries",
                                    COLUMN_OPTIONAL | COLUMN_NO_TRUNCATION, metric_column);
}
