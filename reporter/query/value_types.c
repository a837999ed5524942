#include "reporter/query/value_types.h"

#include "reporter/query/events/event_list.h"
#include "schema/model/metrics.h"

static void allocate_event_index(struct value_types *value_types, const struct profile_set *profile_set)
{
    for (enum diff_side side = 0; side < profile_set->profile_count && !value_types->value_types_by_event[side];
         side++) {
        value_types->event_counts[side] = profile_set->profiles[side]->profile.events.count;
        value_types->value_types_by_event[side] = NEW_ARRAY(id_list, value_types->event_counts[side]);
    }
}

static void add_value_type(struct value_types *value_types, struct value_type value_type,
                           const event_list *source_events)
{
    ARRAY_EACH(source_event, source_events) {
        ARRAY_PUSH(&value_types->value_types_by_event[source_event->side][source_event->id],
                   (uint32_t)value_types->list.count);
        value_types->time_is_estimated |= value_type.is_time && source_event->event->role == ROLE_CYCLES;
    }
    ARRAY_PUSH(&value_types->list, value_type);
}

uint32_t value_types_add_without_events(struct value_types *value_types, const struct profile_set *profile_set,
                                        struct value_type value_type)
{
    allocate_event_index(value_types, profile_set);
    ARRAY_PUSH(&value_types->list, value_type);
    return (uint32_t)value_types->list.count - 1;
}

void value_types_bind_event(struct value_types *value_types, uint32_t value_type, enum diff_side side, uint32_t event)
{
    ARRAY_PUSH(&value_types->value_types_by_event[side][event], value_type);
}

static int compare_event_refs(const void *left, const void *right)
{
    const struct event_ref *a = left, *b = right;
    return a->position != b->position ? COMPARE(a->position, b->position) : strcmp(a->title, b->title);
}

struct titled_value_type {
    struct hash128 title;
    uint32_t value_type;
};

struct error *value_types_add_per_event(struct value_types *value_types, const struct profile_set *profile_set,
                                        const char *event)
{
    SCOPED(array) event_list events = {};
    SCOPED(id_table) ID_TABLE(struct titled_value_type, value_type) titles = {};
    allocate_event_index(value_types, profile_set);
    TRY(list_sampled_events(profile_set, event, &events));
    ARRAY_SORT(&events, compare_event_refs);
    ARRAY_EACH(event_ref, &events) {
        struct titled_value_type new_entry = {hash128_compute(event_ref->title, strlen(event_ref->title)),
                                              (uint32_t)value_types->list.count};
        uint32_t value_type = ID_ROW(&titles, &new_entry)->value_type;
        if (value_type == new_entry.value_type)
            ARRAY_PUSH(&value_types->list, (struct value_type){.event = event_ref->title});
        ARRAY_PUSH(&value_types->value_types_by_event[event_ref->side][event_ref->id], value_type);
    }
    return nullptr;
}

// Adds the first event together with its variants or, if `is_user_selected`, with all of `events`.
static void add_first_event(struct value_types *value_types, const event_list *events, bool is_user_selected)
{
    SCOPED(array) event_list source_events = {};
    const struct event_ref *first_event = events->items;
    ARRAY_EACH(event_ref, events)
        if (compare_event_refs(event_ref, first_event) < 0)
            first_event = event_ref;
    struct value_type value_type = {.event = first_event->title};
    ARRAY_EACH(event_ref, events) {
        bool is_same = string_equals(event_ref->title, first_event->title);
        bool is_variant =
            !event_ref_is_duplicate(event_ref) && string_equals(event_ref->event->family, first_event->event->family);
        if (!is_same && !is_variant && !is_user_selected)
            continue;
        ARRAY_PUSH(&source_events, *event_ref);
        if (!is_same)
            value_type.event = first_event->event->family;
    }
    add_value_type(value_types, value_type, &source_events);
}

static bool has_event_on_side(const event_list *events, enum diff_side side)
{
    ARRAY_EACH(event_ref, events)
        if (event_ref->side == side)
            return true;
    return false;
}

static bool has_only_clock_events(const event_list *events)
{
    ARRAY_EACH(event_ref, events)
        if (event_ref->event->role != ROLE_CLOCK)
            return false;
    return true;
}

// A side without the event would appear to have zero cost.
[[nodiscard]] static struct error *check_both_sides(const struct value_types *value_types,
                                                    const struct profile_set *profile_set, const char *name,
                                                    const char *hint)
{
    uint32_t value_type = (uint32_t)value_types->list.count - 1;
    for (enum diff_side side = 0; profile_set->profile_count == DIFF_SIDE_COUNT && side < DIFF_SIDE_COUNT; side++) {
        bool is_measured = !profile_set->profiles[side]->profile.contexts.count;
        for (uint32_t id = 0; id < value_types->event_counts[side]; id++) {
            const id_list *value_type_ids = &value_types->value_types_by_event[side][id];
            is_measured |= value_type_ids->count && ARRAY_LAST(value_type_ids) == value_type;
        }
        if (!is_measured)
            return error_new("%s has no samples of %s, so the two cannot be compared by it; %s",
                             profile_set->profiles[side]->name, name, hint);
    }
    return nullptr;
}

struct error *value_types_add_primary(struct value_types *value_types, const struct profile_set *profile_set,
                                      const char *event)
{
    SCOPED(array) event_list events = {};
    allocate_event_index(value_types, profile_set);
    TRY(list_sampled_events(profile_set, event, &events));
    SCOPED(array) event_list time_events = event_list_select_best(&events, rank_time_event);
    bool measures_time = !event || has_only_clock_events(&events);
    for (enum diff_side side = 0; side < profile_set->profile_count; side++)
        measures_time &= has_event_on_side(&time_events, side) || !has_event_on_side(&events, side);
    value_types->input_count = event_list_count_inputs(&events);
    if (measures_time) {
        size_t missing_input_count = value_types->input_count - event_list_count_inputs(&time_events);
        add_value_type(value_types,
                       (struct value_type){.is_time = true,
                                           .title = measure_traits[MEASURE_CPU].title,
                                           .missing_input_count = missing_input_count},
                       &time_events);
    } else {
        add_first_event(value_types, &events, event != nullptr);
    }
    const char *name = measures_time ? event : ARRAY_LAST(&value_types->list).event;
    return check_both_sides(value_types, profile_set, name, "choose another with -event");
}

static bool has_attribute_values(const struct subset *subset, const struct event_ref *event_ref)
{
    const struct subset_side *side = &subset->sides[event_ref->side];
    const struct profile *profile = &side->loaded_profile->profile;
    for (uint32_t id = 0; id < profile->totals.count; id++)
        if (side->attribute_grouper.has_values[id] &&
            profile->contexts.rows[profile->totals.rows[id].context].event == event_ref->id)
            return true;
    return false;
}

void value_types_list_events_with_values(const struct subset *subset, string_list *titles)
{
    if (!subset->has_attribute_keys && !subset->sides->attribute_grouper.conditions.count)
        return;
    SCOPED(array) event_list sampled_events = profile_set_list_events(subset->profile_set, SAMPLED_EVENTS);
    SCOPED(array) event_list time_events = event_list_select_best(&sampled_events, rank_time_event);
    SCOPED(array) event_list matching_events = {};
    ARRAY_EACH(event_ref, &time_events)
        if (has_attribute_values(subset, event_ref))
            return;
    ARRAY_EACH(event_ref, &sampled_events)
        if (has_attribute_values(subset, event_ref))
            ARRAY_PUSH(&matching_events, *event_ref);
    event_list_collect_titles(&matching_events, titles);
}

bool is_operand_available(const struct profile_set *profile_set, const char *event, const char *operand)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(profile_set, SAMPLED_EVENTS);
    SCOPED(array) event_list named_events = event_list_select_by_name(&sampled_events, event);
    event_ranker *rank = find_event_ranker(operand);
    ARRAY_EACH(event_ref, &named_events)
        if (rank && rank(event_ref->event))
            return true;
    return false;
}

[[nodiscard]] static struct error *make_unknown_event_error(const event_list *recorded_events, const char *name)
{
    SCOPED(array) string_list titles = {};
    SCOPED_STRBUF(title_list);
    event_list_collect_titles(recorded_events, &titles);
    ARRAY_EACH(title, &titles)
        strbuf_append_item(&title_list, ", ", *title);
    return error_new_usage("unknown event '%s'; the recorded events are: %s", name,
                           title_list.length ? strbuf_get_string(&title_list) : "none");
}

struct error *value_types_add_operand(struct value_types *value_types, const struct profile_set *profile_set,
                                      const char *operand)
{
    event_ranker *rank = find_event_ranker(operand);
    // An event that was recorded but has no samples is valid, and sums to zero.
    SCOPED(array) event_list events = profile_set_list_events(profile_set, rank ? SAMPLED_EVENTS : RECORDED_EVENTS);
    SCOPED(array)
    event_list source_events =
        rank ? event_list_select_best(&events, rank) : event_list_select_by_name(&events, operand);
    if (!source_events.count)
        return make_unknown_event_error(&events, operand);
    allocate_event_index(value_types, profile_set);
    value_types->input_count = MAX(value_types->input_count, event_list_count_inputs(&events));
    add_value_type(value_types,
                   (struct value_type){.event = rank ? nullptr : operand,
                                       .is_time = rank == rank_time_event,
                                       .title = measure_traits[MEASURE_CPU].title,
                                       .missing_input_count =
                                           event_list_count_inputs(&events) - event_list_count_inputs(&source_events)},
                   &source_events);
    return rank ? nullptr : check_both_sides(value_types, profile_set, operand, "leave it out of the formula");
}

void value_types_add_states(struct value_types *value_types, const struct profile_set *profile_set, const char *title,
                            state_set states, bool with_cpu_time)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(profile_set, SAMPLED_EVENTS);
    SCOPED(array)
    event_list source_events =
        with_cpu_time ? event_list_select_best(&sampled_events, rank_time_event) : (event_list){};
    allocate_event_index(value_types, profile_set);
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct event *events = profile_set->profiles[side]->profile.events.rows;
        for (uint32_t id = 0; id < value_types->event_counts[side]; id++)
            if (state_set_contains_event(states, &events[id]))
                ARRAY_PUSH(&source_events, (struct event_ref){.event = &events[id], .id = id, .side = side});
    }
    add_value_type(value_types, (struct value_type){.is_time = true, .title = title}, &source_events);
}

void value_types_add_measure(struct value_types *value_types, const struct profile_set *profile_set,
                             enum measure measure)
{
    const struct measure_traits *traits = &measure_traits[measure];
    value_types_add_states(value_types, profile_set, traits->title, traits->counted_states, traits->counts_cpu_time);
}

void value_types_add_time_class(struct value_types *value_types, uint32_t parent_id, enum time_class time_class)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        for (uint32_t id = 0; id < value_types->event_counts[side]; id++) {
            id_list *value_type_ids = &value_types->value_types_by_event[side][id];
            for (size_t i = 0; i < value_type_ids->count; i++)
                if (value_type_ids->items[i] == parent_id)
                    ARRAY_PUSH(value_type_ids, (uint32_t)value_types->list.count);
        }
    }
    ARRAY_PUSH(&value_types->list,
               (struct value_type){.is_time = true, .title = time_class_titles[time_class], .time_class = time_class});
}

// Only events that have the attribute contribute to its sums, so that other events add no empty rows.
static bool has_summed_values(const struct subset_side *side, uint32_t event, size_t sum_index)
{
    for (uint32_t id = 0; id < side->sample_groups.count && side->sums.count; id++)
        if (sample_group_get_context(side, id)->event == event &&
            sample_group_get_attribute_sum(side, id, sum_index)[0].sample_count +
                sample_group_get_attribute_sum(side, id, sum_index)[1].sample_count)
            return true;
    return false;
}

void value_types_add_sums(struct value_types *value_types, const struct subset *subset, const char *event,
                          const char *attribute)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(subset->profile_set, SAMPLED_EVENTS);
    SCOPED(array) event_list named_events = event_list_select_by_name(&sampled_events, event);
    SCOPED(array) event_list source_events = {};
    size_t sum_index = 0;
    while (!string_equals(subset->summed_attributes.items[sum_index / 2], attribute))
        sum_index += 2;
    ARRAY_EACH(event_ref, &named_events)
        if (has_summed_values(&subset->sides[event_ref->side], event_ref->id, sum_index))
            ARRAY_PUSH(&source_events, *event_ref);
    allocate_event_index(value_types, subset->profile_set);
    add_value_type(value_types, (struct value_type){.event = attribute, .sum_ordinal = sum_index + 1}, &source_events);
    add_value_type(value_types, (struct value_type){.event = attribute, .sum_ordinal = sum_index + 2}, &source_events);
}

void value_types_release(struct value_types *value_types)
{
    for (enum diff_side side = 0; side < DIFF_SIDE_COUNT; side++) {
        for (uint32_t id = 0; id < value_types->event_counts[side]; id++)
            free(value_types->value_types_by_event[side][id].items);
        free(value_types->value_types_by_event[side]);
        free(value_types->traits_by_context[side]);
    }
    free(value_types->list.items);
    *value_types = (struct value_types){};
}
