// -filter: selects samples. Conditions on one key are combined with OR, and different keys with AND.
#pragma once

#include "reporter/query/groupings/registry.h"

struct condition {
    const struct grouping *grouping;
    bool is_on_any_frame, is_negated;
    // The pattern matches a row's name instead of the recorded name: in a comparison, the name after matching. Such a
    // condition is never combined by OR with one that does not have this flag.
    bool matches_row_name;
    bool includes_regions; // The pattern is a function's name, and also matches the OpenMP regions of that function.
    const char *pattern;
};

typedef ARRAY(struct condition) conditions;

[[nodiscard]] struct error *filter_parse_conditions(const struct grouping_registry *registry,
                                                    const string_list *filters, conditions *out_conditions);
// -hide: each is KEY=PATTERN, where the key is function, module or source-file.
[[nodiscard]] struct error *filter_parse_hide_patterns(const string_list *patterns, conditions *out_conditions);
void filter_list_keys(const struct grouping_registry *registry, string_list *keys);
// Whether `pattern` matches the grouping's cell, its alternate cell, or an alias of the function.
bool filter_matches_sample(const struct grouping *grouping, const struct sample_ref *sample_ref, const char *pattern);
// Whether `pattern` matches the value of a per-sample attribute, by its text, its enum name or its number.
bool filter_matches_value(const struct loaded_profile *loaded_profile, struct value value, const char *pattern);
// Whether the condition's pattern matches, regardless of is_negated.
bool condition_matches_sample(const struct condition *condition, const struct sample_ref *sample_ref);
// Whether the sample satisfies all the conditions.
bool evaluate_conditions(const struct condition *condition_list, size_t count, const struct sample_ref *sample_ref);
// Only * and ? are wildcards, and a backslash before one of them, or before another backslash, escapes it.
bool matches_wildcard(const char *pattern, const char *text);

struct filter_cache_entry {
    uint64_t key;
    uint8_t match_flags;
};

// Evaluates the conditions on one key, and caches the result for each value of that key.
struct filter_evaluator {
    const struct condition *first_condition, *conditions_end;
    const struct callsite_tree *callsites;
    uint8_t required_flags;
    uint8_t *callsite_flags; // For a key that may be on any frame.
    ID_TABLE(struct filter_cache_entry, match_flags) cache;
};

// Initializes `evaluator` for the key of the condition at `index`. Returns false if an earlier condition has that key.
bool filter_evaluator_init(struct filter_evaluator *evaluator, const struct condition *all_conditions, size_t count,
                           size_t index, struct callsite_tree *callsites);
bool filter_evaluator_accepts_sample(struct filter_evaluator *evaluator, struct sample_ref sample_ref, uint32_t total);
void filter_evaluator_release(struct filter_evaluator *evaluator);
