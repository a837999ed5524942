// Converts a selected row into option values. Each pattern is the shortest name that identifies the row uniquely.
#pragma once

#include "reporter/tui/session.h"

// Sets -source-object to the sample's function, or to its source file.
void add_source_function_pattern(struct navigation_target *target, const struct profile_set *profile_set,
                                 const struct sample_ref *sample_ref);
void add_source_file_pattern(struct navigation_target *target, const struct sample_ref *sample_ref);
// Adds the function to `patterns`, with `key` in front of its name.
void add_function_patterns(struct navigation_target *target, string_list *patterns, const char *key,
                           const struct profile_set *profile_set, const struct sample_ref *sample_ref);
// Returns KEY=PATTERN for the sample's value under `grouping`, which is not the function. The caller frees it.
char *format_group_filter(const struct grouping *grouping, const struct sample_ref *sample_ref);

// Adds a filter for each of the selected row's code grouping keys, or for each of its other keys.
void add_selected_row_filters(struct navigation_target *target, const struct browser_query *query,
                              const struct selected_row *selected_row, bool uses_code_keys);
// Removes the include filters on `grouping`, which would be ORed with a new one. Unless the last argument is nullptr,
// appends the removed filters to it, one per line.
void remove_filters(struct navigation_target *target, const struct grouping_registry *registry,
                    const struct grouping *grouping, struct strbuf *removed_filters);
