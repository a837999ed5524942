// The items of a batch, and the manifest that lists the status of each.
#pragma once

#include "finalize/cli/warnings.h"
#include "finalize/import/result/input_set.h"

enum item_status { ITEM_PENDING, ITEM_FINALIZED, ITEM_UP_TO_DATE, ITEM_FAILED };

struct batch_item {
    const struct raw_input *input; // nullptr if the path is unreadable.
    const char *name, *output_directory, *stamp, *error_message;
    enum item_status status;
    bool may_replace;     // If false, a result in its directory is from a concurrent run.
    bool has_new_symbols; // Symbols that its stored result is missing are now available.
    struct result_stats stats;
    int scratch_fd; // Contains the unsymbolized result.
    struct input_set *input_set;
    struct profile *symbolized_profile;
    size_t job_count;
};

typedef ARRAY(struct batch_item) batch_items;

// Lists the items, assigns each a directory under `root_directory`, and sets the status of those that are up to date or
// must not be replaced.
void batch_plan_items(struct input_set *input_set, const char *root_directory, batch_items *items);
// Returns false if `directory` has no readable result.
bool batch_load_previous_result(const char *directory, struct profile *profile);
[[nodiscard]] struct error *manifest_print(const batch_items *items, enum manifest_format format);
