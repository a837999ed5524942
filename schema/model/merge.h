// Combining profiles.
#pragma once

#include "schema/model/profile.h"

// Where each row of `source` went. `totals` has NO_ID for the rows of a skipped input.
struct merge_map {
    uint32_t *inputs, *totals, *locations;
};

// Adds `source` to `target`. Each location keeps the better of its names, and the order of merges does not matter.
// An input for which `is_skipped` is true contributes names only; `is_skipped` may be nullptr.
void profile_merge(struct profile *target, const struct profile *source, const bool *is_skipped, struct merge_map *map);
// Fills the empty `target` with `source`, less the inputs for which `is_removed` is true, and less the stacks and
// locations that only those have.
void profile_copy_without_inputs(struct profile *target, const struct profile *source, const bool *is_removed,
                                 struct merge_map *map);
// Adds only modules, locations and their names.
void profile_merge_code(struct profile *target, const struct profile *source, struct merge_map *map);
// Gives the locations of `profile` the names that they have in `symbolized_profile`, where those are better.
void profile_import_symbols(struct profile *profile, struct profile *symbolized_profile);
// Replaces the module's symbol origin, if `candidate` is the better one.
void profile_upgrade_symbol_origin(struct profile *profile, uint32_t module, const struct symbol_origin *candidate);
void merge_map_release(struct merge_map *map);
