// The values that a query sums. A value type is one sum in each row, and each event of a profile contributes to any
// number of value types.
#pragma once

#include "reporter/query/subset.h"

struct value_type {
    const char *event;          // nullptr if the event is chosen by role.
    bool is_time;               // In nanoseconds. Otherwise it is the event's count.
    const char *title;          // Used if is_time is set.
    enum time_class time_class; // The only class that is counted, or CLASS_ANY.
    size_t sum_ordinal;         // 1 + the index of the attribute sum that replaces the event count, or 0.
    bool counts_samples;        // The value is the sample count, regardless of periods.
    uint32_t traits;            // Bits that must all be set in a context's traits_by_context.
    // The number of inputs that have samples, but no event that contributes to this value type.
    size_t missing_input_count;
};

// A zeroed struct is empty.
struct value_types {
    ARRAY(struct value_type) list;
    id_list *value_types_by_event[DIFF_SIDE_COUNT];
    uint32_t event_counts[DIFF_SIDE_COUNT];
    uint32_t *traits_by_context[DIFF_SIDE_COUNT]; // Owned, or nullptr. A context without traits is in no row.
    size_t input_count;
    bool time_is_estimated;
};

// Adds a value type that no event contributes to yet, and returns its id.
uint32_t value_types_add_without_events(struct value_types *value_types, const struct profile_set *profile_set,
                                        struct value_type value_type);
void value_types_bind_event(struct value_types *value_types, uint32_t value_type, enum diff_side side, uint32_t event);
// In the functions below, `event` restricts the choice to the events of that name, unless it is nullptr.
// Adds CPU time or, if no event measures time, the first sampled event.
[[nodiscard]] struct error *value_types_add_primary(struct value_types *value_types,
                                                    const struct profile_set *profile_set, const char *event);
// Lists the titles of the sampled events that have values for the subset's per-sample groupings and conditions. Lists
// none if a CPU time event has such values.
void value_types_list_events_with_values(const struct subset *subset, string_list *titles);
[[nodiscard]] struct error *value_types_add_per_event(struct value_types *value_types,
                                                      const struct profile_set *profile_set, const char *event);
// Whether `operand` is a role of schema/model/metrics.h, and a sampled event has that role.
bool is_operand_available(const struct profile_set *profile_set, const char *event, const char *operand);
// `operand` is a role or the name of a recorded event. The new value type is the last of the list.
[[nodiscard]] struct error *value_types_add_operand(struct value_types *value_types,
                                                    const struct profile_set *profile_set, const char *operand);
// Adds the primary value type of a measure other than CPU time.
void value_types_add_measure(struct value_types *value_types, const struct profile_set *profile_set,
                             enum measure measure);
// Adds the time in `states` and, if `with_cpu_time` is set, the time of the CPU samples.
void value_types_add_states(struct value_types *value_types, const struct profile_set *profile_set, const char *title,
                            state_set states, bool with_cpu_time);
// Adds the part of value type `parent_id` that is in `time_class`. The selection must have classifies_time set.
void value_types_add_time_class(struct value_types *value_types, uint32_t parent_id, enum time_class time_class);
// Adds two value types: the sums of the positive and of the negative values of `attribute`, which must be one of the
// subset's summed attributes. Each counts the samples that have such a value.
void value_types_add_sums(struct value_types *value_types, const struct subset *subset, const char *event,
                          const char *attribute);
void value_types_release(struct value_types *value_types);
