// One result, or several merged, prepared for queries: every location has a frame, and every name has a key.
#pragma once

#include "base/cli/console.h"
#include "reporter/query/loop_mode.h"
#include "schema/model/thread_states.h"
#include "schema/store/reader.h"

// A sample's value of one per-sample grouping. The chain through previous_id represents a combination of values.
struct attribute_key {
    uint64_t key;
    uint32_t previous_id;
    const char *grouping; // nullptr for the key that all infrequent values share.
    struct value value;
};

// Intern tables that queries append to. No query result depends on their prior contents.
struct query_intern_tables {
    struct string_pool cell_texts;
    ID_TABLE(struct attribute_key, previous_id) attribute_keys;
};

// One of the results in a merged profile.
struct loaded_profile_part {
    const char *path;
    // These are ids from before the removal of duplicate inputs.
    uint32_t first_input, input_count, first_total, total_count;
    uint64_t inode;
    int64_t modified_ns;
};

struct loaded_profile {
    const char *name, *directory; // `directory` is nullptr unless this is one stored result.
    struct profile profile;
    struct result *result; // nullptr if it is merged, since the parts are then opened one at a time.
    ARRAY(struct loaded_profile_part) parts;
    // If duplicate inputs were removed: the new ids of the parts' rows, and the clock origins of all the parts' inputs.
    struct merge_map retained_ids;
    struct input *merged_inputs;
    enum loop_mode loop_mode; // Must be set before the code tables are loaded.
    const char **event_titles;
    struct query_intern_tables *cache;
    uint32_t first_state_location; // The first of STATE_COUNT synthetic locations, or NO_ID.

    // Rows with equal keys are one row of a report. Keys come from content, so they are the same on every run. They
    // are nullptr until the code tables are loaded.
    uint64_t *module_keys, *file_keys, *function_keys;
    uint64_t *name_keys; // For functions, independent of their module.
    // In a comparison, a snapshot with the names and keys from before matching. Otherwise nullptr.
    struct loaded_profile *unmatched_profile;
};

// Takes ownership of `result`, and loads all tables except the totals and the code tables.
[[nodiscard]] struct error *loaded_profile_open(struct loaded_profile *loaded_profile, struct result *result,
                                                const char *name, const char *directory);
// Loads all tables. An input whose samples are all in another is removed, with a warning.
[[nodiscard]] struct error *loaded_profile_open_merged(struct loaded_profile *loaded_profile, const string_list *paths,
                                                       struct console *console);
[[nodiscard]] struct error *loaded_profile_load_totals(struct loaded_profile *loaded_profile, bool with_code);
[[nodiscard]] struct error *loaded_profile_open_part(const struct loaded_profile_part *part, struct result **out);
// Lists the chunks of `part`, whose open result is `result`, with the merged profile's input and total ids.
[[nodiscard]] struct error *loaded_profile_list_chunks(const struct loaded_profile *loaded_profile,
                                                       const struct loaded_profile_part *part, struct result *result,
                                                       struct chunk_directory *directory);
void loaded_profile_save_unmatched(struct loaded_profile *loaded_profile);
uint64_t loaded_profile_get_elapsed_ns(const struct loaded_profile *loaded_profile);
bool loaded_profile_has_stacks(const struct loaded_profile *loaded_profile);
// Returns NO_ID if no sample has the attribute.
uint32_t loaded_profile_find_attribute(const struct loaded_profile *loaded_profile, const char *name);
// Returns nullptr if the context has no such label.
const struct label *loaded_profile_find_label(const struct loaded_profile *loaded_profile, uint32_t context,
                                              const char *attribute);
// Counts the inputs from results of format 1, which stored no attributes and no waits.
uint32_t loaded_profile_count_v1_inputs(const struct loaded_profile *loaded_profile);
// Whether it has samples of a recorded event, as opposed to a derived one.
bool loaded_profile_has_samples(const struct loaded_profile *loaded_profile);
void loaded_profile_release(struct loaded_profile *loaded_profile);

// keys.c
uint64_t hash_string(const char *text);
uint64_t hash_combine(uint64_t a, uint64_t b);
// Returns the path that distinguishes a module from others of its name, or "" if the name identifies it.
const char *module_get_display_path(const struct module *module);
void loaded_profile_compute_keys(struct loaded_profile *loaded_profile);
// match/match.c. Assigns equal keys to the corresponding modules, files and functions of two builds.
void match_profiles(struct loaded_profile *target, struct loaded_profile *baseline);
