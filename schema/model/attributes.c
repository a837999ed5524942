#include "schema/model/attributes.h"

#include "schema/model/hardware_labels.h"
#include "schema/model/sample_value.h"
#include "schema/model/thread_states.h"

const struct builtin_attribute builtin_attributes[] = {
    {{"cgroup", "Cgroup", ATTRIBUTE_TEXT}, "--all-cgroups"},
    {{LABEL_DATA_ADDRESS, "Data Address", ATTRIBUTE_ADDRESS, .is_per_sample = true}, "--data"},
    {{LABEL_WAIT_REASON, "Wait Reason", ATTRIBUTE_TEXT}, RECORD_WAITS, .is_internal = true},
    {{LABEL_WAKER, "Waker", ATTRIBUTE_TEXT}, RECORD_WAKERS, .is_internal = true},
    {{LABEL_WAKER_ID, "Waker TID", ATTRIBUTE_NUMBER}, RECORD_WAKERS, .is_internal = true},
    {{LABEL_WAKER_STACK, "Waker Stack", ATTRIBUTE_STACK}, RECORD_WAKERS, .is_internal = true},
    {{LABEL_SOFTIRQ_THREAD, "Softirq Thread", ATTRIBUTE_TEXT}, RECORD_WAKERS, .is_internal = true},
    {{LABEL_WAKEUP, "Wakeup", ATTRIBUTE_TEXT}, RECORD_SWITCHES, .is_internal = true},
    {{LABEL_SYNC_OBJECT, "Sync Object", ATTRIBUTE_TEXT}, RECORD_FUTEXES, .is_internal = true},
    {{LABEL_SYNC_VARIABLE, "Sync Variable", ATTRIBUTE_STACK}, RECORD_FUTEXES, .is_internal = true},
    {{LABEL_TIME_CLASS, "Time Class", ATTRIBUTE_TEXT}, "", .is_internal = true},
    {{LABEL_MEMORY_LEVEL, "Memory Level", ATTRIBUTE_TEXT}, RECORD_ACCESSES},
    {{LABEL_ACCESS, "Memory Access", ATTRIBUTE_TEXT}, RECORD_ACCESSES},
    {{LABEL_SNOOP, "Snoop", ATTRIBUTE_TEXT}, RECORD_ACCESSES, .is_internal = true},
    {{LABEL_LATENCY, "Latency", ATTRIBUTE_NUMBER, .is_per_sample = true}, RECORD_ACCESSES, .is_internal = true},
    {{LABEL_DATA_VARIABLE, "Data Variable", ATTRIBUTE_STACK}, "--data", .is_internal = true},
    {{LABEL_BRANCH_TARGET, "Branch Target", ATTRIBUTE_STACK}, RECORD_BRANCHES, .is_internal = true},
    {{LABEL_BRANCH_RUN_END, "Branch Run End", ATTRIBUTE_STACK}, RECORD_BRANCHES, .is_internal = true},
    {{LABEL_PREDICTION, "Prediction", ATTRIBUTE_TEXT}, RECORD_BRANCHES, .is_internal = true},
    {{LABEL_BRANCH_IS_TIMED, "Branch Is Timed", ATTRIBUTE_NUMBER}, RECORD_BRANCHES, .is_internal = true},
};
const size_t builtin_attribute_count = COUNT_OF(builtin_attributes);

const struct builtin_attribute *builtin_attribute_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(builtin_attributes); i++)
        if (string_equals(builtin_attributes[i].attribute.name, name))
            return &builtin_attributes[i];
    return nullptr;
}

struct attribute attribute_from_name(const char *name)
{
    const struct builtin_attribute *builtin = builtin_attribute_find(name);
    if (builtin)
        return builtin->attribute;
    if (string_starts_with(name, FIELD_PREFIX))
        return (struct attribute){name, name + strlen(FIELD_PREFIX), ATTRIBUTE_NUMBER, .is_per_sample = true};
    return (struct attribute){name, name, ATTRIBUTE_NUMBER};
}
