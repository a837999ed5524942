// Assigns consistent keys to the code of many runs, as match_profiles does for two, with one run in memory at a time.
//
// Each side has a list of its modules, files and functions. A run is matched with its side's list, and appends its
// unmatched rows. Then the two lists are matched. A union-find structure merges all rows that any match gave one key.
//
//     new 1 --+-- list --+-- list --+-- old 1
//     new 2 --+                     +-- old 2
//
// A zeroed matcher is empty.
#pragma once

#include "reporter/query/profile_set.h"

enum key_kind { KEY_KIND_MODULE, KEY_KIND_FILE, KEY_KIND_FUNCTION, KEY_KIND_NAME, KEY_KIND_COUNT };

// A module, file or function of one build.
struct matcher_entry {
    uint64_t identity;
    uint32_t representative;      // The union-find parent: an earlier entry of its set, or itself.
    const char *name, *full_name; // The function's names after matching, or nullptr if unchanged.
};

// For each kind of key, the entry of each row of a profile's table.
struct matcher_entries {
    id_list ids_by_kind[KEY_KIND_COUNT];
};

struct symbol_matcher {
    ID_TABLE(struct matcher_entry, representative) entries;
    struct symbol_list {
        struct profile profile;
        struct matcher_entries entries;
    } lists[DIFF_SIDE_COUNT];
    struct string_pool strings;
};

// The profile's code tables must be loaded. Its keys and names are invalid afterwards.
void symbol_matcher_add_run(struct symbol_matcher *matcher, enum diff_side side, struct loaded_profile *loaded_profile);
// Call after all runs are added.
void symbol_matcher_match_sides(struct symbol_matcher *matcher);
// Sets the keys of a newly loaded profile of a run that was added. The matcher must outlive the profile.
void symbol_matcher_apply_keys(struct symbol_matcher *matcher, struct loaded_profile *loaded_profile);
void symbol_matcher_release(struct symbol_matcher *matcher);
