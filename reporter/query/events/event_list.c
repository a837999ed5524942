#include "reporter/query/events/event_list.h"

#include "base/cli/options.h"
#include "schema/model/metrics.h"

#include <limits.h>
#include <strings.h>

event_list profile_set_list_events(const struct profile_set *profile_set, enum event_scope event_scope)
{
    event_list list = {};
    for (enum diff_side side = 0; side < profile_set->profile_count; side++) {
        const struct loaded_profile *loaded_profile = profile_set->profiles[side];
        const struct profile *profile = &loaded_profile->profile;
        SCOPED(memory) bool *has_samples = NEW_ARRAY(bool, profile->events.count);
        for (uint32_t id = 0; id < profile->contexts.count; id++)
            has_samples[profile->contexts.rows[id].event] = true;
        for (uint32_t id = 0, first_index = 0; id < profile->events.count; id++) {
            if (profile->events.rows[id].input != profile->events.rows[first_index].input)
                first_index = id;
            if (!role_is_derived(profile->events.rows[id].role) && (has_samples[id] || event_scope == RECORDED_EVENTS))
                ARRAY_PUSH(&list, (struct event_ref){&profile->events.rows[id], loaded_profile->event_titles[id], id,
                                                     id - first_index, side});
        }
    }
    return list;
}

size_t event_list_find_input_end(const event_list *list, size_t first_index)
{
    const struct event_ref *first_event = &list->items[first_index];
    size_t end_index = first_index + 1;
    while (end_index < list->count && list->items[end_index].side == first_event->side &&
           list->items[end_index].event->input == first_event->event->input)
        end_index++;
    return end_index;
}

size_t event_list_count_inputs(const event_list *list)
{
    size_t count = 0;
    for (size_t first_index = 0; first_index < list->count; first_index = event_list_find_input_end(list, first_index))
        count++;
    return count;
}

bool event_ref_is_duplicate(const struct event_ref *event_ref)
{
    return event_ref->title != event_ref->event->name;
}

unsigned rank_time_event(const struct event *event)
{
    static const unsigned ranks[ROLE_COUNT] = {[ROLE_CLOCK] = 1, [ROLE_REFERENCE_CYCLES] = 2, [ROLE_CYCLES] = 3};
    return event->ns_per_count > 0 ? ranks[event->role] : 0;
}

static unsigned rank_cycles_event(const struct event *event)
{
    return event->role == ROLE_CYCLES;
}

static unsigned rank_instructions_event(const struct event *event)
{
    return event->role == ROLE_INSTRUCTIONS;
}

event_ranker *find_event_ranker(const char *operand)
{
    static const struct {
        const char *operand;
        event_ranker *rank;
    } roles[] = {{OPERAND_TIME, rank_time_event},
                 {OPERAND_CYCLES, rank_cycles_event},
                 {OPERAND_INSTRUCTIONS, rank_instructions_event}};
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (string_equals(operand, roles[i].operand))
            return roles[i].rank;
    return nullptr;
}

event_list event_list_select_best(const event_list *list, event_ranker *rank)
{
    event_list selected_events = {};
    for (size_t first_index = 0, end_index; first_index < list->count; first_index = end_index) {
        const struct event *best_event = nullptr;
        end_index = event_list_find_input_end(list, first_index);
        unsigned best_rank = UINT_MAX;
        for (size_t i = first_index; i < end_index; i++) {
            unsigned event_rank = rank(list->items[i].event);
            if (event_rank && event_rank < best_rank) {
                best_rank = event_rank;
                best_event = list->items[i].event;
            }
        }
        for (const struct event_ref *event_ref = list->items + first_index;
             best_event && event_ref < list->items + end_index; event_ref++)
            if (event_ref->event == best_event ||
                (event_ref->event->family == best_event->family && !event_ref_is_duplicate(event_ref)))
                ARRAY_PUSH(&selected_events, *event_ref);
    }
    return selected_events;
}

enum name_match { NAME_MATCH_NONE, NAME_MATCH_WITHOUT_MODIFIERS, NAME_MATCH_FAMILY, NAME_MATCH_TITLE };

static enum name_match match_event_name(const struct event_ref *event_ref, const char *name)
{
    const char *family = event_ref->event->family;
    size_t length = strlen(name);
    if (strcasecmp(event_ref->title, name) == 0)
        return NAME_MATCH_TITLE;
    if (event_ref_is_duplicate(event_ref) || strncasecmp(family, name, length) != 0)
        return NAME_MATCH_NONE;
    if (!family[length])
        return NAME_MATCH_FAMILY;
    return family[length] == ':' ? NAME_MATCH_WITHOUT_MODIFIERS : NAME_MATCH_NONE;
}

event_list event_list_select_by_name(const event_list *list, const char *name)
{
    event_list selected_events = {};
    for (size_t first_index = 0, end_index; first_index < list->count; first_index = end_index) {
        enum name_match best_match = NAME_MATCH_NONE;
        end_index = event_list_find_input_end(list, first_index);
        for (size_t i = first_index; name && i < end_index; i++)
            best_match = MAX(best_match, match_event_name(&list->items[i], name));
        for (size_t i = first_index; i < end_index; i++)
            if (!name || (best_match != NAME_MATCH_NONE && match_event_name(&list->items[i], name) == best_match))
                ARRAY_PUSH(&selected_events, list->items[i]);
    }
    return selected_events;
}

void event_list_collect_titles(const event_list *list, string_list *titles)
{
    SCOPED_VALUE(string_pool) struct string_pool unique_titles = {};
    ARRAY_EACH(event_ref, list)
        if (string_pool_add_new(&unique_titles, event_ref->title))
            ARRAY_PUSH(titles, event_ref->title);
}

struct error *list_sampled_events(const struct profile_set *profile_set, const char *event, event_list *list)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(profile_set, SAMPLED_EVENTS);
    SCOPED(array) string_list titles = {};
    *list = event_list_select_by_name(&sampled_events, event);
    if (list->count || !event)
        return nullptr;
    event_list_collect_titles(&sampled_events, &titles);
    return error_new_unknown_word("sampled event", event, &titles);
}

static bool has_label(const struct loaded_profile *loaded_profile, uint32_t event, const char *attribute)
{
    for (uint32_t id = 0; id < loaded_profile->profile.contexts.count; id++)
        if (loaded_profile->profile.contexts.rows[id].event == event &&
            loaded_profile_find_label(loaded_profile, id, attribute))
            return true;
    return false;
}

void list_event_titles_with_label(const struct profile_set *profile_set, const char *attribute, string_list *titles)
{
    SCOPED(array) event_list sampled_events = profile_set_list_events(profile_set, SAMPLED_EVENTS);
    SCOPED(array) event_list matching_events = {};
    ARRAY_EACH(event_ref, &sampled_events) {
        if (!has_label(profile_set->profiles[event_ref->side], event_ref->id, attribute))
            continue;
        if (rank_time_event(event_ref->event))
            return;
        ARRAY_PUSH(&matching_events, *event_ref);
    }
    event_list_collect_titles(&matching_events, titles);
}
