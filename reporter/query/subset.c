#include "reporter/query/subset.h"

#include "reporter/query/events/event_list.h"

static bool *find_cpu_time_events(const struct profile_set *profile_set, enum diff_side side)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(profile_set, SAMPLED_EVENTS);
    SCOPED(array) event_list time_events = event_list_select_best(&sampled_events, rank_time_event);
    bool *is_cpu_time = NEW_ARRAY(bool, profile_set->profiles[side]->profile.events.count);
    ARRAY_EACH(event_ref, &time_events)
        if (event_ref->side == side)
            is_cpu_time[event_ref->id] = true;
    return is_cpu_time;
}

static bool *select_totals(const struct profile *profile, const struct selection *selection, const bool *is_cpu_time)
{
    const struct measure_traits *traits = &measure_traits[selection->measure];
    bool includes_sampled_events = selection->measure == MEASURE_CPU || selection->includes_sampled_events;
    SCOPED(memory) bool *is_event_selected = NEW_ARRAY(bool, profile->events.count);
    bool *is_selected = NEW_ARRAY(bool, profile->totals.count);
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct event *event = &profile->events.rows[id];
        is_event_selected[id] = role_is_derived(event->role)
                                    ? measure_selects_derived_event(traits, event)
                                    : includes_sampled_events || (is_cpu_time[id] && traits->selects_cpu_time);
    }
    for (uint32_t id = 0; id < profile->totals.count; id++)
        is_selected[id] = is_event_selected[profile->contexts.rows[profile->totals.rows[id].context].event];
    return is_selected;
}

static void create_groups_from_totals(struct subset_side *side, bool starts_empty)
{
    const struct profile *profile = &side->loaded_profile->profile;
    for (uint32_t id = 0; id < profile->totals.count; id++) {
        const struct total *total = &profile->totals.rows[id];
        bool is_empty = starts_empty || !side->is_selected[id];
        struct sample_sum sample_sum =
            is_empty ? (struct sample_sum){} : (struct sample_sum){total->samples, total->count};
        ID_APPEND(&side->sample_groups, &(struct sample_group){id, NO_ID, sample_sum});
    }
}

// The attribute_key of each returned sample is still its position in the chunk.
[[nodiscard]] static struct error *read_filtered_samples(struct subset_side *side, struct chunk_reader *reader,
                                                         const struct listed_chunk *chunk, stored_samples *samples)
{
    size_t retained_count = 0;
    TRY(chunk_reader_read(reader, chunk, samples));
    ARRAY_EACH(sample, samples) {
        samples->items[retained_count] = *sample;
        retained_count += side->is_selected[sample->total];
    }
    samples->count = retained_count;
    sample_scaler_scale_samples(&side->sample_scaler, samples);
    return attribute_grouper_filter_samples(&side->attribute_grouper, reader, samples);
}

struct error *subset_read_chunk(struct subset_side *side, struct chunk_reader *reader, const struct listed_chunk *chunk,
                                stored_samples *samples)
{
    TRY(read_filtered_samples(side, reader, chunk, samples));
    return attribute_grouper_assign_keys(&side->attribute_grouper, reader, samples);
}

struct sample_assignment {
    uint32_t position, sample_group;
};

typedef ARRAY(struct sample_assignment) sample_assignments;

[[nodiscard]] static struct error *add_sums(const struct subset *subset, struct subset_side *side,
                                            struct chunk_reader *reader, const sample_assignments *assignments)
{
    SCOPED(array) sample_values values = {};
    while (side->sums.count < side->sample_groups.count * side->sum_count)
        ARRAY_PUSH(&side->sums, (struct sample_sum){});
    for (size_t index = 0; index < subset->summed_attributes.count; index++) {
        TRY(chunk_reader_read_values(reader, subset->summed_attributes.items[index], &values));
        ARRAY_EACH(assignment, assignments) {
            struct value value = values.items[assignment->position];
            bool is_negative = value.form == VALUE_SIGNED && (int64_t)value.number < 0;
            if (value.form == VALUE_TEXT)
                return error_new_usage("attribute %s holds text, so it cannot be summed",
                                       subset->summed_attributes.items[index]);
            if (value.form != VALUE_ABSENT)
                sample_sum_add(sample_group_get_attribute_sum(side, assignment->sample_group, 2 * index + is_negative),
                               (struct sample_sum){1, is_negative ? -value.number : value.number});
        }
    }
    return nullptr;
}

[[nodiscard]] static struct error *
create_groups_from_samples(const struct subset *subset, const struct selection *selection, struct subset_side *side)
{
    SCOPED_VALUE(chunk_reader) struct chunk_reader reader = {};
    SCOPED(array) stored_samples samples = {};
    SCOPED(array) sample_assignments assignments = {};
    TRY(chunk_reader_open(&reader, side->loaded_profile, subset->span));
    chunk_reader_filter_chunks(&reader, side->is_selected);
    if (!subset->has_attribute_keys)
        create_groups_from_totals(side, true);
    else if (!selection->has_unlimited_attribute_keys)
        TRY(attribute_grouper_find_frequent_keys(&side->attribute_grouper, &reader, side->is_selected));
    ARRAY_EACH(chunk, &reader.chunks) {
        TRY(read_filtered_samples(side, &reader, chunk, &samples));
        for (assignments.count = 0; side->sum_count && assignments.count < samples.count;) {
            uint32_t position = samples.items[assignments.count].attribute_key;
            ARRAY_PUSH(&assignments, (struct sample_assignment){position, NO_ID});
        }
        TRY(attribute_grouper_assign_keys(&side->attribute_grouper, &reader, &samples));
        for (size_t i = 0; i < samples.count; i++) {
            const struct stored_sample *sample = &samples.items[i];
            uint32_t sample_group =
                subset->has_attribute_keys
                    ? ID_INTERN(&side->sample_groups, &(struct sample_group){sample->total, sample->attribute_key, {}})
                    : sample->total;
            sample_sum_add(&side->sample_groups.rows[sample_group].sample_sum, (struct sample_sum){1, sample->period});
            if (i < assignments.count)
                assignments.items[i].sample_group = sample_group;
        }
        TRY(add_sums(subset, side, &reader, &assignments));
    }
    return nullptr;
}

struct sample_ref subset_get_sample_ref(struct subset_side *side, uint32_t id, bool with_code)
{
    const struct sample_group *sample_group = &side->sample_groups.rows[id];
    struct callsite callsite = with_code ? callsite_tree_attribute_total(&side->callsites, sample_group->total)
                                         : (struct callsite){NO_ID, NO_ID, NO_ID};
    return (struct sample_ref){side->loaded_profile,
                               callsite.location,
                               callsite.frame,
                               side->loaded_profile->profile.totals.rows[sample_group->total].context,
                               sample_group->attribute_key,
                               &side->callsites,
                               &side->loaded_profile->profile.totals.rows[sample_group->total]};
}

static void clear_rejected_groups(struct subset_side *side, struct filter_evaluator *evaluator)
{
    for (uint32_t id = 0; id < side->sample_groups.count; id++) {
        struct sample_group *sample_group = &side->sample_groups.rows[id];
        if (!sample_group->sample_sum.sample_count)
            continue;
        if (!filter_evaluator_accepts_sample(
                evaluator, subset_get_sample_ref(side, id, evaluator->first_condition->grouping->is_code),
                sample_group->total))
            sample_group->sample_sum = (struct sample_sum){};
    }
}

static void apply_conditions(const struct selection *selection, struct subset_side *side, bool on_any_frame)
{
    for (size_t index = 0; index < selection->condition_count; index++) {
        SCOPED_VALUE(filter_evaluator) struct filter_evaluator evaluator = {};
        const struct condition *condition = &selection->conditions[index];
        if (condition->is_on_any_frame == on_any_frame && !condition->grouping->is_per_sample &&
            filter_evaluator_init(&evaluator, selection->conditions, selection->condition_count, index,
                                  &side->callsites))
            clear_rejected_groups(side, &evaluator);
    }
}

static void filter_frames(const struct frame_filter *frame_filter, struct subset_side *side)
{
    SCOPED(memory) bool *is_included = apply_frame_filter(&side->callsites, frame_filter);
    for (uint32_t id = 0; id < side->sample_groups.count; id++)
        if (!is_included[side->sample_groups.rows[id].total])
            side->sample_groups.rows[id].sample_sum = (struct sample_sum){};
}

static struct attribute_grouper create_attribute_grouper(const struct loaded_profile *loaded_profile,
                                                         const struct selection *selection)
{
    struct attribute_grouper grouper = {.loaded_profile = loaded_profile,
                                        .has_values = NEW_ARRAY(bool, loaded_profile->profile.totals.count)};
    for (size_t i = 0; i < selection->condition_count; i++)
        if (selection->conditions[i].grouping->is_per_sample)
            ARRAY_PUSH(&grouper.conditions, selection->conditions[i]);
    for (size_t i = 0; i < selection->groupings.count; i++)
        if (selection->groupings.items[i]->is_per_sample)
            grouping_list_add(&grouper.groupings, selection->groupings.items[i]);
    return grouper;
}

[[nodiscard]] static struct error *select_side(const struct subset *subset, const struct selection *selection,
                                               enum diff_side side_index)
{
    const struct loaded_profile *loaded_profile = subset->profile_set->profiles[side_index];
    struct subset_side *side = &subset->sides[side_index];
    SCOPED(memory) bool *is_cpu_time = find_cpu_time_events(subset->profile_set, side_index);
    *side = (struct subset_side){.loaded_profile = loaded_profile,
                                 .callsites = {loaded_profile, selection->stack_mode, selection->hides_inlines,
                                               selection->measure == MEASURE_WALL},
                                 .is_selected = select_totals(&loaded_profile->profile, selection, is_cpu_time),
                                 .attribute_grouper = create_attribute_grouper(loaded_profile, selection),
                                 .sum_count = 2 * selection->summed_attributes.count,
                                 .time_class_by_total =
                                     selection->classifies_time ? classify_totals(loaded_profile) : nullptr};
    TRY(sample_scaler_init(&side->sample_scaler, loaded_profile, selection->measure, subset->span, is_cpu_time));
    if (!time_span_is_all(subset->span) || subset->has_attribute_keys || side->attribute_grouper.conditions.count ||
        side->sum_count || sample_scaler_is_active(&side->sample_scaler))
        return create_groups_from_samples(subset, selection, side);
    create_groups_from_totals(side, false);
    return nullptr;
}

struct error *subset_create(const struct profile_set *profile_set, const struct selection *selection,
                            struct subset *subset)
{
    bool filters_frames = selection->frame_filter.hide_count || selection->frame_filter.root_count ||
                          selection->frame_filter.annotated_count;
    bool needs_code = filters_frames || selection->classifies_time;
    *subset = (struct subset){.profile_set = profile_set,
                              .span = selection->span,
                              .measure = selection->measure,
                              .summed_attributes = selection->summed_attributes,
                              .has_attribute_keys = grouping_list_is_per_sample(&selection->groupings),
                              .is_filtered = !time_span_is_all(selection->span) || selection->condition_count ||
                                             selection->frame_filter.root_count,
                              .sides = NEW_ARRAY(struct subset_side, DIFF_SIDE_COUNT)};
    for (size_t i = 0; i < selection->condition_count; i++)
        needs_code |= grouping_needs_code(selection->conditions[i].grouping);
    TRY(profile_set_load_tables(profile_set, needs_code));
    for (enum diff_side side_index = 0; side_index < profile_set->profile_count; side_index++) {
        struct subset_side *side = &subset->sides[side_index];
        TRY(select_side(subset, selection, side_index));
        // A hidden frame still matches conditions on any frame, but samples are no longer attributed to it.
        apply_conditions(selection, side, true);
        if (filters_frames)
            filter_frames(&selection->frame_filter, side);
        apply_conditions(selection, side, false);
    }
    return nullptr;
}

uint64_t *subset_count_samples_by_total(const struct subset_side *side)
{
    uint64_t *counts = NEW_ARRAY(uint64_t, side->loaded_profile->profile.totals.count);
    for (uint32_t id = 0; id < side->sample_groups.count; id++)
        counts[side->sample_groups.rows[id].total] += side->sample_groups.rows[id].sample_sum.sample_count;
    return counts;
}

bool subset_is_empty(const struct subset_side *side)
{
    for (uint32_t id = 0; id < side->sample_groups.count; id++)
        if (side->sample_groups.rows[id].sample_sum.sample_count)
            return false;
    return true;
}

void subset_release(struct subset *subset)
{
    for (size_t i = 0; subset->sides && i < DIFF_SIDE_COUNT; i++) {
        struct subset_side *side = &subset->sides[i];
        id_table_release(&side->sample_groups.table);
        callsite_tree_release(&side->callsites);
        attribute_grouper_release(&side->attribute_grouper);
        sample_scaler_release(&side->sample_scaler);
        free(side->is_selected);
        free(side->sums.items);
        free(side->time_class_by_total);
    }
    free(subset->sides);
    *subset = (struct subset){};
}
