// The samples of a profile set that a selection matches. Creating a subset does not modify the profiles, so several
// subsets can coexist.
#pragma once

#include "reporter/query/events/time_class.h"
#include "reporter/query/frame_filter.h"
#include "reporter/query/profile_set.h"
#include "reporter/query/samples/attribute_grouper.h"
#include "reporter/query/samples/sample_scaler.h"

struct sample_sum {
    uint64_t sample_count, value;
};

static inline void sample_sum_add(struct sample_sum *sum, struct sample_sum increment)
{
    sum->sample_count += increment.sample_count;
    sum->value = add_saturating(sum->value, increment.value);
}

static inline uint64_t sample_sum_get_weight(struct sample_sum sum, bool counts_samples)
{
    return counts_samples ? sum.sample_count : sum.value;
}

// Which samples count, and which frames they are attributed to.
struct selection {
    const struct condition *conditions;
    size_t condition_count;
    struct frame_filter frame_filter;
    struct time_span span;
    enum stack_mode stack_mode;
    bool hides_inlines;
    enum measure measure;
    bool includes_sampled_events;      // Even if the measure does not count them.
    struct grouping_list groupings;    // The per-sample ones among them get attribute keys.
    bool has_unlimited_attribute_keys; // Ignore ATTRIBUTE_KEY_LIMIT.
    string_list summed_attributes;     // Per-sample attributes to sum in each sample group.
    bool classifies_time;
};

#define SELECT_ALL ((struct selection){.span = {0, UINT64_MAX}, .stack_mode = STACK_AS_RECORDED})

// The selected samples of one total that have one attribute key. Without attribute keys, a group has the id of its
// total.
struct sample_group {
    uint32_t total, attribute_key;
    struct sample_sum sample_sum; // The value is the event count. Zero if a condition rejects the group.
};

struct subset_side {
    const struct loaded_profile *loaded_profile;
    ID_TABLE(struct sample_group, sample_sum) sample_groups;
    struct callsite_tree callsites;
    bool *is_selected; // For each total: whether the measure selects its event.
    struct attribute_grouper attribute_grouper;
    struct sample_scaler sample_scaler;
    size_t sum_count; // Two for each summed attribute: of its positive values, and of its negative ones.
    ARRAY(struct sample_sum) sums;
    uint8_t *time_class_by_total; // nullptr unless time is classified.
};

struct subset {
    const struct profile_set *profile_set;
    struct time_span span;
    enum measure measure;
    string_list summed_attributes; // Borrowed from the selection.
    bool has_attribute_keys, is_filtered;
    struct subset_side *sides; // One for each profile.
};

// The subset must be released even if this fails.
[[nodiscard]] struct error *subset_create(const struct profile_set *profile_set, const struct selection *selection,
                                          struct subset *subset);
// Returns a sample that represents the group. It has a location and a frame only if `with_code` is set, which requires
// the code tables.
struct sample_ref subset_get_sample_ref(struct subset_side *side, uint32_t sample_group, bool with_code);
// Replaces `samples` with the chunk's samples that are in the side's sample groups.
[[nodiscard]] struct error *subset_read_chunk(struct subset_side *side, struct chunk_reader *reader,
                                              const struct listed_chunk *chunk, stored_samples *samples);
// Returns each total's sample count, for coverage_compute. The caller frees the array.
uint64_t *subset_count_samples_by_total(const struct subset_side *side);
bool subset_is_empty(const struct subset_side *side);
void subset_release(struct subset *subset);

static inline uint32_t sample_group_get_context_id(const struct subset_side *side, uint32_t sample_group)
{
    return side->loaded_profile->profile.totals.rows[side->sample_groups.rows[sample_group].total].context;
}

static inline const struct context *sample_group_get_context(const struct subset_side *side, uint32_t sample_group)
{
    return &side->loaded_profile->profile.contexts.rows[sample_group_get_context_id(side, sample_group)];
}

static inline const struct event *sample_group_get_event(const struct subset_side *side, uint32_t sample_group)
{
    return &side->loaded_profile->profile.events.rows[sample_group_get_context(side, sample_group)->event];
}

static inline struct sample_sum *sample_group_get_attribute_sum(const struct subset_side *side, uint32_t sample_group,
                                                                size_t index)
{
    return &side->sums.items[sample_group * side->sum_count + index];
}

static inline enum time_class sample_group_get_time_class(const struct subset_side *side, uint32_t sample_group)
{
    return side->time_class_by_total[side->sample_groups.rows[sample_group].total];
}
