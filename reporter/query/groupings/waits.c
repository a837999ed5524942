#include "reporter/query/groupings/waits.h"

#include "reporter/query/groupings/kernel_stack.h"

#include <inttypes.h>

static const struct label *find_label(const struct sample_ref *sample_ref, const char *attribute)
{
    return loaded_profile_find_label(sample_ref->loaded_profile, sample_ref->context, attribute);
}

uint32_t sample_ref_get_label_stack(const struct sample_ref *sample_ref, const char *attribute)
{
    const struct label *label = find_label(sample_ref, attribute);
    return label && label->number < sample_ref->loaded_profile->profile.stacks.count ? (uint32_t)label->number : NO_ID;
}

const struct function *sample_ref_get_label_variable(const struct sample_ref *sample_ref, const char *attribute)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    uint32_t stack = sample_ref_get_label_stack(sample_ref, attribute);
    const struct location *location =
        stack == NO_ID ? nullptr : &profile->locations.rows[profile->stacks.rows[stack].location];
    if (!location || location->level < LEVEL_SYMBOLS)
        return nullptr;
    return &profile->functions.rows[profile->frames.rows[location->frame].function];
}

static struct cell get_reason_cell(const struct sample_ref *sample_ref)
{
    const struct profile *profile = &sample_ref->loaded_profile->profile;
    const struct label *reason = find_label(sample_ref, LABEL_WAIT_REASON);
    enum event_role role = profile->events.rows[profile->contexts.rows[sample_ref->context].event].role;
    if (role == ROLE_RUNNING || !role_is_state(role))
        return TEXT_CELL("running");
    if (reason)
        return TEXT_CELL(reason->text);
    return role == ROLE_BLOCKED ? TEXT_CELL("blocked") : UNKNOWN_CELL;
}

// Whether a softirq ended the wait while an unrelated thread was running.
static bool is_woken_by_unrelated_softirq(const struct sample_ref *sample_ref)
{
    return find_label(sample_ref, LABEL_SOFTIRQ_THREAD) &&
           !is_local_packet_delivery_stack(&sample_ref->loaded_profile->profile,
                                           sample_ref_get_label_stack(sample_ref, LABEL_WAKER_STACK));
}

static const struct label *find_waker_id(const struct sample_ref *sample_ref)
{
    return is_woken_by_unrelated_softirq(sample_ref) ? nullptr : find_label(sample_ref, LABEL_WAKER_ID);
}

static struct cell get_waker_name_cell(const struct sample_ref *sample_ref)
{
    const struct label *name = find_label(sample_ref, LABEL_SOFTIRQ_THREAD);
    if (!name || is_woken_by_unrelated_softirq(sample_ref))
        name = find_label(sample_ref, LABEL_WAKER);
    return name ? TEXT_CELL(name->text) : UNKNOWN_CELL;
}

static struct cell get_waker_cell(const struct sample_ref *sample_ref)
{
    struct cell name = get_waker_name_cell(sample_ref);
    const struct label *id = find_waker_id(sample_ref);
    if (name.kind != CELL_TEXT || !id)
        return name;
    return TEXT_CELL(string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "%s (TID: %" PRIu64 ")",
                                        name.text, id->number));
}

// False if the waker has no stack.
static bool find_waker(const struct sample_ref *sample_ref, struct sample_ref *waker)
{
    uint32_t stack = sample_ref_get_label_stack(sample_ref, LABEL_WAKER_STACK);
    if (stack == NO_ID || !sample_ref->callsites || is_woken_by_unrelated_softirq(sample_ref))
        return false;
    struct callsite callsite = callsite_tree_attribute_stack(sample_ref->callsites, stack);
    *waker = (struct sample_ref){sample_ref->loaded_profile, callsite.location, callsite.frame, NO_ID, NO_ID};
    return true;
}

static struct cell get_waker_function_cell(const struct sample_ref *sample_ref)
{
    struct sample_ref waker;
    if (find_waker(sample_ref, &waker))
        return grouping_get_cell(&groupings[BY_FUNCTION], &waker);
    return find_waker_id(sample_ref) ? UNKNOWN_CELL : get_waker_name_cell(sample_ref);
}

static struct cell get_waker_full_name_cell(const struct sample_ref *sample_ref)
{
    struct sample_ref waker;
    return find_waker(sample_ref, &waker) ? get_full_name_cell(&waker) : UNKNOWN_CELL;
}

static uint64_t get_waker_function_key(const struct sample_ref *sample_ref)
{
    struct sample_ref waker;
    if (find_waker(sample_ref, &waker))
        return grouping_get_key(&groupings[BY_FUNCTION], &waker);
    struct cell cell = get_waker_function_cell(sample_ref);
    return cell.kind == CELL_TEXT ? hash_string(cell.text) : 0;
}

static struct cell get_sync_description_cell(const struct sample_ref *sample_ref)
{
    const struct label *object = find_label(sample_ref, LABEL_SYNC_OBJECT);
    if (!object || *object->text)
        return object ? TEXT_CELL(object->text) : UNKNOWN_CELL;
    return TEXT_CELL(
        string_pool_format(&sample_ref->loaded_profile->cache->cell_texts, "futex 0x%" PRIx64, object->number));
}

static struct cell get_sync_object_cell(const struct sample_ref *sample_ref)
{
    const struct function *variable = sample_ref_get_label_variable(sample_ref, LABEL_SYNC_VARIABLE);
    return variable ? TEXT_CELL(variable->name) : get_sync_description_cell(sample_ref);
}

static uint64_t get_sync_object_key(const struct sample_ref *sample_ref)
{
    const struct function *variable = sample_ref_get_label_variable(sample_ref, LABEL_SYNC_VARIABLE);
    if (variable)
        return sample_ref->loaded_profile->function_keys[variable - sample_ref->loaded_profile->profile.functions.rows];
    struct cell cell = get_sync_description_cell(sample_ref);
    return cell.kind == CELL_TEXT ? hash_string(cell.text) : 0;
}

static struct cell get_wakeup_cell(const struct sample_ref *sample_ref)
{
    const struct label *wakeup = find_label(sample_ref, LABEL_WAKEUP);
    return wakeup ? TEXT_CELL(wakeup->text) : UNKNOWN_CELL;
}

static const struct grouping waker_name_grouping = {"waker",
                                                    "Waker",
                                                    nullptr,
                                                    get_waker_name_cell,
                                                    .needs_names = true,
                                                    .is_wait_only = true,
                                                    .attribute = LABEL_WAKER};

const struct grouping wait_groupings[WAIT_GROUPING_COUNT] = {
    [BY_WAIT_REASON] = {"wait-reason", "Wait Reason", nullptr, get_reason_cell, .is_wait_only = true},
    [BY_WAKER] = {"waker", "Waker", nullptr, get_waker_cell, get_waker_name_cell, .needs_names = true,
                  .is_wait_only = true, .attribute = LABEL_WAKER, .diff_substitute = &waker_name_grouping},
    [BY_WAKER_FUNCTION] = {"waker-function", "Waker Function", get_waker_function_key, get_waker_function_cell,
                           get_waker_full_name_cell, .needs_names = true, .is_wait_only = true,
                           .attribute = LABEL_WAKER_STACK},
    [BY_SYNC_OBJECT] = {"sync-object", "Sync Object", get_sync_object_key, get_sync_object_cell,
                        get_sync_description_cell, .needs_names = true, .is_wait_only = true,
                        .attribute = LABEL_SYNC_OBJECT},
    [BY_WAKEUP] = {"wakeup", "Wakeup", nullptr, get_wakeup_cell, .is_wait_only = true, .attribute = LABEL_WAKEUP},
};
