// Filters and groups by per-sample attributes. Filters evaluate every value. Groupings assign an attribute key to each
// combination of values. With more than ATTRIBUTE_KEY_LIMIT combinations, only the frequent ones get distinct keys, and
// the others share one. The set of frequent keys does not depend on the order of the chunks.
#pragma once

#include "reporter/query/filter.h"
#include "reporter/query/samples/chunks.h"

constexpr int ATTRIBUTE_KEY_LIMIT = 100000;

// Without conditions and groupings, it accepts every sample and assigns NO_ID as its attribute key.
struct attribute_grouper {
    const struct loaded_profile *loaded_profile;
    conditions conditions;
    struct grouping_list groupings;
    bool *has_values; // For each total: whether a sample that was read has a value for a condition or a grouping.
    bool exceeds_key_limit;
    ID_SET(uint64_t) frequent_keys; // The keys that keep a distinct row if exceeds_key_limit is set.
};

// Sets exceeds_key_limit and, if it is true, frequent_keys. `is_selected` is indexed by total.
[[nodiscard]] struct error *attribute_grouper_find_frequent_keys(struct attribute_grouper *grouper,
                                                                 struct chunk_reader *reader, const bool *is_selected);
// Both operate on the samples of the most recently read chunk. The first removes those that fail a condition, and the
// second replaces their positions with attribute keys.
[[nodiscard]] struct error *attribute_grouper_filter_samples(const struct attribute_grouper *grouper,
                                                             struct chunk_reader *reader, stored_samples *samples);
[[nodiscard]] struct error *attribute_grouper_assign_keys(struct attribute_grouper *grouper,
                                                          struct chunk_reader *reader, stored_samples *samples);
void attribute_grouper_release(struct attribute_grouper *grouper);
